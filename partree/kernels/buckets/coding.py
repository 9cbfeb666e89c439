"""Turn rows into records: a row id, a label, and a 16-bit code for each coded column.

    | row id (2 fields) | label | code | code | ... | padding to 8 bytes | amounts |

A *field* is 16 bits, and a *word* is 64. Only a row that has a weight or a numeric target has
amounts (../sums/words.py), which take a word each. It has no use for the label.

A number's code never falls as the number rises. Its high byte is the number's *segment*, one of the
ranges into which its column is cut, and its low byte says how far into the segment it lies. A
category's code is the category's own.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import (
    Amounts,
    Bytes,
    ByteTable,
    EntryTable,
    Floats,
    FloatTable,
    Ints,
    IntTable,
    Offsets,
    Records,
    RecordWords,
    at,
)
from partree.kernels.buckets.cells import Cells, read_cells
from partree.kernels.jit import inlined, kernel

LABEL_FIELD, FIRST_CODE_FIELD = 2, 3
FIELDS_PER_WORD = 4
SEGMENT_BITS = 8
MISSING_CODE = 0xFFFF
MOST_SHIFT = 12  # the most low bits that a code loses to give its bucket
# Numbers use only so many segments that, at any shift, none shares a bucket with MISSING_CODE.
NUMBER_SEGMENTS = MISSING_CODE >> MOST_SHIFT << MOST_SHIFT - SEGMENT_BITS
ROWS_AT_ONCE = 256  # whose records stay in cache while each column is written to them
MEMO_BITS = 10
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # for Fibonacci hashing


class Coding(NamedTuple):
    """Each column's map from values to codes.

    A coded column's *place* is its index in `columns`. Numeric columns come first, and the other
    arrays are by their places.

    Segment s holds edges[s] < x <= edges[s + 1]. In an *even* column the segments are equally
    wide, so one multiplication gives a code. Other columns need a search of the edges.
    """

    columns: Ints  # by place
    edges: FloatTable  # from minus infinity, and padded with infinity
    slopes: FloatTable  # by segment: codes for each unit of x
    even_slope: Floats  # an even column's one slope, or 0 if the column is not even


class CodingRoom(NamedTuple):
    """Working memory. The first four arrays are for one column of ROWS_AT_ONCE rows.

    The memo is a hash table of each column's recent values, which spares most searches.
    """

    values: Floats
    bits: Offsets  # the same memory as `values`
    codes: Ints
    misses: IntTable  # two rows: which values were not in the memo, and their segments
    memo_bits: EntryTable  # (numeric places, 2^MEMO_BITS)
    memo_codes: IntTable  # each plus one, so that 0 means empty


@kernel
def write_records(
    coding: Coding,
    cells: Cells,
    labels: Ints,
    amounts: Amounts,
    room: CodingRoom,
    records: Records,
    words: RecordWords,
    is_mixed: ByteTable,
) -> None:
    """Write a record for each row of `cells`. `words` is the same memory as `records`.

    `labels` is empty if the rows have amounts. In a column that is not even, `is_mixed` gets a mark
    for each segment with a value below its upper edge: any other segment has just one value.
    """
    first_amount = words.shape[1] - amounts.shape[1]
    for start in range(0, len(records), ROWS_AT_ONCE):
        block = records[start : start + ROWS_AT_ONCE]
        values, codes = room.values[: len(block)], room.codes
        for i in range(len(block)):
            block[i, 0], block[i, 1] = start + i & 0xFFFF, start + i >> 16
            block[i, LABEL_FIELD] = labels[at(start + i)] if labels.size else 0
        for amount in range(amounts.shape[1]):
            for row in range(start, start + len(block)):
                words[at(row), at(first_amount + amount)] = amounts[at(row), amount]
        for place in range(coding.columns.size):
            read_cells(cells, coding.columns[place], start, values)
            if place >= coding.edges.shape[0]:
                for i in range(values.size):
                    codes[i] = np.int32(values[i])
            elif coding.even_slope[place] > 0:
                lowest, slope = coding.edges[place, 1], coding.even_slope[place]
                for i in range(values.size):
                    codes[i] = _even_code(lowest, slope, values[i])
            else:
                _code_by_search(coding, place, values.size, room, is_mixed[place])
            field = at(FIRST_CODE_FIELD + place)
            for i in range(values.size):
                block[i, field] = codes[i]


@kernel
def code_cuts(coding: Coding, places: Ints, cuts: Floats, codes: Ints) -> None:
    """Write each cut's code, in the column at its place. NaN, for no cut, gets the missing code."""
    for i in range(cuts.size):
        place, cut, segment = places[i], cuts[i], 0
        if np.isnan(cut):
            codes[i] = MISSING_CODE
        elif coding.even_slope[place]:
            codes[i] = _even_code(coding.edges[place, 1], coding.even_slope[place], cut)
        else:
            while coding.edges[place, segment + 1] < cut:
                segment += 1
            codes[i] = _code_in(coding, place, segment, cut)


