"""Dates and times in text, as microseconds since 1970 or since midnight.

The words have matched a spelling's pattern, or are null. So the patterns here only take them apart.
A word that names no real day or time, such as 2023-02-29 or 24:00, gives null.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NAMES = [*MONTHS, *(name[:3] for name in MONTHS)]
_FIRST_SHORT_YEAR = 1969  # as in POSIX

_DAY = r"(?P<first>\d+|[a-z]+)\W+(?P<second>\d+|[a-z]+)\W+(?P<third>\d+)"
_CLOCK = (
    r"(?P<hours>\d+):(?P<minutes>\d\d)(?::(?P<seconds>\d\d)(?:\.(?P<fraction>\d+))?)?"
    r"(?P<half> ?[ap]m)?"
)
_ZONE = r"(?: ?z| utc|(?P<sign> ?[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d*))?"

_Fields = dict[str, pa.Array]  # by the name of a group, with "" where a word lacks that part


def dates_as_microseconds(words: pa.Array, order: str) -> pa.Array:
    """Convert dates, with any time and zone, to microseconds since 1970 in UTC.

    `order` is such as "dmy". It is empty if the month is named, before the day or after it.
    """
    fields = _fields(words, f"{_DAY}(?:[, t]+{_CLOCK}{_ZONE})?")
    days, is_day = _days(fields, order)
    seconds, is_time = _seconds(fields)
    offset = 3600 * _integers(fields["zone_hours"]) + 60 * _integers(fields["zone_minutes"])
    seconds += 86_400 * days + np.where(_ends_with(fields["sign"], "-"), offset, -offset)
    # "1:05 PM +01", with both spaces, is no time. Released models read such columns as categories.
    is_time &= (_lengths(fields["half"]) < len(" pm")) | (_lengths(fields["sign"]) < len(" +"))
    return _microseconds(seconds, fields, is_day & is_time)


def times_as_microseconds(words: pa.Array) -> pa.Array:
    fields = _fields(words, _CLOCK)
    seconds, is_time = _seconds(fields)
    return _microseconds(seconds, fields, is_time & (_lengths(fields["hours"]) > 0))


def _fields(words: pa.Array, pattern: str) -> _Fields:
    """Split lower-cased words by the pattern's named groups."""
    parts = pc.extract_regex(pc.ascii_lower(words), f"^{pattern}$")
    named = zip(parts.type, parts.flatten(), strict=True)
    return {field.name: cells.fill_null("") for field, cells in named}


def _days(fields: _Fields, order: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the days since 1970, and whether each date exists."""
    first, second, third = fields["first"], fields["second"], fields["third"]
    if order:
        parts = dict(zip(order, (first, second, third), strict=True))
        month = _integers(parts["m"])
    else:
        day_is_first = pc.ascii_is_decimal(first)
        parts = {"d": pc.if_else(day_is_first, first, second), "y": third}
        names = pc.if_else(day_is_first, second, first)
        place = pc.index_in(names, pa.array(_MONTH_NAMES)).fill_null(-1).to_numpy()
        month = np.where(place < 0, 0, place % 12 + 1)
    year, day = _integers(parts["y"]), _integers(parts["d"])
    in_century = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    year = np.where(_lengths(parts["y"]) == 2, in_century, year)
    months = (12 * (year - 1970) + month - 1).view("M8[M]")
    start, end = (each.astype("M8[D]").view(np.int64) for each in (months, months + 1))
    return start + day - 1, (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)


def _seconds(fields: _Fields) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the seconds since midnight, and whether each time exists."""
    hours, minutes, seconds = (_integers(fields[name]) for name in ("hours", "minutes", "seconds"))
    has_half = _lengths(fields["half"]) > 0
    is_hour = np.where(has_half, (hours >= 1) & (hours <= 12), hours < 24)
    hours = np.where(has_half, hours % 12 + 12 * _ends_with(fields["half"], "pm"), hours)
    return 3600 * hours + 60 * minutes + seconds, is_hour & (minutes < 60) & (seconds < 60)


def _microseconds(
    seconds: NDArray[np.int64], fields: _Fields, is_real: NDArray[np.bool_]
) -> pa.Array:
    """Add each word's fraction to its whole seconds. Words that are not `is_real` give null."""
    # The fraction is added as a float, since nanoseconds in an int64 end in the year 2262.
    digits = pc.utf8_slice_codeunits(pc.ascii_rpad(fields["fraction"], 9, "0"), 0, 9)
    return pa.array((seconds * 10**6).astype(np.float64) + _integers(digits) / 1000, mask=~is_real)


def _integers(digits: pa.Array) -> NDArray[np.int64]:
    """Parse strings of digits. An empty one is 0."""
    values: NDArray[np.int64] = pc.ascii_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()
    return values


def _lengths(cells: pa.Array) -> Any:
    return pc.binary_length(cells).to_numpy()


def _ends_with(cells: pa.Array, ending: str) -> Any:
    return pc.ends_with(cells, ending).to_numpy(zero_copy_only=False)
