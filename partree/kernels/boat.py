"""BOAT's clean-up scan, and its bound on the cuts that a scan did not see."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Floats, FloatTable, Ints, IntTable, Offsets, at
from partree.kernels.jit import inlined, kernel
from partree.kernels.scoring import GINI, Scoring, score_of, term

HELD = -1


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
    """By bucket."""

    counts: Counts
    lowest: Floats
    highest: Floats


@kernel
def tally_rows(coarse: Coarse, table: FloatTable, labels: Ints, tally: Tally, nodes: Ints) -> None:
    """Send each row down from its node. `nodes` gets the one that holds it, or -1."""
    columns = table.shape[1]
    for row in range(labels.size):
        node = nodes[row]
        while node >= 0:
            branch = HELD
            for column in range(columns):
                value, place = table[row, column], node * columns + column
                first, stop = coarse.first_buckets[place], coarse.first_buckets[place + 1]
                bucket = at(_find_bucket(coarse.edges, first, stop, value))
                tally.counts[bucket, at(labels[row])] += 1
                tally.lowest[bucket] = min(tally.lowest[bucket], value)
                tally.highest[bucket] = max(tally.highest[bucket], value)
                if column == coarse.column[node]:
                    branch = coarse.branches[bucket]
            if branch == HELD:
                break
            node = coarse.children[node, branch]
        nodes[row] = node


@kernel
def bound_scores(
    before: Counts, inside: Counts, total: Ints, scoring: Scoring, bounds: Floats
) -> None:
    """The best score of any split whose left counts lie from `before` to `before + inside`.

    The score is convex in those counts, so it peaks at one of the box's corners.
    """
    for box in range(bounds.size):
        present = 0
        for label in range(total.size):
            present |= (inside[box, label] > 0) << label
        corner, bound = present, -np.inf
        while True:
            left_sum = right_sum = n_left = n_right = 0
            for label in range(total.size):
                on_left = before[box, label] + inside[box, label] * (corner >> label & 1)
                left_sum += term(scoring, on_left)
                right_sum += term(scoring, total[label] - on_left)
                n_left += on_left
                n_right += total[label] - on_left
            if scoring.criterion == GINI:  # an empty side adds nothing
                n_left, n_right = max(n_left, 1), max(n_right, 1)
            bound = max(bound, score_of(scoring, left_sum, right_sum, n_left, n_right))
            if not corner:
                break
            corner = corner - 1 & present
        bounds[box] = bound


@inlined
def _find_bucket(edges: Floats, first: int, stop: int, value: float) -> int:
    if np.isnan(value):
        return stop - 1
    size = stop - first
    while size > 1:
        half = size >> 1
        first += half * (edges[at(first + half - 1)] < value)
        size -= half
    return first