@inlined
def _code_by_search(
    coding: Coding, place: int, size: int, room: CodingRoom, is_mixed: Bytes
) -> None:
    """Code the first `size` of `room.values`, from the memo or else by bisecting the edges."""
    values, bits, edges = room.values, room.bits, coding.edges[place]
    memo_bits, memo_codes = room.memo_bits[place], room.memo_codes[place]
    misses, segments, n_misses = room.misses[0], room.misses[1], 0
    for i in range(size):
        index = _memo_index(bits[i])
        room.codes[i], misses[at(n_misses)] = memo_codes[index] - 1, i
        n_misses += (memo_bits[index] != bits[i]) | (memo_codes[index] == 0)
    # The searches go in step, so that none waits for its own last load, and none jumps.
    for i in range(n_misses):
        segments[i] = 0
    reach = 1 << SEGMENT_BITS - 1
    while reach:
        for i in range(n_misses):
            segments[i] += reach * (edges[at(segments[i] + reach)] < values[at(misses[i])])
        reach >>= 1
    for i in range(n_misses):
        row, segment = at(misses[i]), segments[i]
        index, value = _memo_index(bits[row]), values[row]
        room.codes[row] = code = _code_in(coding, place, segment, value)
        memo_bits[index], memo_codes[index] = bits[row], code + 1
        is_mixed[at(segment)] |= value < edges[at(segment + 1)]


@inlined
def _memo_index(bits: int) -> np.uint64:
    return at(bits ^ bits >> 29) * _GOLDEN >> at(64 - MEMO_BITS)


@inlined
def _even_code(lowest: float, slope: float, value: float) -> int:
    """Return a value's code in an even column, where `lowest` is the upper edge of segment 0."""
    most = (NUMBER_SEGMENTS << SEGMENT_BITS) - 1
    code = _clamped((value - lowest) * slope + (1 << SEGMENT_BITS), most)
    return MISSING_CODE if np.isnan(value) else code


@inlined
def _code_in(coding: Coding, place: int, segment: int, value: float) -> int:
    """Return the code of a value whose segment is known."""
    lower_edge, slope = coding.edges[place, at(segment)], coding.slopes[place, at(segment)]
    depth = _clamped((value - lower_edge) * slope, (1 << SEGMENT_BITS) - 1)
    return MISSING_CODE if np.isnan(value) else segment << SEGMENT_BITS | depth


@inlined
def row_id(records: Records, record: int) -> int:
    return int(records[at(record), 0]) | int(records[at(record), 1]) << 16


@inlined
def _clamped(number: float, most: int) -> int:
    """Round down into [0, most]. NaN, as from infinity times zero, gives 0."""
    number = number if number > 0.0 else 0.0
    return int(np.int32(number if number < float(most) else float(most)))
