"""Columns of few values, which need no list: a node's count table is all that a search reads.

Only the smaller child's table is counted. The larger one's is what is left of the parent's.

The table has a *slot*, a row of counts, for each value of each column. __init__.py defines entry,
members, place and room, and criteria.py explains `by_criterion`.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import (
    ByteTable,
    Counts,
    Entries,
    Flags,
    Floats,
    Ints,
    IntTable,
    NodeCounts,
    at,
)
from partree.kernels.count_tables import list_codes, try_subsets
from partree.kernels.criteria import score_split
from partree.kernels.cuts import cut_between, record_cut
from partree.kernels.entries import Packing, label_of, row_of
from partree.kernels.jit import by_criterion, helper, inlined, kernel
from partree.kernels.scoring import (
    LEFT,
    NO_BRANCH,
    RIGHT,
    Candidates,
    Scoring,
    for_column,
    score_to_beat,
)
from partree.kernels.subset_room import SubsetRoom
from partree.kernels.sums.words import ROWS, VALUE, weight_of, write_number


class Counted(NamedTuple):
    """The counted columns, their slots in a node's count table, and each row's codes."""

    columns: Ints
    is_categorical: Flags
    first_slots: Ints  # (columns + 1,)
    values: Floats  # by slot, ascending in each numeric column, and then NaN for missing
    codes: ByteTable  # (local rows, columns): the slot, from the column's first


@helper
def _add_labels(
    scoring: Scoring, counted: Counted, entries: Entries, packing: Packing, table: Counts
) -> None:
    for entry in entries:
        _add_row(counted, row_of(entry, packing), label_of(entry, packing), table)


@helper
def _add_amounts(
    scoring: Scoring, counted: Counted, entries: Entries, packing: Packing, table: Counts
) -> None:
    layout, amounts, words = scoring.summed.layout, scoring.summed.amounts, scoring.summed.spare
    for entry in entries:
        row = row_of(entry, packing)
        value, weight = amounts[row, VALUE], weight_of(layout, amounts, row)
        codes = counted.codes[row]
        if not layout.classes:
            write_number(layout, value, weight, words, 0)
        for place in range(codes.size):
            slot = at(counted.first_slots[place] + codes[place])
            if layout.classes:
                table[slot, ROWS] += 1
                table[slot, at(1 + value)] += weight
            else:
                for word in range(layout.width):
                    table[slot, word] += words[word]


#: Add the entries' rows to one node's table, in every counted column.
add_to_table = by_criterion(_add_labels, _add_amounts)


@kernel
def count_rows(counted: Counted, labels: Ints, nodes: Ints, tables: Counts) -> None:
    """Add each row to its node's table. The tables follow each other in `tables`.

    If `nodes` is empty, all rows are in the first.
    """
    for row in range(labels.size):
        first = nodes[row] * counted.values.size if nodes.size else 0
        _add_row(counted, row, labels[row], tables[first:])


@inlined
def _add_row(counted: Counted, row: int, label: int, table: Counts) -> None:
    codes = counted.codes[at(row)]
    for place in range(codes.size):
        table[at(counted.first_slots[place] + codes[place]), at(label)] += 1


@helper
def search_table(
    counted: Counted,
    table: Counts,
    node: int,
    total: NodeCounts,
    scoring: Scoring,
    room: SubsetRoom,
    best: Candidates,
    members: IntTable,
) -> int:
    """Improve the node's candidate in `best` from every column of its count table.

    Returns how many `members` the best split has, if it is a subset found here, and else 0.
    """
    n_members = 0
    for place in range(counted.columns.size):
        column = counted.columns[place]
        first, stop = counted.first_slots[place], counted.first_slots[place + 1]
        counts = table[first:stop]
        n_codes = list_codes(counts, room.codes)
        if n_codes < 2:
            continue
        if counted.is_categorical[place]:
            own_room = SubsetRoom(counts, *room[1:])  # with `counts` as its table
            found = try_subsets(own_room, n_codes, node, column, total, scoring, best, members)
        else:
            values, found = counted.values[first:stop], 0
            _try_cuts(
                counts, values, room.codes[:n_codes], node, column, total, scoring, room.left, best
            )
        if best.column[node] == column:
            n_members = found
    return n_members


@inlined
def _try_cuts(
    counts: Counts,
    values: Floats,
    codes: Ints,
    node: int,
    column: int,
    total: NodeCounts,
    scoring: Scoring,
    left: NodeCounts,
    best: Candidates,
) -> None:
    """Improve `best` with the cuts between a numeric column's `codes`: its slots that have rows.

    Ties go to the lower cut, and then to missing values on the right. The highest cut, at infinity,
    parts the present values from the missing.
    """
    scoring = for_column(scoring, column)
    has_missing = np.isnan(values[codes[-1]])
    n_present = codes.size - has_missing
    top_score, top_size, top_branch = score_to_beat(best, node, column), 0, NO_BRANCH
    # Missing values go RIGHT, and then, if there are any, LEFT.
    for branch in range(RIGHT, LEFT - 1 if has_missing else LEFT, -1):
        for label in range(total.size):
            left[label] = counts[codes[-1], label] if branch == LEFT else 0
        for size in range(1, n_present + (has_missing and branch == RIGHT)):
            for label in range(total.size):
                left[label] += counts[codes[size - 1], label]
            score = score_split(scoring, left, total)
            if score > top_score or (score == top_score and size < top_size):
                top_score, top_size, top_branch = score, size, branch
                for label in range(total.size):
                    best.left_counts[node, label] = left[label]
    if top_size:
        low, high = values[codes[top_size - 1]], values[codes[top_size]]
        cut = np.inf if top_size == n_present else cut_between(low, high)
        record_cut(best, node, column, top_score, cut, top_branch if has_missing else NO_BRANCH)
