"""Find the best cut of a numeric attribute in each open node."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Entries, Floats, Ints, at
from partree.kernels.entries import (
    NodeLists,
    Packing,
    add_labels,
    count_second_class,
    key_of,
    label_of,
    section_of,
)
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.scoring import (
    LEFT,
    NO_BRANCH,
    RIGHT,
    Candidates,
    Scoring,
    for_column,
    greatest_rise,
    rounding_margin,
    rows_in,
    score_of,
    score_to_beat,
    term,
    weighed_gain,
)

_BLOCK = 32  # entries that the filters pass over at a time, at least
_NO_KEY = -1


class Surroundings(NamedTuple):
    """What a rank must know about the entries of each open node that other ranks hold."""

    below: Counts  # present values on earlier ranks; no rows if this is the first
    previous: Floats  # the greatest of those values
    missing: Counts  # missing values on all ranks; no rows if the column has none
    is_last: bool  # no later rank holds a section


@kernel
def count_missing(lists: NodeLists, missing: Counts) -> None:
    for node in range(missing.shape[0]):
        section = section_of(lists, node)
        add_labels(section[count_present(lists, section) :], lists.packing, missing[node])


@kernel
def summarise_sections(
    lists: NodeLists, are_counted: bool, counts: Counts, last_values: Floats
) -> None:
    """The class counts and the greatest of each node's present values on this rank."""
    for node in range(counts.shape[0]):
        section = section_of(lists, node)
        present = section[: count_present(lists, section)]
        if not are_counted:
            add_labels(present, lists.packing, counts[node])
        if present.size:
            last_values[node] = lists.values[key_of(present[-1], lists.packing)]


@kernel
def count_values(lists: NodeLists, around: Surroundings, n_values: Ints) -> None:
    """Add the values of each node that no earlier section has. Missing is one more."""
    for node in range(n_values.size):
        section, packing = section_of(lists, node), lists.packing
        present, count = section[: count_present(lists, section)], 0
        for i in range(1, present.size):
            count += key_of(present[i], packing) != key_of(present[i - 1], packing)
        if present.size:
            is_first = not (around.below.shape[0] and rows_in(around.below[node]))
            count += is_first or around.previous[node] < lists.values[key_of(present[0], packing)]
        if around.is_last and around.missing.shape[0]:
            count += rows_in(around.missing[node]) > 0
        n_values[node] += count


@kernel
def scan_cuts(
    lists: NodeLists,
    column: int,
    totals: Counts,
    around: Surroundings,
    scoring: Scoring,
    left: Ints,
    best: Candidates,
) -> None:
    """Improve `best` with this rank's cuts. `left` is room for one node's class counts.

    A cut belongs to the rank that holds the entry just above it.
    """
    for node in range(totals.shape[0]):
        scan_node(lists, section_of(lists, node), node, column, totals, around, scoring, left, best)


@inlined
def scan_node(
    lists: NodeLists,
    section: Entries,
    node: int,
    column: int,
    totals: Counts,
    around: Surroundings,
    scoring: Scoring,
    left: Ints,
    best: Candidates,
) -> None:
    packing, total, scoring = lists.packing, totals[node], for_column(scoring, column)
    n_missing = rows_in(around.missing[node]) if around.missing.shape[0] else 0
    present = section[: count_present(lists, section)] if n_missing else section
    to_beat = score_to_beat(best, node, column)

    if present.size:
        key_before = key_of(present[0], packing)
        follows_others = around.below.shape[0] > 0 and rows_in(around.below[node]) > 0
        if follows_others and around.previous[node] < lists.values[key_before]:
            key_before = _NO_KEY
        score, position, missing_branch = to_beat, -1, NO_BRANCH
        for branch in range(RIGHT, LEFT - 1 if n_missing else LEFT, -1):
            _start_counts(around, node, branch, left)
            search = (present, packing, key_before, left, total, scoring, to_beat)
            found, place = (
                _best_weighed_cut(*search) if scoring.weights.size else _best_cut(*search)
            )
            if found > score or (found == score and place < position):
                score, position, missing_branch = found, place, branch
        if position >= 0:
            high = lists.values[key_of(present[position], packing)]
            if position:
                low = lists.values[key_of(present[position - 1], packing)]
            else:
                low = around.previous[node]
            _start_counts(around, node, missing_branch, best.left_counts[node])
            add_labels(present[:position], packing, best.left_counts[node])
            branch = missing_branch if n_missing else NO_BRANCH
            record_cut(best, node, column, score, cut_between(low, high), branch)
            to_beat = score

    if n_missing and around.is_last:  # present against missing counts as the highest cut
        for label in range(total.size):
            left[label] = total[label] - around.missing[node, label]
        score = score_counts(scoring, left, total)
        if score > to_beat:
            for label in range(total.size):
                best.left_counts[node, label] = left[label]
            record_cut(best, node, column, score, np.inf, RIGHT)


@inlined
def cut_between(low: float, high: float) -> float:
    middle = (low + high) / 2
    return (middle if low <= middle < high else low) + 0.0  # adding zero turns -0.0 into 0.0


@inlined
def record_cut(
    best: Candidates, node: int, column: int, score: float, cut: float, missing_branch: int
) -> None:
    best.score[node] = score
    best.column[node] = column
    best.cut[node] = cut
    best.missing_branch[node] = missing_branch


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


@helper
def _best_cut(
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
            left_sum += term(scoring, on_left + 1) - term(scoring, on_left + 0)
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
    """As `_best_cut`. Sums of weights round, so a score cannot be kept up row by row."""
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
        left_sum += term(scoring, left[label] + 0)
        right_sum += term(scoring, total[label] - left[label])
    return left_sum, right_sum


@inlined
def _start_counts(around: Surroundings, node: int, missing_branch: int, left: Ints) -> None:
    """The rows that are left of every cut on this rank."""
    for label in range(left.size):
        left[label] = around.below[node, label] if around.below.shape[0] else 0
        if missing_branch == LEFT:
            left[label] += around.missing[node, label]


@inlined
def count_present(lists: NodeLists, section: Entries) -> int:
    size = section.size
    if size and np.isnan(lists.values[-1]):
        while size and key_of(section[size - 1], lists.packing) == lists.values.size - 1:
            size -= 1
    return size
