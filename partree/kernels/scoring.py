"""The one score of a binary split, and the best candidate found so far for each open node.

A score is a function of integer class counts alone, so every algorithm, on any number of ranks,
gets the same float64 for the same split. Higher is better.

Each class count n on a side gives a *term*, and a side's *sum* adds up its terms:

    criterion  term      score
    Gini       n^2       left sum / left rows + right sum / right rows
    entropy    n log2 n  left sum + right sum - term(left rows) - term(right rows)

That is the fall in impurity times the node's rows, plus a constant of the node. Entropy's terms are
integers, in fixed point. A scoring with class weights or column costs is *weighed*: its score is
`weighed_gain`, which has no such constant.
"""

import math
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types

from partree.kernels.arrays import ByCriterion, Counts, Floats, Ints, NodeCounts, Offsets, at
from partree.kernels.jit import helper, inlined
from partree.kernels.sums.words import Summed

GINI, ENTROPY, SQUARED_ERROR, POISSON = range(4)
NO_COLUMN = -1
LEFT, RIGHT, NO_BRANCH = 0, 1, -1

_TABLE_ROWS = 2**20  # entropy's terms are looked up for counts up to this
EXACT_TIE_ROWS = 2**12  # and up to this, they come from `_additive_logs`


class Scoring(NamedTuple):
    """All that decides a split's score, and whether the split is allowed."""

    criterion: int
    min_leaf: int  # the fewest rows that a side may have
    n_log_n: Offsets  # entropy's fixed-point terms, for small counts
    scale: float  # the fixed point's units in one bit. For Gini it is 1
    # With these, a score is `weighed_gain`. Without, both are empty.
    weights: Floats  # by class, at most 1
    costs: Floats  # by column, at least 1
    cost: float = 1.0  # of the column that is being searched: see `for_column`
    guarded_columns: int = 0  # the table's columns, if many_categories.py applies. Otherwise 0
    # None for plain classes. Otherwise nodes have sums, which sums/gains.py scores.
    summed: Annotated[Any, ByCriterion(types.none, Summed)] = None


class Candidates(NamedTuple):
    """The best split that this rank has seen, for each open node."""

    score: Floats
    column: Ints
    cut: Floats  # NaN for a subset of categories
    missing_branch: Ints  # NO_BRANCH if the node has no missing value in the column
    left_counts: Counts


@lru_cache(1)  # every round of subtrees asks again
def make_scoring(criterion: int, min_leaf: int, total_rows: int) -> Scoring:
    """Make the scoring for GINI or ENTROPY, with no weights, costs or sums."""
    unweighed = np.empty(0)
    if criterion == GINI:
        return Scoring(GINI, min_leaf, np.empty(0, np.int64), 1.0, unweighed, unweighed)
    # The finest scale at which the root's term fits an int64, with room for sums.
    scale = 2.0 ** (62 - (total_rows * total_rows.bit_length()).bit_length())
    counts = np.arange(min(total_rows, _TABLE_ROWS) + 1)
    n_log_n = (counts * np.log2(np.maximum(counts, 1)) * scale).astype(np.int64)
    small = counts[: EXACT_TIE_ROWS + 1]
    n_log_n[: small.size] = small * _additive_logs(small.size, scale)
    return Scoring(ENTROPY, min_leaf, n_log_n, scale, unweighed, unweighed)


def _additive_logs(size: int, scale: float) -> Offsets:
    """Tabulate a fixed-point log2 in which log(ab) = log(a) + log(b), so true ties stay tied."""
    logs = np.zeros(size, np.int64)
    for prime in range(2, size):
        if logs[prime] == 0:
            power = prime
            while power < size:
                logs[power::power] += round(math.log2(prime) * scale)
                power *= prime
    return logs


def no_candidates(totals: Counts) -> Candidates:
    nodes = len(totals)
    return Candidates(
        score=np.full(nodes, -np.inf),
        column=np.full(nodes, NO_COLUMN, np.int32),
        cut=np.full(nodes, np.nan),
        missing_branch=np.full(nodes, NO_BRANCH, np.int32),
        left_counts=np.zeros_like(totals),
    )


@inlined
def rows_in(counts: Ints) -> int:
    total = 0
    for i in range(counts.size):
        total += counts[i]
    return total


@inlined
def term(scoring: Scoring, count: int) -> int:
    """Return what one class count adds to its side's sum: n squared, or n log n."""
    if scoring.criterion == GINI:
        return count * count
    if count < scoring.n_log_n.size:
        return int(scoring.n_log_n[at(count)])
    return int(count * np.log2(count) * scoring.scale)


