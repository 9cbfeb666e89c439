"""An upper bound on the scores of the cuts inside a bucket, from class counts alone.

As a cut passes through a bucket, the left side's counts stay in a box: from those before the
bucket to those after it. The score is convex in those counts, so it peaks at a corner of the box.

A *bucket* is a range of a column's values. ../scoring.py defines terms and weighed scores.
"""

import numpy as np

from partree.kernels.arrays import Ints, NodeCounts
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import (
    GINI,
    Scoring,
    rounding_margin,
    rows_in,
    score_of,
    two_class_sums,
)


@helper
def score_bound(scoring: Scoring, before: Ints, after: Ints, extra: Ints, total: Ints) -> float:
    """Return more than the score of any allowed cut inside a bucket, or at its ends.

    `before` and `after` are the counts below the bucket's two edges, and `extra` rows are on the
    left as well. The bound is -inf if `min_leaf` allows no such cut.
    """
    n_extra = rows_in(extra)
    most_left, most_right = rows_in(after) + n_extra, rows_in(total) - rows_in(before) - n_extra
    if min(most_left, most_right) < scoring.min_leaf:
        return -np.inf
    if total.size == 2 and not scoring.weights.size:
        bound = _best_corner(scoring, before, after, extra, total)
    else:
        bound = best_corners_by_class(scoring, before, after, extra, total)
    return bound + rounding_margin(scoring, bound)


@inlined
def _best_corner(scoring: Scoring, before: Ints, after: Ints, extra: Ints, total: Ints) -> float:
    """Return the best score at the box's four corners, for two classes with no weights."""
    best = -np.inf
    for corner in range(4):
        left0 = (after[0] if corner & 1 else before[0]) + extra[0]
        left1 = (after[1] if corner & 2 else before[1]) + extra[1]
        right0, right1 = total[0] - left0, total[1] - left1
        left_sum, right_sum = two_class_sums(scoring, left0, left1, total)
        # An empty side must add nothing to the score. Calling it one row does so, without a 0 / 0.
        n_left, n_right = max(left0 + left1, 1), max(right0 + right1, 1)
        best = max(best, score_of(scoring, left_sum, right_sum, n_left, n_right))
    return best


@inlined
def best_corners_by_class(
    scoring: Scoring, before: NodeCounts, after: NodeCounts, extra: NodeCounts, total: NodeCounts
) -> float:
    """Bound the score over the box in O(classes) time, though it has 2^classes corners.

    The score is a sum over classes. A class's term is convex in two weights on the left: its own,
    and that of all the others. So each term peaks at one of four corners, and those peaks add up.
    """
    is_weighed = scoring.weights.size > 0
    whole = least_left = inside = 0.0
    for label in range(total.size):
        weight = scoring.weights[label] if is_weighed else 1.0
        whole += weight * total[label]
        least_left += weight * (before[label] + extra[label])
        inside += weight * (after[label] - before[label])
    bound = unsplit = 0.0
    for label in range(total.size):
        if total[label]:
            weight = scoring.weights[label] if is_weighed else 1.0
            own_total, own_least = weight * total[label], weight * (before[label] + extra[label])
            own_inside, peak = weight * (after[label] - before[label]), -np.inf
            for corner in range(4 if own_inside else 2):
                own_added = own_inside if corner & 2 else 0.0
                left = least_left + own_added + (inside - own_inside if corner & 1 else 0.0)
                own_left = own_least + own_added
                on_right = _class_term(scoring, own_total - own_left, whole - left)
                peak = max(peak, _class_term(scoring, own_left, left) + on_right)
            bound += peak
            unsplit += _class_term(scoring, own_total, whole) if is_weighed else 0.0
    # These sums round. So does entropy's fixed point, by up to 16 units for each row.
    slack = whole * (1e-11 * scoring.scale + (0 if scoring.criterion == GINI else 16))
    return (max(bound - unsplit, 0.0) / scoring.cost if is_weighed else bound) + slack


@inlined
def _class_term(scoring: Scoring, own: float, side: float) -> float:
    """Return what a class of weight `own` adds to the score, on a side of weight `side`."""
    if own <= 0:
        return 0.0
    share = own / max(side, own)
    return own * share if scoring.criterion == GINI else float(own * np.log2(share) * scoring.scale)
