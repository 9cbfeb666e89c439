"""Score the cuts of one run of sorted list entries by class counts, skipping sure losers.

A cut lies between two entries whose keys differ (entries.py). One row that changes sides can raise
a score only so far, so after a poor cut many entries need no score. scoring.py defines terms, sums
and weighed scores.
"""

import numpy as np

from partree.kernels.arrays import Entries, Ints, at
from partree.kernels.entries import (
    Packing,
    add_labels,
    count_second_class,
    key_of,
    label_of,
)
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import (
    Scoring,
    greatest_rise,
    rounding_margin,
    rows_in,
    score_of,
    side_sums,
    term,
    two_class_sums,
    weighed_gain,
)

_LEAST_BLOCK = 32  # the fewest entries that are skipped or scored together


@helper
def score_counts(scoring: Scoring, left: Ints, total: Ints) -> float:
    """Return the score of sending `left` to the left, or -inf if that leaves a side too small."""
    n_left = rows_in(left)
    n_right = rows_in(total) - n_left
    if min(n_left, n_right) < scoring.min_leaf:
        return -np.inf
    if scoring.weights.size:
        return weighed_gain(scoring, left, total)
    left_sum, right_sum = side_sums(scoring, left, total)
    return score_of(scoring, left_sum, right_sum, n_left, n_right)


@inlined
def best_class_cut(
    entries: Entries,
    packing: Packing,
    key_before: int,
    left: Ints,
    total: Ints,
    scoring: Scoring,
    to_beat: float,
) -> tuple[float, int]:
    """Find the first best cut that scores over `to_beat`: its score, and the entries before it.

    Returns (to_beat, -1) if there is none. `left` comes in as the counts before the first entry,
    and is overwritten. A cut before the first entry is tried only if its key is not `key_before`.
    """
    search = (entries, packing, key_before, left, total, scoring, to_beat)
    return _best_weighed_cut(*search) if scoring.weights.size else _best_plain_cut(*search)


@helper
def _best_plain_cut(
    entries: Entries,
    packing: Packing,
    key_before: int,
    left: Ints,
    total: Ints,
    scoring: Scoring,
    to_beat: float,
) -> tuple[float, int]:
    """Do `best_class_cut` with no weights or costs, a block of entries at a time.

    A block in which no cut can win is only counted. In the others, each row updates the two sums.
    """
    n_left = rows_in(left)
    n_right = rows_in(total) - n_left
    position, stop = -1, 0
    two_classes = total.size == 2
    step = _LEAST_BLOCK + 2 * (total.size - 2)  # long enough to pay for a pass over the classes
    rows_per_unit_of_score = 1 / greatest_rise(scoring, n_left + n_right)
    while stop < entries.size:
        start = stop
        left_sum, right_sum = side_sums(scoring, left, total)
        score = score_of(scoring, left_sum, right_sum, n_left, n_right)
        shortfall = to_beat - rounding_margin(scoring, to_beat) - score
        rows_to_skip = shortfall * rows_per_unit_of_score
        stop = start + (int(rows_to_skip) if rows_to_skip > step else step)
        block = entries[start:stop]
        last_key = key_of(block[-1], packing)
        is_skipped = rows_to_skip > step or last_key == key_before  # equal keys have no cut
        if two_classes:
            ones = count_second_class(block, packing)
            zeros = block.size - ones
            is_skipped = is_skipped or _falls_short(scoring, left, total, zeros, ones, to_beat)
            if is_skipped:
                left[0] += zeros
                left[1] += ones
        elif is_skipped:
            add_labels(block, packing, left)
        if is_skipped:
            n_left += block.size
            n_right -= block.size
            key_before = last_key
            continue
        for i in range(block.size):
            key = key_of(block[i], packing)
            # Scoring first, even among equal keys, leaves one branch, which is rarely taken.
            score = score_of(scoring, left_sum, right_sum, n_left, n_right)
            if (score > to_beat) & (key != key_before) and min(n_left, n_right) >= scoring.min_leaf:
                to_beat, position = score, start + i
            label = at(label_of(block[i], packing))
            on_left, on_right = left[label], total[label] - left[label]
            left_sum += term(scoring, on_left + 1) - term(scoring, on_left)
            right_sum += term(scoring, on_right - 1) - term(scoring, on_right)
            left[label] = on_left + 1
            n_left += 1
            n_right -= 1
            key_before = key
    return to_beat, position


@helper
def _best_weighed_cut(
    entries: Entries,
    packing: Packing,
    key_before: int,
    left: Ints,
    total: Ints,
    scoring: Scoring,
    to_beat: float,
) -> tuple[float, int]:
    """Do `best_class_cut` with class weights or costs.

    Sums of class weights round, so each cut is scored afresh, not updated row by row.
    """
    n_left, rows = rows_in(left), rows_in(total)
    rows_per_unit_of_score = scoring.cost / greatest_rise(scoring, rows)
    position, next_to_score = -1, 0.0
    for i in range(entries.size):
        key = key_of(entries[i], packing)
        if key != key_before and i >= next_to_score:
            score = weighed_gain(scoring, left, total)
            if score > to_beat and min(n_left + i, rows - n_left - i) >= scoring.min_leaf:
                to_beat, position = score, i
            shortfall = to_beat - rounding_margin(scoring, to_beat) - score
            next_to_score = i + shortfall * rows_per_unit_of_score
        left[at(label_of(entries[i], packing))] += 1
        key_before = key
    return to_beat, position


@inlined
def _falls_short(
    scoring: Scoring, left: Ints, total: Ints, zeros: int, ones: int, to_beat: float
) -> bool:
    """Say whether no cut can win while `zeros` and `ones` rows of the two classes move left.

    The left counts stay inside a box, and the score is convex, so it peaks at a corner.
    """
    floor = to_beat - rounding_margin(scoring, to_beat)
    short = True
    for corner in range(4):
        left0, left1 = left[0] + zeros * (corner & 1), left[1] + ones * (corner >> 1)
        right0, right1 = total[0] - left0, total[1] - left1
        left_sum, right_sum = two_class_sums(scoring, left0, left1, total)
        short &= score_of(scoring, left_sum, right_sum, left0 + left1, right0 + right1) < floor
    return short
