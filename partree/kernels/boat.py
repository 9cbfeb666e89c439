"""BOAT's clean-up scan, and the scores by which it sizes its buckets.

The *coarse tree* comes from a sample, and knows each cut only to within an interval. A row whose
branch it cannot tell is *held* at that node.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Floats, FloatTable, Ints, IntTable, Offsets, at
from partree.kernels.jit import inlined, kernel
from partree.kernels.scoring import Scoring
from partree.kernels.sweeps import score_counts

HELD = -1
_SEARCHES_AT_ONCE = 256


class Coarse(NamedTuple):
    """The coarse tree's inner nodes, breadth first. Each has buckets for every column.

    A bucket holds the values above the edge before it, up to its own. A numeric column's last two
    edges are infinity and NaN, for missing. A categorical column's edges are its codes.
    """

    column: Ints
    children: IntTable  # (nodes, 2): -1 where the coarse tree ends
    first_buckets: Offsets  # (nodes x columns + 1,)
    edges: Floats
    branches: Ints  # by bucket, in a node's own column: LEFT, RIGHT or HELD


class Tally(NamedTuple):
    """What the scan has seen in each bucket: class counts, and the least and greatest value."""

    counts: Counts
    lowest: Floats
    highest: Floats


@kernel
def tally_rows(
    coarse: Coarse, node: int, table: FloatTable, labels: Ints, tally: Tally, branches: Ints
) -> None:
    """Count rows into one node's buckets. `branches` gets the branch of each row, or HELD.

    `table` is (rows, columns). Until the end, `branches` serves as room for the rows' buckets.
    """
    columns = table.shape[1]
    for start in range(0, labels.size, _SEARCHES_AT_ONCE):
        rows = table[start : start + _SEARCHES_AT_ONCE]
        buckets = branches[start : start + _SEARCHES_AT_ONCE]
        for turn in range(1, columns + 1):
            column = (coarse.column[node] + turn) % columns  # so the tested one comes last
            place = node * columns + column
            first, stop = coarse.first_buckets[place], coarse.first_buckets[place + 1]
            _find_buckets(coarse.edges, first, stop, rows, column, buckets)
            for row in range(buckets.size):
                value = rows[row, column]
                buckets[row] = stop - 1 if np.isnan(value) else buckets[row]
                bucket = at(buckets[row])
                tally.counts[bucket, at(labels[start + row])] += 1
                tally.lowest[bucket] = min(tally.lowest[bucket], value)
                tally.highest[bucket] = max(tally.highest[bucket], value)
        for row in range(buckets.size):
            buckets[row] = coarse.branches[buckets[row]]


@kernel
def score_splits(lefts: Counts, total: Ints, scoring: Scoring, scores: Floats) -> None:
    """Score each row of `lefts` as the left side of a split of `total`."""
    for i in range(scores.size):
        scores[i] = score_counts(scoring, lefts[i], total)


@inlined
def _find_buckets(
    edges: Floats, first: int, stop: int, rows: FloatTable, column: int, buckets: Ints
) -> None:
    """Find each row's bucket in one column, among those from `first` to `stop`.

    The bisections go in step, so that none waits for its own last load.
    """
    for row in range(buckets.size):
        buckets[row] = first
    size = stop - first
    while size > 1:
        half = size >> 1
        for row in range(buckets.size):
            buckets[row] += half * (edges[at(buckets[row] + half - 1)] < rows[row, at(column)])
        size -= half
