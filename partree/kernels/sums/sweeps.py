"""Find the best cut in one run of sorted entries, whose row ids lead to their amounts.

words.py defines amounts and sums, and gains.py the score and the *surplus* that it comes from.
"""

from partree.kernels.arrays import Entries, Sums, at
from partree.kernels.entries import Packing, key_of, row_of
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import POISSON, Scoring, greatest_rise
from partree.kernels.sums.bounds import ROUNDING, table_slack
from partree.kernels.sums.gains import class_gain, rows_that_count, score_sums
from partree.kernels.sums.words import ROWS, VALUE, add_row, rough_sum_of, weight_of


@helper
def add_entries(scoring: Scoring, entries: Entries, packing: Packing, sums: Sums) -> None:
    for entry in entries:
        add_row(scoring.summed, row_of(entry, packing), sums)


@inlined
def best_summed_cut(
    entries: Entries,
    packing: Packing,
    key_before: int,
    left: Sums,
    total: Sums,
    scoring: Scoring,
    to_beat: float,
) -> tuple[float, int]:
    """Find the first best cut that scores over `to_beat`: its score, and the entries before it.

    Returns (to_beat, -1) if there is none. The arguments are those of `best_class_cut` in
    ../sweeps.py.
    """
    search = (entries, packing, key_before, left, total, scoring, to_beat)
    return (
        _best_for_classes(*search) if scoring.summed.layout.classes else _best_for_numbers(*search)
    )


@helper
def _best_for_classes(
    entries: Entries,
    packing: Packing,
    key_before: int,
    left: Sums,
    total: Sums,
    scoring: Scoring,
    to_beat: float,
) -> tuple[float, int]:
    """Find the best cut of weighted classes.

    After a poor cut, it skips as much weight as must change sides before one could win.
    """
    summed, weight = scoring.summed, 0
    for word in range(1, total.size):
        weight += total[word]
    weight_per_unit_of_score = scoring.cost / greatest_rise(scoring, weight)
    margin = 1e-11 * weight * scoring.scale
    position, weight_to_skip = -1, 0.0
    for i in range(entries.size):
        key, row = key_of(entries[i], packing), row_of(entries[i], packing)
        if key != key_before and weight_to_skip <= 0:
            score = class_gain(scoring, left, total)
            if score > to_beat and min(rows_that_count(scoring, left, total)) >= scoring.min_leaf:
                to_beat, position = score, i
            weight_to_skip = (to_beat - margin - score) * weight_per_unit_of_score
        add_row(summed, row, left)
        weight_to_skip -= weight_of(summed.layout, summed.amounts, row)
        key_before = key
    return to_beat, position


@helper
def _best_for_numbers(
    entries: Entries,
    packing: Packing,
    key_before: int,
    left: Sums,
    total: Sums,
    scoring: Scoring,
    to_beat: float,
) -> tuple[float, int]:
    """Find the best cut of a numeric target, and score only a few cuts exactly.

    A running surplus in floats, with a bound on its error, brackets each cut's score. The first
    pass finds a score that the best is sure to reach. The second gives the few cuts that could
    reach it to the exact scorer. Poisson's gain is at most the squared error's over the rate, so
    the same filter serves it.
    """
    layout, amounts = scoring.summed.layout, scoring.summed.amounts
    rows, weight = total[ROWS], int(total[at(layout.weight)])
    total_sum, first_sum = rough_sum_of(layout, total), rough_sum_of(layout, left)
    mean, is_poisson = total_sum / weight, scoring.criterion == POISSON
    factor = weight / scoring.cost * (scoring.scale / mean if is_poisson else 1.0)
    slack, least_weight = table_slack(scoring, weight, total_sum), scoring.summed.least_weight
    # A cut is out if its surplus^2 is below `floor` x the product of its sides' weights.
    floor = max(to_beat - slack, 0.0) / factor * (1 - 1e-12)
    first_allowed = scoring.min_leaf - left[ROWS]
    last_allowed = rows - scoring.min_leaf - left[ROWS]
    position, stop = -1, entries.size
    added = 0  # the entries that are in `left`, which only the exact scorer needs
    # Each pass starts from these. `magnitude` adds up the operands whose rounding is in `surplus`.
    first_weight = int(left[at(layout.weight)])
    first_surplus, first_key = first_sum - first_weight * mean, key_before
    first_magnitude = first_sum + first_weight * mean
    for is_exact in (False, True):
        surplus, magnitude, on_left, key_before = (
            first_surplus,
            first_magnitude,
            first_weight,
            first_key,
        )
        last_that_may_win = -1
        for i in range(stop):
            key, row = key_of(entries[i], packing), row_of(entries[i], packing)
            error, sides = ROUNDING * magnitude, float(on_left) * (weight - on_left)
            may_win = (abs(surplus) + error) ** 2 >= floor * sides
            if may_win & (key != key_before) and first_allowed <= i <= last_allowed:
                last_that_may_win = i
                if is_exact:
                    add_entries(scoring, entries[added:i], packing, left)
                    added = i
                    score = score_sums(scoring, left, total)
                    if score > to_beat:
                        to_beat, position = score, i
                        floor = max(floor, (score - slack) / factor * (1 - 1e-12))
                elif not is_poisson and min(on_left, weight - on_left) >= least_weight:
                    floor = max(floor, max(abs(surplus) - error, 0.0) ** 2 / sides * (1 - 1e-12))
            value, row_weight = float(amounts[at(row), VALUE]), weight_of(layout, amounts, row)
            surplus += row_weight * (value - mean)
            magnitude += row_weight * (value + mean) + abs(surplus)
            on_left += row_weight
            key_before = key
        stop = last_that_may_win + 1
    return to_beat, position
