"""Counts and bounds for Gini with two classes, in loops that the compiler can vectorise.

A bucket's three sums share one word, so a row is counted with one addition:

    | weight of class 1 | weight of class 0 | rows |      21 bits each

If a cut has the weights (a, b) of the node's (A, B) on its left, its gain is a constant times
(bA - aB)^2 / (left weight x right weight). That only rules buckets out: the rows of the others go
to the scorer that every criterion uses.

A `table` has one such word for each slot (slots.py), as running totals. buckets.py has the method.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Entries, Flags, Sums, SumTable, at
from partree.kernels.drawn.slots import ONE_KEY_PER_BUCKET, Grid, grid_of, slot_of
from partree.kernels.drawn.table import NodeKeys
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import GINI, Scoring
from partree.kernels.sums.words import ROWS, VALUE, WEIGHT

ROWS_PER_BUCKET, LEAST_ROWS = 2, 12  # both were found by measuring
_BITS = 21
_MASK = (1 << _BITS) - 1
_SLACK = 1e-11  # of the node's weight: more than rounding can move a gain by, here or in the scorer


class _Node(NamedTuple):
    """What the formula needs to know of a node."""

    first: float  # the rows' weight in class 0
    second: float  # and in class 1
    first_factor: float  # the class weight of class 0
    second_factor: float
    score_factor: float  # from the module's formula to a score
    slack: float  # more than rounding can move a score by


@inlined
def applies(scoring: Scoring, total: Sums) -> bool:
    """Say whether this file can search a node: Gini, two classes, and sums that fit the fields."""
    is_two = scoring.summed.layout.classes == 2 and scoring.criterion == GINI
    return bool(is_two and total[1] + total[2] <= _MASK)


@helper
def count(node: NodeKeys, grids: SumTable, words: Entries, tables: SumTable) -> None:
    """Fill a table for each column. Slot e then has the sums of buckets 1 to e.

    `words` is room for one word for each row.
    """
    amounts = node.amounts
    for i in range(amounts.shape[0]):
        words[i] = 1 + (amounts[i, WEIGHT] << (_BITS + _BITS * amounts[i, VALUE] & 63))
    for place in range(node.columns.size):
        grid, keys, table = grid_of(grids, place), node.keys[place], tables[place]
        if not grid.size:
            continue
        for slot in range(grid.size + 2):
            table[slot] = 0
        for i in range(amounts.shape[0]):
            table[at(slot_of(keys[i], grid))] += words[i]
        below = 0
        for slot in range(grid.size + 1):
            below += table[slot]
            table[slot] = below


@inlined
def good_score(scoring: Scoring, table: Sums, size: int, total: Sums) -> float:
    """Return a little less than the best score of a cut between buckets."""
    node, least, most = _node_of(scoring, total), scoring.min_leaf, total[ROWS] - scoring.min_leaf
    least_weight = scoring.summed.least_weight * (1 + _SLACK)
    best = 0  # as bits, which order positive doubles too: a maximum of doubles is not vectorised
    for edge in range(size + 1):
        numerator, left, right = _formula_parts(
            node, _first_weight(table[edge]), _second_weight(table[edge])
        )
        is_allowed = (table[edge] & _MASK >= least) & (table[edge] & _MASK <= most)
        is_allowed &= (left >= least_weight) & (right >= least_weight)
        gain = np.float64(numerator / (left * right) if is_allowed else 0.0)
        best = max(best, int(gain.view(np.int64)))
    return float(np.int64(best).view(np.float64) * node.score_factor - node.slack)


@inlined
def mark_live(
    scoring: Scoring, table: Sums, grid: Grid, total: Sums, floor: float, is_live: Flags
) -> bool:
    """Mark each bucket with a cut, inside or at an end, that may reach `floor`. Say if any has.

    The gain is convex in (a, b), so over a bucket it peaks at a corner of their box.
    """
    node, least, most = _node_of(scoring, total), scoring.min_leaf, total[ROWS] - scoring.min_leaf
    needed = max(floor - node.slack, -1.0) / node.score_factor
    missing = table[grid.size + 1]
    has_cuts_inside, n_live = grid.slope != ONE_KEY_PER_BUCKET, 0
    for slot in range(grid.size + 2):
        is_live[slot] = False
    ends, marks = table[1:], is_live[1:]
    for missing_go_left in range(2 if missing else 1):
        also_left = missing if missing_go_left else 0
        for bucket in range(grid.size):
            before, after = table[bucket] + also_left, ends[bucket] + also_left
            a0, b0 = _first_weight(before), _second_weight(before)
            a1, b1 = _first_weight(after), _second_weight(after)
            inside = _exceeds(node, a0, b1, needed) | _exceeds(node, a1, b0, needed)
            at_ends = _exceeds(node, a0, b0, needed) | _exceeds(node, a1, b1, needed)
            is_allowed = (after & _MASK >= least) & (before & _MASK <= most)
            reaches = is_allowed & (at_ends | inside & has_cuts_inside)
            marks[bucket] |= reaches
            n_live += reaches
    return n_live > 0


@inlined
def unpack(table: Sums, sums: SumTable) -> None:
    """Spread each packed word of `table` over the three words of its slot in `sums`."""
    for slot in range(sums.shape[0]):
        word = table[slot]
        sums[slot, ROWS] = word & _MASK
        sums[slot, 1], sums[slot, 2] = word >> _BITS & _MASK, word >> 2 * _BITS


@inlined
def _node_of(scoring: Scoring, total: Sums) -> _Node:
    first_factor, second_factor = scoring.weights[0], scoring.weights[1]
    weight = first_factor * total[1] + second_factor * total[2]
    factor = 2 * (first_factor * second_factor) ** 2 / (weight * scoring.cost)
    sums = float(total[1]), float(total[2])
    return _Node(*sums, first_factor, second_factor, factor, _SLACK * weight)


@inlined
def _first_weight(word: int) -> float:
    return float(np.int32(word >> _BITS & _MASK))


@inlined
def _second_weight(word: int) -> float:
    return float(np.int32(word >> 2 * _BITS))


@inlined
def _formula_parts(node: _Node, first: float, second: float) -> tuple[float, float, float]:
    """Return the numerator of the module's formula, and the weights of the two sides.

    `first` and `second` are the two classes' weights on the left. Every difference is exact.
    """
    cross = second * node.first - first * node.second
    left = node.first_factor * first + node.second_factor * second
    right = node.first_factor * (node.first - first) + node.second_factor * (node.second - second)
    return cross * cross, left, right


@inlined
def _exceeds(node: _Node, first: float, second: float, needed: float) -> bool:
    """Say whether the module's formula is above `needed`, with these weights on the left."""
    numerator, left, right = _formula_parts(node, first, second)
    return numerator > needed * left * right
