"""Turn rows into records: a row id, a label, and a 16-bit code for each coded column.

    | row id (2 fields) | label | code | code | ... | padding to 8 bytes |

A number's code never falls as the number rises. Its high byte is the number's segment, and its low
byte says how far into the segment it lies. A category's code is the category's own.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import ByteTable, Floats, FloatTable, Ints, Records, at
from partree.kernels.buckets.cells import Cells, cell_at
from partree.kernels.jit import inlined, kernel

LABEL_FIELD, FIRST_CODE_FIELD = 2, 3
SEGMENT_BITS = 8
MISSING_CODE = 0xFFFF
MOST_SHIFT = 12  # of a code, to get its bucket
NUMBER_SEGMENTS = MISSING_CODE >> MOST_SHIFT << MOST_SHIFT - SEGMENT_BITS  # so missing stays apart
GUIDE_STEPS = 2048
_ROWS_AT_ONCE = 512  # whose records stay in cache while each column is written to them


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


@kernel
def write_records(
    coding: Coding, cells: Cells, labels: Ints, records: Records, is_mixed: ByteTable
) -> None:
    """`is_mixed` marks the segments in which any value is not the upper edge."""
    for start in range(0, labels.size, _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, labels.size)
        for row in range(start, stop):
            records[at(row), 0], records[at(row), 1] = row & 0xFFFF, row >> 16
            records[at(row), LABEL_FIELD] = labels[at(row)]
        for place in range(coding.columns.size):
            column, field = coding.columns[place], at(FIRST_CODE_FIELD + place)
            if place >= coding.edges.shape[0]:
                for row in range(start, stop):
                    records[at(row), field] = int(cell_at(cells, column, row))
                continue
            edges, mixed = coding.edges[place], is_mixed[place]
            for row in range(start, stop):
                value = cell_at(cells, column, row)
                records[at(row), field] = code = code_of(coding, place, value)
                segment = code >> SEGMENT_BITS
                if not mixed[at(segment)] and value != edges[at(segment + 1)]:
                    mixed[at(segment)] = True


@inlined
def code_of(coding: Coding, place: int, value: float) -> int:
    own = at(place)
    step = _clamped((value - coding.guide_start[own]) * coding.guide_slope[own], GUIDE_STEPS - 1)
    segment, reach = np.int64(coding.guide[own, at(step)]), coding.guide_reach[own] >> 1
    while reach:
        segment += reach * (coding.edges[own, at(segment + reach)] < value)
        reach >>= 1
    depth = (value - coding.edges[own, at(segment)]) * coding.slopes[own, at(segment)]
    code = int(segment << SEGMENT_BITS | _clamped(depth, (1 << SEGMENT_BITS) - 1))
    return MISSING_CODE if np.isnan(value) else code


@inlined
def row_id(records: Records, record: int) -> int:
    return int(records[at(record), 0]) | int(records[at(record), 1]) << 16


@inlined
def _clamped(number: float, most: int) -> int:
    """Rounded down into [0, most]. NaN, as from infinity times zero, gives 0."""
    number = number if number > 0.0 else 0.0
    return int(number if number < most else float(most))
