"""The ways in which text spells numbers, dates and times. A column must keep to one of them."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from partree.data.inference.moments import MONTHS, dates_as_microseconds, times_as_microseconds
from partree.data.schema import Kind

# Arrow compiles a pattern anew in each call. Python can try this many words in less time.
_FEW_WORDS = 256


class Spelling(NamedTuple):
    """One way to write values: a pattern, and how to convert the words that match it."""

    name: str
    kind: Kind
    pattern: str
    convert: Callable[[pa.Array], pa.Array]
    style: str = ""  # as --decimal or --date-order names it

    def parse(self, words: pa.Array) -> pa.Array:
        """Return float64 values, with null for each word that is not spelt this way."""
        if len(words) <= _FEW_WORDS and not _any_fits(words, self.pattern):
            return pa.nulls(len(words), pa.float64())
        fits = pc.match_substring_regex(words, f"^(?:{self.pattern})$", ignore_case=True)
        if not fits.true_count:
            return pa.nulls(len(words), pa.float64())
        return self.convert(pc.if_else(fits, words, None))


def _any_fits(words: pa.Array, pattern: str) -> bool:
    present = filter(None, words.to_numpy(zero_copy_only=False).tolist())
    return any(map(_compiled(pattern).fullmatch, present))


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def parse_if_all_plain(cells: pa.Array) -> pa.Array | None:
    """Parse the cells if all are plain numbers or empty, and otherwise return None.

    This is the usual case, and it needs no pattern.
    """
    try:
        # A cast reads on past its first failure, and slowly, so a few cells go first.
        for part in (cells[:64], cells):
            is_empty = pc.equal(pc.binary_length(part), 0)
            values = (pc.if_else(is_empty, None, part) if is_empty.true_count else part).cast("f8")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return None if pc.is_nan(values).true_count else values


def _numbers(name: str, point: str, groupers: str) -> Spelling:
    """Make a spelling with this decimal point, and any of `groupers` between thousands."""

    def convert(words: pa.Array) -> pa.Array:
        bare = pc.replace_substring_regex(words, f"[{groupers}]", "")
        return pc.replace_substring(bare, point, ".").cast(pa.float64())

    whole = rf"\d+|[1-9]\d{{0,2}}([{groupers}]\d{{3}})+"
    pattern = rf"[+-]?((({whole})([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?|inf|infinity)"
    return Spelling(name, "numeric", pattern, convert, point)


_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
_MONTH = f"({'|'.join(name[:3] for name in MONTHS)})[a-z]*"


def _dates(name: str, pattern: str, order: str) -> Spelling:
    """Make a spelling of dates that match the pattern, each with an optional time and zone."""
    clock = rf"((,? |t){_CLOCK}( ?z| utc| ?[+-]\d\d(:?\d\d)?)?)?"
    convert = functools.partial(dates_as_microseconds, order=order)
    return Spelling(name, "datetime", f"({pattern}){clock}", convert, order)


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
    _dates("year-month-day dates", r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}", "ymd"),
    _dates("day/month/year dates", _SHORT_DATE, "dmy"),
    _dates("month/day/year dates", _SHORT_DATE, "mdy"),
    _dates("year-month-day dates with short years", r"\d\d-\d\d-\d\d", "ymd"),
    _dates("dates with the month's name", _NAMED_MONTH, ""),
    Spelling("times of day", "time", _CLOCK, times_as_microseconds),
)
