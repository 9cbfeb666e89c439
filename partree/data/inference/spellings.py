"""The ways in which text spells numbers, dates and times. A column must keep to one of them."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from partree.data.schema import Kind


class Spelling(NamedTuple):
    name: str
    kind: Kind
    pattern: str
    convert: Callable[[pa.Array], pa.Array]
    style: str = ""  # as --decimal or --date-order names it

    def parse(self, words: pa.Array) -> pa.Array:
        """float64 values, with null for each word that is not spelt this way."""
        fits = pc.match_substring_regex(words, f"^(?:{self.pattern})$", ignore_case=True)
        if not fits.true_count:
            return pa.nulls(len(words), pa.float64())
        return self.convert(pc.if_else(fits, words, None))


def parse_if_all_plain(cells: pa.Array) -> pa.Array | None:
    """The usual case, without the cost of a pattern: plain numbers and empty cells only."""
    try:
        # A cast reads on past its first failure, and slowly, so a few cells go first.
        for part in (cells[:64], cells):
            is_empty = pc.equal(pc.binary_length(part), 0)
            values = (pc.if_else(is_empty, None, part) if is_empty.true_count else part).cast("f8")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return None if pc.is_nan(values).true_count else values


def _numbers(name: str, point: str, groupers: str) -> Spelling:
    def convert(words: pa.Array) -> pa.Array:
        bare = pc.replace_substring_regex(words, f"[{groupers}]", "")
        return pc.replace_substring(bare, point, ".").cast(pa.float64())

    whole = rf"\d+|[1-9]\d{{0,2}}([{groupers}]\d{{3}})+"
    pattern = rf"[+-]?((({whole})([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?|inf|infinity)"
    return Spelling(name, "numeric", pattern, convert, point)


_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
_CLOCK_FORMATS = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"


def _dates(name: str, pattern: str, days: list[str]) -> Spelling:
    clocks = ["", *(f" {clock}" for clock in _CLOCK_FORMATS)]
    clocks += [f"{clock}%z" for clock in clocks[1:]]

    def convert(words: pa.Array) -> pa.Array:
        for old, new in (
            (r"(\d)[Tt](\d)", r"\1 \2"),
            (r"(?i) ?(Z|UTC)$", ""),
            (r"(:\S+) ([+-][\d:]+)$", r"\1\2"),
            (r"^(\w+)[-/., ]+(\w+)[-/., ]+(\w+),?", r"\1 \2 \3"),
        ):
            words = pc.replace_substring_regex(words, old, new)
        return _microseconds(words, [day + clock for day in days for clock in clocks])

    clock = rf"((,? |t){_CLOCK}( ?z| utc| ?[+-]\d\d(:?\d\d)?)?)?"
    order = "".join(re.findall("[dmy]", days[0].lower()))
    return Spelling(name, "datetime", f"({pattern}){clock}", convert, order)


def _times(words: pa.Array) -> pa.Array:
    on_first_day = pc.replace_substring_regex(words, "^(.)", r"1970 \1")
    return _microseconds(on_first_day, [f"%Y {clock}" for clock in _CLOCK_FORMATS])


def _microseconds(words: pa.Array, formats: list[str]) -> pa.Array:
    # Fractions of a second are added apart, since DuckDB's nanoseconds end in the year 2262.
    whole = pc.replace_substring_regex(words, r"(:\d\d)\.\d+", r"\1")
    whole = pc.replace_substring_regex(whole, r"(?i)(\d)([ap]m)", r"\1 \2")
    attempts = ", ".join(f"epoch_us(try_strptime(whole, '{form}'))" for form in formats)
    nanoseconds = r"rpad(regexp_extract(word, ':\d\d\.(\d+)', 1), 9, '0')::DOUBLE"
    cursor = _connection().cursor()  # which must outlive its relations
    relation = cursor.from_arrow(pa.table({"word": words, "whole": whole}))
    values = relation.select(f"coalesce({attempts})::DOUBLE + {nanoseconds} / 1000")
    return values.to_arrow_table()[0].combine_chunks()


@functools.cache
def _connection() -> Any:
    import duckdb  # loaded only where there are dates

    no_downloads = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={"threads": 1, **no_downloads})


_SPACES = " '\u00a0\u202f"
_SHORT_DATE = r"\d{1,2}[-/.]\d{1,2}[-/.](\d\d|\d{4})"
_NAMED_MONTH = rf"\d{{1,2}}[- ]{_MONTH}[- ](\d\d|\d{{4}})|{_MONTH} \d{{1,2}},? \d{{4}}"

PLAIN = Spelling(
    "plain numbers",
    "numeric",
    r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)",
    lambda words: words.cast(pa.float64()),
    ".",
)
DECIMAL_COMMA = _numbers("numbers with a decimal comma", ",", "." + _SPACES)
SPELLINGS = (
    PLAIN,
    _numbers("numbers with commas between thousands", ".", "," + _SPACES),
    DECIMAL_COMMA,
    _dates("year-month-day dates", r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}", ["%Y %m %d"]),
    _dates("day/month/year dates", _SHORT_DATE, ["%d %m %y", "%d %m %Y"]),
    _dates("month/day/year dates", _SHORT_DATE, ["%m %d %y", "%m %d %Y"]),
    _dates("year-month-day dates with short years", r"\d\d-\d\d-\d\d", ["%y %m %d"]),
    _dates(
        "dates with the month's name",
        _NAMED_MONTH,
        ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"],
    ),
    Spelling("times of day", "time", _CLOCK, _times),
)
