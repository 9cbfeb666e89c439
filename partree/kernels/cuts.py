"""Find the best cut of a numeric attribute in each open node, from its sorted list.

A rank scans its own *section* of the list, and `Surroundings` sum up the rest (sections.py).
Missing values come last in a list, and are tried on each side of every cut. entries.py describes
entries and keys.
"""

import numpy as np

from partree.kernels.arrays import Counts, Entries, NodeCounts
from partree.kernels.criteria import add_entries, best_cut, rows_in, score_split
from partree.kernels.entries import NodeLists, entries_of, key_of
from partree.kernels.jit import inlined, kernel
from partree.kernels.scoring import (
    LEFT,
    NO_BRANCH,
    RIGHT,
    Candidates,
    Scoring,
    for_column,
    score_to_beat,
)
from partree.kernels.sections import Surroundings, count_present

_NO_KEY = -1  # differs from every key, so that the cut before the first entry is tried


@kernel
def scan_cuts(
    lists: NodeLists,
    column: int,
    totals: Counts,
    around: Surroundings,
    scoring: Scoring,
    left: NodeCounts,
    best: Candidates,
) -> None:
    """Improve `best` with this rank's cuts. `left` is room for one node's class counts.

    A cut belongs to the rank that holds the entry just above it.
    """
    for node in range(totals.shape[0]):
        scan_node(lists, entries_of(lists, node), node, column, totals, around, scoring, left, best)


@inlined
def scan_node(
    lists: NodeLists,
    entries: Entries,
    node: int,
    column: int,
    totals: Counts,
    around: Surroundings,
    scoring: Scoring,
    left: NodeCounts,
    best: Candidates,
) -> None:
    """Improve one node's candidate in `best` with the cuts among its sorted `entries`.

    Ties go to the lower cut, and then to missing values on the right. `left` is overwritten.
    """
    packing, total = lists.packing, totals[node]
    scoring = for_column(scoring, column)
    n_missing = rows_in(around.missing[node]) if around.missing.shape[0] else 0
    present = entries[: count_present(lists, entries)] if n_missing else entries
    to_beat = score_to_beat(best, node, column)

    if present.size:
        key_before = key_of(present[0], packing)
        follows_others = around.below.shape[0] > 0 and rows_in(around.below[node]) > 0
        if follows_others and around.previous[node] < lists.values[key_before]:
            key_before = _NO_KEY
        score, position, missing_branch = to_beat, -1, NO_BRANCH
        # Missing values go RIGHT, and then, if there are any, LEFT.
        for branch in range(RIGHT, LEFT - 1 if n_missing else LEFT, -1):
            _start_counts(around, node, branch, left)
            found_score, found_position = best_cut(
                present, packing, key_before, left, total, scoring, to_beat
            )
            if found_score > score or (found_score == score and found_position < position):
                score, position, missing_branch = found_score, found_position, branch
        if position >= 0:
            high = lists.values[key_of(present[position], packing)]
            if position:
                low = lists.values[key_of(present[position - 1], packing)]
            else:
                low = around.previous[node]
            _start_counts(around, node, missing_branch, best.left_counts[node])
            add_entries(scoring, present[:position], packing, best.left_counts[node])
            branch = missing_branch if n_missing else NO_BRANCH
            record_cut(best, node, column, score, cut_between(low, high), branch)
            to_beat = score

    if n_missing and around.is_last:  # present against missing counts as the highest cut
        for label in range(total.size):
            left[label] = total[label] - around.missing[node, label]
        score = score_split(scoring, left, total)
        if score > to_beat:
            for label in range(total.size):
                best.left_counts[node, label] = left[label]
            record_cut(best, node, column, score, np.inf, RIGHT)


@inlined
def cut_between(low: float, high: float) -> float:
    """Return the midpoint of two values, or `low` if the midpoint would not part them."""
    middle = (low + high) / 2
    return (middle if low <= middle < high else low) + 0.0  # adding zero turns -0.0 into 0.0


@inlined
def record_cut(
    best: Candidates, node: int, column: int, score: float, cut: float, missing_branch: int
) -> None:
    """Make this split the node's best. The caller fills in `best.left_counts`."""
    best.score[node] = score
    best.column[node] = column
    best.cut[node] = cut
    best.missing_branch[node] = missing_branch


@inlined
def _start_counts(around: Surroundings, node: int, missing_branch: int, left: NodeCounts) -> None:
    """Set `left` to the counts of the rows that are left of every cut in this section."""
    for label in range(left.size):
        left[label] = around.below[node, label] if around.below.shape[0] else 0
        if missing_branch == LEFT:
            left[label] += around.missing[node, label]
