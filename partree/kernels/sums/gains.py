"""The one score of a split, from exact sums. It is the gain, over the column's cost.

Both criteria for numbers are functions of the split's *surplus*: how much the left side's sum
exceeds its weight times the node's mean. That is worked out exactly, and only then rounded.
"""

import numpy as np

from partree.kernels.arrays import Sums, at
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import ENTROPY, POISSON, Scoring, term, weighed_gain
from partree.kernels.sums.wide import as_float, minus, times
from partree.kernels.sums.words import ROWS, Layout, rough_sum_of, sum_of

_SERIES_BELOW = 1e-3  # where the formula would cancel, and four terms of its series are enough


@inlined
def score_sums(scoring: Scoring, left: Sums, total: Sums) -> float:
    """-inf if a side would have too few rows, too little weight or, under Poisson, no events."""
    if min(rows_that_count(scoring, left, total)) < scoring.min_leaf:
        return -np.inf
    return gain_of_sums(scoring, left, total)


@inlined
def rows_that_count(scoring: Scoring, left: Sums, total: Sums) -> tuple[int, int]:
    """The rows of each side, or 0 for a side that weighs less than a leaf must."""
    n_left, n_right = int(left[ROWS]), int(total[ROWS] - left[ROWS])
    layout, least = scoring.summed.layout, scoring.summed.least_weight
    if not least:
        return n_left, n_right
    on_left = on_right = 0.0
    for place in range(scoring.weights.size):  # a regression has one, which is 1
        word = at(1 + place if layout.classes else layout.weight)
        on_left += scoring.weights[place] * left[word]
        on_right += scoring.weights[place] * (total[word] - left[word])
    return n_left if on_left >= least else 0, n_right if on_right >= least else 0


@inlined
def gain_of_sums(scoring: Scoring, left: Sums, total: Sums) -> float:
    """As `score_sums`, but with no limit on the sides, which must both have rows."""
    layout = scoring.summed.layout
    if layout.classes:
        return class_gain(scoring, left, total)
    if scoring.criterion == POISSON:
        return _poisson_gain(scoring, left, total) / scoring.cost
    on_left, weight = int(left[at(layout.weight)]), int(total[at(layout.weight)])
    surplus = _surplus_times_weight(layout, left, total)
    # One division keeps true ties tied while its operands are exact. The next is the same for all.
    return surplus * surplus / (float(on_left) * (weight - on_left)) / (weight * scoring.cost)


@helper
def class_gain(scoring: Scoring, left: Sums, total: Sums) -> float:
    weight = on_left = 0
    for word in range(1, total.size):
        weight, on_left = weight + total[word], on_left + left[word]
    if scoring.criterion != ENTROPY or weight >= scoring.n_log_n.size:
        return weighed_gain(scoring, left[1:], total[1:])
    # A small node of whole weights: the table keeps true ties tied, as it does for repeated rows.
    gain = term(scoring, weight) - term(scoring, on_left) - term(scoring, weight - on_left)
    for word in range(1, total.size):
        sides = term(scoring, left[word]) + term(scoring, total[word] - left[word])
        gain += sides - term(scoring, total[word])
    return max(gain, 0) / scoring.cost


@helper
def _surplus_times_weight(layout: Layout, left: Sums, total: Sums) -> float:
    on_left, weight = int(left[at(layout.weight)]), int(total[at(layout.weight)])
    return as_float(
        minus(times(sum_of(layout, left), weight), times(sum_of(layout, total), on_left))
    )


@helper
def _poisson_gain(scoring: Scoring, left: Sums, total: Sums) -> float:
    """Half the fall in deviance, in the units of the sums, times `scoring.scale`."""
    layout, size = scoring.summed.layout, scoring.summed.events
    has_left = has_right = False
    for word in range(layout.weight + 1, layout.first_square):
        has_left, has_right = has_left or left[word] > 0, has_right or total[word] > left[word]
    if not (has_left and has_right):
        return -np.inf
    on_left, weight = int(left[layout.weight]), int(total[layout.weight])
    events = rough_sum_of(layout, total)
    if uses_log_table(scoring, weight, events):
        lefts, whole = round(rough_sum_of(layout, left) * size), round(events * size)
        gain = _log_likelihood(scoring, lefts, on_left) - _log_likelihood(scoring, whole, weight)
        gain += _log_likelihood(scoring, whole - lefts, weight - on_left)
        return float(max(gain, 0) * np.log(2) / size)
    surplus = _surplus_times_weight(layout, left, total) / weight
    return poisson_gain(surplus, on_left, weight - on_left, events / weight) * scoring.scale


@inlined
def uses_log_table(scoring: Scoring, weight: int, events: float) -> bool:
    """For a small node of whole events and exposures, in which it keeps true ties tied."""
    size = scoring.summed.events
    return bool(size > 0 and max(float(weight), events * size + 1) < scoring.n_log_n.size)


@inlined
def _log_likelihood(scoring: Scoring, events: int, exposure: int) -> int:
    return term(scoring, events) - events * (term(scoring, exposure) // exposure)


@helper
def poisson_gain(surplus: float, on_left: float, on_right: float, rate: float) -> float:
    return _half_deviance(surplus, on_left * rate) + _half_deviance(-surplus, on_right * rate)


@inlined
def _half_deviance(surplus: float, expected: float) -> float:
    """E ln(E / expected) - surplus, for E = expected + surplus."""
    x = surplus / expected
    if abs(x) < _SERIES_BELOW:
        return expected * x * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x / 20)))
    return float(expected * ((1 + x) * np.log1p(x) - x)) if x > -1 else expected
