"""Convert *ordered* columns, which hold numbers, dates or times, to floats. Missing is NaN.

A *wide integer* is one of 2^53 or more in size, where a float64 may round two to one value. Each is
noted as its rounded value and its low 64 bits, so that such a merge can be refused.
"""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.inference.spellings import PLAIN, Spelling, parse_if_all_plain
from partree.data.inference.units import ALL_SPELLINGS
from partree.data.inference.words import as_words, is_present, without_missing_marks
from partree.errors import InputError

Values = NDArray[np.floating[Any]]

EXACT_INTEGERS = 2**53
_FLOATS = (pa.float64(), pa.float32())
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_INTEGER = re.compile(r"([+-]?(?:\d+|\d{1,3}(?:[^\deE]\d{3})+))(?:[.,]0*)?")
_WIDE_INTEGER = np.dtype([("rounded", np.float64), ("low_bits", np.uint64)])


def is_spelt(array_type: pa.DataType) -> bool:
    """Whether a column of this type has to be parsed to give numbers."""
    tests = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
    return any(test(array_type) for test in (*tests, pa.types.is_dictionary))


def ordered_values(array: pa.Array, spelling: str = PLAIN.name) -> Values:
    """Return the cells as float32 or float64, without a copy if they are floats already.

    Text is parsed by the named spelling. Dates and times become microseconds, and durations
    seconds.
    """
    array_type = array.type
    if array_type in _FLOATS:
        return _to_numpy(array)
    if pa.types.is_struct(array_type):  # a workbook's numbers and text
        numbers, text = (ordered_values(part, spelling) for part in array.flatten())
        return np.where(np.isnan(numbers), text, numbers)
    if is_spelt(array_type) or pa.types.is_decimal(array_type):
        return _parse(array, next(each for each in ALL_SPELLINGS if each.name == spelling))
    if pa.types.is_temporal(array_type):
        if pa.types.is_date(array_type):
            array = array.cast(pa.timestamp("ms"))
        ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
        per_unit = _PER_SECOND[array.type.unit]
        values = _to_numpy(ticks.cast(pa.float64(), safe=False))
        if pa.types.is_duration(array_type):
            return values / per_unit  # seconds
        if per_unit > 10**6:  # whole microseconds first, as the ticks may be too many for a float
            whole = pc.divide(ticks, 1000)
            rest = pc.subtract(ticks, pc.multiply(whole, 1000))
            return ordered_values(whole) + ordered_values(rest) / 1000
        return values * (10**6 // per_unit)
    return _to_numpy(array.cast(pa.float64(), safe=False))


def narrowed(values: Values) -> Values:
    """Return the values as float32 if that changes none. It halves memory and sorting time."""
    if values.dtype == np.float32:
        return values
    with np.errstate(over="ignore"):
        for part in (values[:256], values):
            narrow = part.astype(np.float32)
            if not ((narrow == part) | (part != part)).all():
                return values
    return narrow


def wide_integers(array: pa.Array, values: Values) -> NDArray[Any]:
    """Return the wide integers among the cells, whose `ordered_values` are `values`.

    Timestamps count too, if any has a fraction of a microsecond.
    """
    if pa.types.is_struct(array.type):
        array = array.flatten()[1]
        values = np.where(is_present(array), values, np.nan)
    if pa.types.is_timestamp(array.type) and array.type.unit == "ns":
        ticks = array.drop_null().view(pa.int64()).to_numpy()
        if (ticks % 1000).any():  # whole microseconds stay apart
            return np.rec.fromarrays([values[~np.isnan(values)], ticks], _WIDE_INTEGER)
    if pa.types.is_floating(array.type) or pa.types.is_temporal(array.type):
        return np.empty(0, _WIDE_INTEGER)
    low, high = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    if max(-low, high) < EXACT_INTEGERS:
        return np.empty(0, _WIDE_INTEGER)
    wide = np.flatnonzero(np.abs(values) >= EXACT_INTEGERS)
    spelt = pc.utf8_trim_whitespace(array.take(wide).cast(pa.large_string())).to_pylist()
    pairs = zip(values[wide].tolist(), map(_INTEGER.fullmatch, spelt), strict=True)
    found = {(value, int(re.sub(r"\D", "", match[1])) % 2**64) for value, match in pairs if match}
    return np.array(list(found), _WIDE_INTEGER)


def refuse_merges(column: str, parts: list[NDArray[Any]], comm: Communicator) -> None:
    """Collective. Refuse the column if two different wide integers round to the same float.

    Those that round alike are sent to one rank, which sees whether they differ.
    """
    integers = np.concatenate([np.empty(0, _WIDE_INTEGER), *parts])
    owners = (integers["rounded"].view(np.uint64) % comm.size).astype(np.int64)
    sizes = np.bincount(owners, minlength=comm.size)
    received, _ = comm.alltoall(integers[np.argsort(owners)], sizes)
    with comm.sharing_input_errors():
        rounded = np.unique(received)["rounded"]
        if (merged := rounded[1:][rounded[1:] == rounded[:-1]]).size:
            raise InputError(
                f"column {column!r} has integers or nanosecond times near {merged[0]:.0f} that are "
                "too large to tell apart as floats. Subtract an offset, round them, or pass "
                "--categorical or --ignore"
            )


def refuse_inexact_integers(column: str, parts: list[NDArray[Any]]) -> None:
    """Refuse any wide integer that a float does not hold exactly.

    This is for a site, which cannot see whether another site has an integer that rounds alike.
    """
    for rounded, low_bits in (pair for part in parts for pair in part.tolist()):
        if not math.isfinite(rounded) or int(abs(rounded)) % 2**64 != low_bits:
            raise InputError(
                f"column {column!r} has an integer or a nanosecond time near {rounded:.0f}, which "
                "a float cannot hold exactly. Subtract an offset, round it, or leave the column out"
            )


def _parse(cells: pa.Array, spelling: Spelling) -> Values:
    if spelling is PLAIN and (values := parse_if_all_plain(cells)) is not None:
        return _to_numpy(values)
    words = without_missing_marks(as_words(cells, is_text=True))
    values = parse_if_all_plain(words.distinct) if spelling is PLAIN else None
    values = spelling.parse(words.distinct) if values is None else values
    return _to_numpy(values).take(words.indices)


def _to_numpy(array: pa.Array) -> Values:
    values: Values = array.to_numpy(zero_copy_only=False)
    return values
