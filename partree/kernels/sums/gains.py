"""The one score of a split, from exact sums. It is the gain, over the column's cost.

Both criteria for numbers are functions of the split's *surplus*: how much the left side's sum
exceeds its weight times the node's mean. That is worked out exactly, and only then rounded.

words.py lays out the sums, and ../scoring.py defines `term` and its table of logarithms.
"""

import numpy as np

from partree.kernels.arrays import Sums, at
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import ENTROPY, POISSON, Scoring, class_terms, term, weighed_gain
from partree.kernels.sums.wide import as_float, minus, times
from partree.kernels.sums.words import ROWS, SumLayout, rough_sum_of, sum_of

_SERIES_BELOW = 1e-3  # where the formula would cancel, and four terms of its series are enough


@inlined
def score_sums(scoring: Scoring, left: Sums, total: Sums) -> float:
    """Return a split's score, given the sums of its left side and of the node.

    It is -inf if a side would have too few rows, too little weight or, under Poisson, no events.
    """
    if min(rows_that_count(scoring, left, total)) < scoring.min_leaf:
        return -np.inf
    return gain_of_sums(scoring, left, total)


@inlined
def rows_that_count(scoring: Scoring, left: Sums, total: Sums) -> tuple[int, int]:
    """Return the rows of each side, or 0 for a side that weighs less than a leaf must."""
    n_left, n_right = int(left[ROWS]), int(total[ROWS] - left[ROWS])
    layout, least = scoring.summed.layout, scoring.summed.least_weight
    if not least:
        return n_left, n_right
    on_left = on_right = 0.0
    for label in range(scoring.weights.size):  # a regression has one, which is 1
        word = at(1 + label if layout.classes else layout.weight)
        on_left += scoring.weights[label] * left[word]
        on_right += scoring.weights[label] * (total[word] - left[word])
    return n_left if on_left >= least else 0, n_right if on_right >= least else 0


@inlined
def gain_of_sums(scoring: Scoring, left: Sums, total: Sums) -> float:
    """Return the score with no check of the sides' sizes. Both must have rows."""
    layout = scoring.summed.layout
    if layout.classes:
        return class_gain(scoring, left, total)
    if scoring.criterion == POISSON:
        return _poisson_score(scoring, left, total) / scoring.cost
    on_left, weight = int(left[at(layout.weight)]), int(total[at(layout.weight)])
    surplus = _surplus_times_weight(layout, left, total)
    # Dividing once keeps true ties tied while the operands are exact. The second divisor is the
    # same for all of the column's splits.
    return surplus * surplus / (float(on_left) * (weight - on_left)) / (weight * scoring.cost)


@helper
def class_gain(scoring: Scoring, left: Sums, total: Sums) -> float:
    """Return the score of a split of weighted rows, whose target is a class."""
    weight = on_left = 0
    for word in range(1, total.size):
        weight, on_left = weight + total[word], on_left + left[word]
    if scoring.criterion != ENTROPY or weight >= scoring.n_log_n.size:
        return weighed_gain(scoring, left[1:], total[1:])
    # A small node of whole weights: the table keeps true ties tied, as it does for repeated rows.
    gain = term(scoring, weight) - term(scoring, on_left) - term(scoring, weight - on_left)
    for word in range(1, total.size):
        left_term, right_term = class_terms(scoring, left[word], total[word])
        gain += left_term + right_term - term(scoring, total[word])
    return max(gain, 0) / scoring.cost


@helper
def _surplus_times_weight(layout: SumLayout, left: Sums, total: Sums) -> float:
    """Return the surplus times the node's weight: an integer, which is rounded only at the end."""
    on_left, weight = int(left[at(layout.weight)]), int(total[at(layout.weight)])
    return as_float(
        minus(times(sum_of(layout, left), weight), times(sum_of(layout, total), on_left))
    )


@helper
def _poisson_score(scoring: Scoring, left: Sums, total: Sums) -> float:
    """Return half the fall in deviance, in the units of the sums, times `scoring.scale`."""
    layout, events_per_unit = scoring.summed.layout, scoring.summed.events
    has_left = has_right = False
    for word in range(layout.weight + 1, layout.first_square):
        has_left, has_right = has_left or left[word] > 0, has_right or total[word] > left[word]
    if not (has_left and has_right):
        return -np.inf
    on_left, weight = int(left[layout.weight]), int(total[layout.weight])
    events = rough_sum_of(layout, total)
    if uses_log_table(scoring, weight, events):
        lefts, whole = (
            round(rough_sum_of(layout, left) * events_per_unit),
            round(events * events_per_unit),
        )
        gain = _log_likelihood(scoring, lefts, on_left) - _log_likelihood(scoring, whole, weight)
        gain += _log_likelihood(scoring, whole - lefts, weight - on_left)
        return float(max(gain, 0) * np.log(2) / events_per_unit)
    surplus = _surplus_times_weight(layout, left, total) / weight
    return poisson_gain(surplus, on_left, weight - on_left, events / weight) * scoring.scale


@inlined
def uses_log_table(scoring: Scoring, weight: int, events: float) -> bool:
    """Say whether a node's Poisson scores come from the table, which keeps true ties tied.

    They do in a small node of whole events and exposures. `events` is in the units of the sums.
    """
    events_per_unit = scoring.summed.events
    return bool(
        events_per_unit > 0
        and max(float(weight), events * events_per_unit + 1) < scoring.n_log_n.size
    )


@inlined
def _log_likelihood(scoring: Scoring, events: int, exposure: int) -> int:
    """Return events x log2(events / exposure), in the table's fixed point."""
    return term(scoring, events) - events * (term(scoring, exposure) // exposure)


@helper
def poisson_gain(surplus: float, on_left: float, on_right: float, rate: float) -> float:
    """Return half the fall in deviance, from the surplus, the two weights and the node's rate."""
    return _half_deviance(surplus, on_left * rate) + _half_deviance(-surplus, on_right * rate)


@inlined
def _half_deviance(surplus: float, expected: float) -> float:
    """Return E ln(E / expected) - surplus, for E = expected + surplus."""
    x = surplus / expected
    if abs(x) < _SERIES_BELOW:
        return expected * x * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x / 20)))
    return float(expected * ((1 + x) * np.log1p(x) - x)) if x > -1 else expected
