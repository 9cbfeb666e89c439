"""Which slot of a node's count table each key of a column counts in.

    slot   0       1 ... size   size + 1
           empty   buckets      missing

A *slot* is a row of the table, and table.py defines keys. The buckets are equal ranges of keys,
from the node's least to its greatest. Slot 0 stays empty, so that running totals start from zero.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Ints, Sums, SumTable
from partree.kernels.jit import helper, inlined

GRID_FIELDS = 4
ONE_KEY_PER_BUCKET = 1 << 31  # as a slope


class Grid(NamedTuple):
    """How one column's keys fall into buckets, in one node."""

    first_key: int
    slope: int  # buckets for each key, times 2^31
    size: int  # the number of buckets: 0 if the column cannot split the node
    missing_key: int


@helper
def set_grid(keys: Ints, missing: int, most_buckets: int, fields: Sums) -> None:
    """Write the `Grid` for these keys to `fields`. `missing` is the greatest key, or -1."""
    low, highest_present, highest = np.int32(2**31 - 1), np.int32(-1), np.int32(-1)
    for i in range(keys.size):
        low, highest = min(low, keys[i]), max(highest, keys[i])
        highest_present = max(highest_present, keys[i] if keys[i] != missing else np.int32(-1))
    span = int(highest_present - low + 1)
    size = min(span, most_buckets) if low < highest else 0
    fields[0], fields[2], fields[3] = low, size, missing
    fields[1] = size * ONE_KEY_PER_BUCKET // span if size else 0


@inlined
def grid_of(grids: SumTable, place: int) -> Grid:
    return Grid(grids[place, 0], grids[place, 1], grids[place, 2], grids[place, 3])


@inlined
def slot_of(key: int, grid: Grid) -> int:
    bucket = (key - grid.first_key) * grid.slope >> 31
    return 1 + (grid.size if key == grid.missing_key else bucket)