@inlined
def class_terms(scoring: Scoring, on_left: int, in_node: int) -> tuple[int, int]:
    """Return a class's terms on the left and on the right, if `on_left` of its rows go left."""
    return term(scoring, on_left), term(scoring, in_node - on_left)


@inlined
def side_sums(scoring: Scoring, left: Ints, total: Ints) -> tuple[int, int]:
    """Return the sums of the left side's terms and of the right's."""
    left_sum = right_sum = 0
    for label in range(total.size):
        left_term, right_term = class_terms(scoring, left[label], total[label])
        left_sum += left_term
        right_sum += right_term
    return left_sum, right_sum


@inlined
def two_class_sums(scoring: Scoring, left0: int, left1: int, total: Ints) -> tuple[int, int]:
    """Return `side_sums` for two classes, of which `left0` and `left1` rows go left."""
    left_term0, right_term0 = class_terms(scoring, left0, total[0])
    left_term1, right_term1 = class_terms(scoring, left1, total[1])
    return left_term0 + left_term1, right_term0 + right_term1


@inlined
def score_of(scoring: Scoring, left_sum: int, right_sum: int, n_left: int, n_right: int) -> float:
    """Return the unweighed score, from the two sides' sums of terms and their rows."""
    if scoring.criterion == GINI:
        # One division keeps true ties tied while the numerator is exact: to 300,000 rows.
        return (float(left_sum) * n_right + float(right_sum) * n_left) / (float(n_left) * n_right)
    return float(left_sum + right_sum - term(scoring, n_left) - term(scoring, n_right))


@inlined
def for_column(scoring: Scoring, column: int) -> Scoring:
    """Return the scoring with `cost` set to this column's."""
    criterion, min_leaf, n_log_n, scale, weights, costs, _, guarded_columns, summed = scoring
    cost = costs[column] if costs.size else 1.0
    return Scoring(
        criterion, min_leaf, n_log_n, scale, weights, costs, cost, guarded_columns, summed
    )


@helper
def weighed_gain(scoring: Scoring, left: NodeCounts, total: NodeCounts) -> float:
    """Return the fall in impurity, with each class weighted, divided by the column's cost."""
    left_sum = right_sum = whole_sum = on_left = on_right = whole = 0.0
    for label in range(total.size):
        if total[label]:
            weight = scoring.weights[label]
            lefts, rights = weight * left[label], weight * (total[label] - left[label])
            left_sum += weighed_term(scoring, lefts)
            right_sum += weighed_term(scoring, rights)
            whole_sum += weighed_term(scoring, weight * total[label])
            on_left += lefts
            on_right += rights
            whole += weight * total[label]
    if not (on_left and on_right):
        return 0.0
    if scoring.criterion == GINI:
        size = whole_sum / whole
        gain = (left_sum * on_right + right_sum * on_left) / (on_left * on_right) - size
    else:
        size = weighed_term(scoring, whole)
        sides = weighed_term(scoring, on_left) + weighed_term(scoring, on_right)
        gain = (left_sum + right_sum) - sides + (size - whole_sum)
    return gain / scoring.cost if gain > 1e-14 * abs(size) else 0.0  # splits of no gain all tie


@inlined
def weighed_term(scoring: Scoring, weight: float) -> float:
    """Return `term` for a weight that need not be whole."""
    if scoring.criterion == GINI:
        return weight * weight
    return float(weight * np.log2(weight) * scoring.scale) if weight else 0.0


@inlined
def rounding_margin(scoring: Scoring, score: float) -> float:
    """Return more than rounding can move a score by. A filter that allows it skips no winner."""
    relative = abs(score) * 1e-12
    if scoring.criterion != GINI:
        return relative + 2.0**20
    return relative + 1e-4 if scoring.weights.size else relative


@inlined
def greatest_rise(scoring: Scoring, rows: int) -> float:
    """Return the most that a score can gain when one row changes sides, in a node of `rows`."""
    return 2.0 if scoring.criterion == GINI else float(np.log2(rows) + 2) * scoring.scale


@inlined
def score_to_beat(best: Candidates, node: int, column: int) -> float:
    """Return the score that a split on `column` must exceed. The earlier column wins a tie."""
    if column < best.column[node]:
        return float(np.nextafter(best.score[node], -np.inf))
    return float(best.score[node])
