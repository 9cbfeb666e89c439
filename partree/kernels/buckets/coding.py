"""Turn rows into records: a row id, a label, and a 16-bit code for each coded column.

    | row id (2 fields) | label | code | code | ... | padding to 8 bytes |

A number's code never falls as the number rises. Its high byte is the number's segment, and its low
byte says how far into the segment it lies. A category's code is the category's own.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import ByteTable, Floats, FloatTable, Ints, Records, at
from partree.kernels.buckets.cells import Cells, read_cells
from partree.kernels.jit import inlined, kernel

LABEL_FIELD, FIRST_CODE_FIELD = 2, 3
SEGMENT_BITS = 8
MISSING_CODE = 0xFFFF
MOST_SHIFT = 12  # of a code, to get its bucket
NUMBER_SEGMENTS = MISSING_CODE >> MOST_SHIFT << MOST_SHIFT - SEGMENT_BITS  # so missing stays apart
GUIDE_STEPS = 2048
ROWS_AT_ONCE = 256  # whose records stay in cache while each column is written to them


class Coding(NamedTuple):
    """A coded column has a *place*. Numeric columns come first, and the rest is by their places.

    Segment s holds edges[s] < x <= edges[s + 1]. The guide cuts a column's range into equal steps,
    and has the first segment of each, so that a binary search needs only a few halvings.
    """

    columns: Ints  # by place
    edges: FloatTable  # from minus infinity, and padded with infinity
    slopes: FloatTable  # by segment: codes for each unit of x
    guide: ByteTable
    guide_start: Floats
    guide_slope: Floats
    guide_reach: Ints  # a power of two: more than the edges in any one step


class CodingRoom(NamedTuple):
    """For one column of ROWS_AT_ONCE rows."""

    values: Floats
    codes: Ints


@kernel
def write_records(
    coding: Coding,
    cells: Cells,
    labels: Ints,
    room: CodingRoom,
    records: Records,
    is_mixed: ByteTable,
) -> None:
    """`is_mixed` marks the segments in which any value is not the upper edge."""
    for start in range(0, labels.size, ROWS_AT_ONCE):
        block = records[start : start + ROWS_AT_ONCE]
        values, codes = room.values[: len(block)], room.codes[: len(block)]
        for i in range(len(block)):
            block[i, 0], block[i, 1] = start + i & 0xFFFF, start + i >> 16
            block[i, LABEL_FIELD] = labels[at(start + i)]
        for place in range(coding.columns.size):
            read_cells(cells, coding.columns[place], start, values)
            field = at(FIRST_CODE_FIELD + place)
            if place >= coding.edges.shape[0]:
                for i in range(len(block)):
                    block[i, field] = np.int32(values[i])
                continue
            _find_segments(coding, place, values, codes)
            edges, slopes, mixed = coding.edges[place], coding.slopes[place], is_mixed[place]
            for i in range(len(block)):
                segment, value = at(codes[i]), values[i]
                block[i, field] = _code_in(codes[i], edges[segment], slopes[segment], value)
                if not mixed[segment] and value != edges[at(codes[i] + 1)] and not np.isnan(value):
                    mixed[segment] = True


@inlined
def _find_segments(coding: Coding, place: int, values: Floats, segments: Ints) -> None:
    """The searches go in step, so that none waits for its own last load, and none jumps."""
    edges, guide = coding.edges[place], coding.guide[place]
    start, slope = coding.guide_start[place], coding.guide_slope[place]
    for i in range(values.size):
        segments[i] = _clamped((values[i] - start) * slope, GUIDE_STEPS - 1)
    for i in range(values.size):
        segments[i] = guide[at(segments[i])]
    reach = coding.guide_reach[place] >> 1
    while reach:
        for i in range(values.size):
            segments[i] += reach * (edges[at(segments[i] + reach)] < values[i])
        reach >>= 1


@inlined
def code_of(coding: Coding, place: int, value: float) -> int:
    segment = 0
    while coding.edges[place, segment + 1] < value:
        segment += 1
    return _code_in(segment, coding.edges[place, segment], coding.slopes[place, segment], value)


@inlined
def _code_in(segment: int, lower_edge: float, slope: float, value: float) -> int:
    depth = _clamped((value - lower_edge) * slope, (1 << SEGMENT_BITS) - 1)
    return MISSING_CODE if np.isnan(value) else segment << SEGMENT_BITS | depth


@inlined
def row_id(records: Records, record: int) -> int:
    return int(records[at(record), 0]) | int(records[at(record), 1]) << 16


@inlined
def _clamped(number: float, most: int) -> int:
    """Rounded down into [0, most]. NaN, as from infinity times zero, gives 0."""
    number = number if number > 0.0 else 0.0
    return int(np.int32(number if number < float(most) else float(most)))
