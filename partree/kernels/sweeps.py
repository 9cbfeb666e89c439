"""Score the cuts of one run of sorted entries, passing over those that cannot win."""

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
    term,
    weighed_gain,
)

_BLOCK = 32  # entries that the filters pass over at a time, at least


@helper
def score_counts(scoring: Scoring, left: Ints, total: Ints) -> float:
    """The score of sending `left` to the left, or -inf if that leaves a side too small."""
    n_left = rows_in(left)
    n_right = rows_in(total) - n_left
    if min(n_left, n_right) < scoring.min_leaf:
        return -np.inf
    if scoring.weights.size:
        return weighed_gain(scoring, left, total)
    left_sum, right_sum = _side_sums(scoring, left, total)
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
    """The first best cut that scores over `to_beat`: its score, and how many entries precede it.

    Gives (to_beat, -1) if there is none. `left` comes in as the counts before the first entry.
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
    n_left = rows_in(left)
    n_right = rows_in(total) - n_left
    position, stop = -1, 0
    two_classes = total.size == 2
    step = _BLOCK + 2 * (total.size - 2)  # long enough to pay for a pass over the classes
    rows_a_point = 1 / greatest_rise(scoring, n_left + n_right)
    while stop < entries.size:
        start = stop
        left_sum, right_sum = _side_sums(scoring, left, total)
        score = score_of(scoring, left_sum, right_sum, n_left, n_right)
        hopeless = (to_beat - rounding_margin(scoring, to_beat) - score) * rows_a_point
        stop = start + (int(hopeless) if hopeless > step else step)
        block = entries[start:stop]
        last_key = key_of(block[-1], packing)
        passed_over = hopeless > step or last_key == key_before
        if two_classes:
            ones = count_second_class(block, packing)
            zeros = block.size - ones
            passed_over = passed_over or _falls_short(scoring, left, total, zeros, ones, to_beat)
            left[0] += zeros * passed_over
            left[1] += ones * passed_over
        elif passed_over:
            add_labels(block, packing, left)
        if passed_over:
            n_left += block.size
            n_right -= block.size
            key_before = last_key
            continue
        for i in range(block.size):
            key = key_of(block[i], packing)
            # Scoring first, even inside a run, leaves one branch, and that one is rarely taken.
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
    """Sums of class weights round, so a score cannot be kept up row by row."""
    n_left, rows = rows_in(left), rows_in(total)
    rows_a_point = scoring.cost / greatest_rise(scoring, rows)
    position, first_hopeful = -1, 0.0
    for i in range(entries.size):
        key = key_of(entries[i], packing)
        if key != key_before and i >= first_hopeful:
            score = weighed_gain(scoring, left, total)
            if score > to_beat and min(n_left + i, rows - n_left - i) >= scoring.min_leaf:
                to_beat, position = score, i
            first_hopeful = i + (to_beat - rounding_margin(scoring, to_beat) - score) * rows_a_point
        left[at(label_of(entries[i], packing))] += 1
        key_before = key
    return to_beat, position


@inlined
def _falls_short(
    scoring: Scoring, left: Ints, total: Ints, zeros: int, ones: int, to_beat: float
) -> bool:
    """Whether no cut can win while `zeros` and `ones` rows of the two classes cross over.

    The left counts stay inside a box, and the score is convex, so it peaks at a corner.
    """
    floor = to_beat - rounding_margin(scoring, to_beat)
    short = True
    for corner in range(4):
        left0, left1 = left[0] + zeros * (corner & 1), left[1] + ones * (corner >> 1)
        right0, right1 = total[0] - left0, total[1] - left1
        left_sum = term(scoring, left0) + term(scoring, left1)
        right_sum = term(scoring, right0) + term(scoring, right1)
        short &= score_of(scoring, left_sum, right_sum, left0 + left1, right0 + right1) < floor
    return short


@inlined
def _side_sums(scoring: Scoring, left: Ints, total: Ints) -> tuple[int, int]:
    left_sum = right_sum = 0
    for label in range(total.size):
        left_sum += term(scoring, left[label])
        right_sum += term(scoring, total[label] - left[label])
    return left_sum, right_sum
