"""An upper bound on the scores of the cuts inside a bucket, from its sums.

A cut inside the bucket sends some of its weight left. The surplus then lies near the straight line
between those of the bucket's two edges: if the bucket weighs m, within sqrt(its squared error x m)
/ 2. The gain is convex in the left weight and the surplus, so it peaks at a corner of that band.

A *bucket* is a range of a column's values. gains.py defines the surplus, and words.py the sums.
"""

import numpy as np

from partree.kernels.arrays import Sums, at
from partree.kernels.buckets.bounds import best_corners_by_class
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import POISSON, Scoring
from partree.kernels.sums.gains import poisson_gain, uses_log_table
from partree.kernels.sums.words import ROWS, SumLayout, rough_sum_of

ROUNDING = 2e-15  # more than a few operations on floats lose, as a share of their operands


@inlined
def bound_sums(scoring: Scoring, before: Sums, after: Sums, extra: Sums, total: Sums) -> float:
    """Return more than the score of any allowed cut inside a bucket, or at its ends.

    `before` and `after` are the sums below the bucket's two edges, and `extra` rows are on the left
    as well. The bound is -inf if `min_leaf` allows no such cut.
    """
    most_left, most_right = after[ROWS] + extra[ROWS], total[ROWS] - before[ROWS] - extra[ROWS]
    if min(most_left, most_right) < scoring.min_leaf:
        return -np.inf
    layout = scoring.summed.layout
    if layout.classes:
        bound = best_corners_by_class(scoring, before[1:], after[1:], extra[1:], total[1:])
    else:
        is_poisson = scoring.criterion == POISSON
        bound = _number_bound(layout, is_poisson, scoring.min_leaf, before, after, extra, total)
        bound *= scoring.scale / scoring.cost
        if is_poisson:
            bound += table_slack(scoring, total[layout.weight], rough_sum_of(layout, total))
    return bound * (1 + 1e-9) + 1e-300  # above a gain of 0 too


@inlined
def table_slack(scoring: Scoring, weight: int, events: float) -> float:
    """Return more than the table of logarithms can add to a Poisson score."""
    return 1e-10 * events * scoring.scale if uses_log_table(scoring, weight, events) else 0.0


@inlined
def _number_bound(
    layout: SumLayout,
    is_poisson: bool,
    min_leaf: int,
    before: Sums,
    after: Sums,
    extra: Sums,
    total: Sums,
) -> float:
    """Do `bound_sums` for a numeric target, before the scale and the column's cost are applied."""
    word, radix = at(layout.weight), float(1 << layout.limb_bits)
    # The weights of the node, of the rows that are surely left, and of the bucket.
    weight, below, inside = total[word], before[word] + extra[word], after[word] - before[word]
    sum_below = sum_inside = squares = 0.0
    for limb in range(layout.first_square - 1, layout.weight, -1):
        sum_below = sum_below * radix + (before[at(limb)] + extra[at(limb)])
        sum_inside = sum_inside * radix + (after[at(limb)] - before[at(limb)])
    for limb in range(layout.width - 1, layout.first_square - 1, -1):
        squares = squares * radix + (after[at(limb)] - before[at(limb)])
    mean, mean_inside = rough_sum_of(layout, total) / weight, sum_inside / inside
    squared_error = max(squares - sum_inside * mean_inside, 0.0) + 2 * ROUNDING * squares
    error = 2 * ROUNDING * (sum_below + sum_inside + (below + inside) * mean)
    surplus, slope = sum_below - below * mean, mean_inside - mean

    # Every row weighs at least 1, so `min_leaf` also limits each side's weight.
    least, most = max(below, min_leaf), min(below + inside, weight - min_leaf)
    reach, bound = np.sqrt(squared_error * inside) / 2 + error, 0.0
    for on_left in (least, most):
        peak = abs(surplus + (on_left - below) * slope) + reach
        bound = max(bound, peak * peak * weight / (float(on_left) * (weight - on_left)))

    above = weight - below - inside
    if min(below, above) < inside:
        # Near a column's end this is tighter: no cut inside gains more than parting the rows
        # below and above the bucket from it, and each of its own rows from the others.
        parted = squared_error + (abs(inside * slope) + error) ** 2 / inside
        parted += (abs(surplus) + error) ** 2 / below if below else 0.0
        parted += (abs(surplus + inside * slope) + error) ** 2 / above if above else 0.0
        bound = min(bound, parted)
    if not is_poisson:
        return bound
    box = _box_bound(weight, least, most, sum_below, sum_inside, mean, error)
    return min(bound / mean, box)


@helper
def _box_bound(
    weight: int,
    least: int,
    most: int,
    sum_below: float,
    sum_inside: float,
    rate: float,
    error: float,
) -> float:
    """Return an upper bound on the Poisson gain of the cuts inside a bucket.

    The gain is convex in the left child's exposure and events, so it peaks at a corner of their
    ranges. That exposure runs from `least` to `most`, of the node's `weight`. Those events run from
    `sum_below` to that plus `sum_inside`, give or take the rounding `error`. `rate` is the node's.
    """
    bound = 0.0
    for on_left in (least, most):
        for events in (sum_below - error, sum_below + sum_inside + error):
            gain = poisson_gain(events - on_left * rate, on_left, weight - on_left, rate)
            bound = max(bound, gain)
    return bound
