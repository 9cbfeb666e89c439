"""The spellings that --parse adds: money, percentages, months, durations and dotted times.

Without --parse such cells are categories, since each could also be a code.
"""

import pyarrow as pa
import pyarrow.compute as pc

from partree.data.inference.spellings import SPELLINGS, Spelling

_CURRENCY = "[a-z]{0,2}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0\uffe5]"  # such as $, € or R$
_GAP = "[ \u00a0\u202f]?"
_UNIT = rf"(?i)(?P<unit>{_CURRENCY}|%)"
_DURATION = (
    r"(?P<days>-?\d+) days? \+?(?P<hours>\d\d):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?)"
)
_SECONDS_IN = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_DATES = next(each for each in SPELLINGS if each.kind == "datetime")  # with the year first
_TIMES = next(each for each in SPELLINGS if each.kind == "time")


def units_in(words: pa.Array) -> set[str]:
    """Return the currency signs and percent signs that the words have."""
    found = pc.struct_field(pc.extract_regex(words, _UNIT), 0)
    return set(found.drop_null().unique().to_pylist())


def _with_units(numbers: Spelling) -> Spelling:
    """Extend a spelling of numbers to money and percentages.

    5% is 0.05, as in a workbook, and ($5) is -5, as in accounts.
    """

    def convert(words: pa.Array) -> pa.Array:
        for old, new in (
            (f"(?i){_GAP}{_CURRENCY}{_GAP}", ""),
            (r"^\((.*)\)$", r"-\1"),
            (f"{_GAP}%$", "e-2"),  # dividing by 100 would round twice
        ):
            words = pc.replace_substring_regex(words, old, new)
        return numbers.parse(words)

    number = f"(?:{numbers.pattern})"
    amount = f"[+-]?{_CURRENCY}{_GAP}{number}|{number}(?:{_GAP}(?:{_CURRENCY}|%))?"
    name = f"{numbers.name}, with units"
    return numbers._replace(name=name, pattern=rf"{amount}|\((?:{amount})\)", convert=convert)


def _dotted_times(words: pa.Array) -> pa.Array:
    return _TIMES.parse(pc.replace_substring_regex(words, r"\.(\d\d)\.", r":\1:"))


def _first_days(months: pa.Array) -> pa.Array:
    return _DATES.parse(pc.replace_substring_regex(months, r"(-\d\d)", r"\1-01"))


def _seconds(words: pa.Array) -> pa.Array:
    parts, total = pc.extract_regex(words, _DURATION), 0.0
    for name, seconds in _SECONDS_IN.items():
        total = pc.add(total, pc.multiply(pc.struct_field(parts, name).cast("f8"), seconds))
    return total


_NUMBERS = [each for each in SPELLINGS if each.kind == "numeric"]
ON_REQUEST = (
    *map(_with_units, _NUMBERS),
    Spelling("times of day with points", "time", r"\d{1,2}\.\d\d\.\d\d(\.\d+)?", _dotted_times),
    Spelling("months", "datetime", r"\d{4}-\d\d", _first_days),
    Spelling("durations", "numeric", _DURATION, _seconds),
)
ALL_SPELLINGS = (*SPELLINGS, *ON_REQUEST)
# From the name of a spelling of numbers, with units or without, to the same spelling without.
BARE = {each.name: bare for bare in _NUMBERS for each in (bare, _with_units(bare))}
