"""Grow one tree of a forest, depth first, from a table that all its trees share.

A node searches only the few columns that it draws. So in place of keeping every column's list in
order, as depth_first.py does, it counts or sorts those few anew, and a split moves only row
numbers. The search of a list, and so the scores and the ties, are that file's.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Entries, Ints, IntTable, Offsets, at
from partree.kernels.criteria import rows_in
from partree.kernels.depth_first import (
    MEMBERS,
    NODES,
    PENDING,
    Nodes,
    Room,
    is_open,
    record_split,
    search_list,
)
from partree.kernels.drawn_buckets import Buckets, search_by_buckets
from partree.kernels.drawn_lists import KeyedTable, bit_length, list_of, missing_key, sort_entries
from partree.kernels.draws import child_key, swap_in_column
from partree.kernels.jit import helper, inlined, kernel_for_sums
from partree.kernels.scoring import LEFT, NO_COLUMN, Scoring

_LEAST_COUNTED_ROWS = 96  # a smaller node sorts its columns whole


class Growth(NamedTuple):
    """One tree's, with all that a later call needs to go on."""

    rows: Ints  # of its sample. A node is a run of them, in ascending order
    stack: IntTable  # (node, start, stop, levels left)
    stack_keys: Offsets
    tally: Offsets
    least_rows: int  # in a node that splits
    columns_tried: int  # in a node, at least
    columns: Ints  # in order, between nodes
    entries: Entries  # room for one list
    bins: Ints  # room for sorting it
    buckets: Buckets
    most_buckets: int  # of one column


@kernel_for_sums
def grow_drawn(
    table: KeyedTable, growth: Growth, scoring: Scoring, room: Room, nodes: Nodes, budget: int
) -> bool:
    """Returns False when `nodes` may run out of room, or after searching `budget` rows."""
    tally, stack = growth.tally, growth.stack
    while tally[PENDING]:
        is_full = nodes.members.shape[0] - tally[MEMBERS] < room.subsets.codes.size
        if budget < 0 or is_full or tally[NODES] + 2 > nodes.column.size:
            return False
        tally[PENDING] -= 1
        item, key = stack[tally[PENDING]], growth.stack_keys[tally[PENDING]]
        node, start, stop, levels_left = item[0], item[1], item[2], item[3] - 1
        rows, members = growth.rows[start:stop], nodes.members[tally[MEMBERS] :]
        totals = nodes.counts[node : node + 1]
        n_members = _search(table, growth, rows, key, totals, scoring, room, members)
        budget -= rows.size
        if room.best.column[0] == NO_COLUMN:
            continue

        left = record_split(nodes, node, room.best, n_members, tally)
        middle, is_parted = start + rows_in(nodes.counts[left]), False
        larger = int(middle - start < stop - middle)
        for branch in (larger, 1 - larger):  # the smaller is grown first, so the stack stays short
            if is_open(scoring, nodes.counts[left + branch], levels_left, growth.least_rows):
                if not is_parted:
                    _part(table, rows, members[:n_members], room)
                    is_parted = True
                item = stack[tally[PENDING]]
                item[0], item[3] = left + branch, levels_left
                item[1], item[2] = middle if branch else start, stop if branch else middle
                growth.stack_keys[tally[PENDING]] = child_key(key, branch)
                tally[PENDING] += 1
    return True


@helper
def _search(
    table: KeyedTable,
    growth: Growth,
    rows: Ints,
    key: int,
    totals: Counts,
    scoring: Scoring,
    room: Room,
    members: IntTable,
) -> int:
    """Leave the node's split in `room.best`, and return the rows of `members` that it has."""
    best, columns, buckets, entries = room.best, growth.columns, growth.buckets, growth.entries
    best.score[0], best.column[0] = -np.inf, NO_COLUMN
    # A bucket costs as much as its words, so a node of many classes has fewer.
    size = min(1 << bit_length(rows.size // (2 * totals.shape[1] + 2)), growth.most_buckets)
    is_counted = rows.size >= _LEAST_COUNTED_ROWS and size >= 16
    turn = n_members = n_counted = 0
    while turn < columns.size and (turn < growth.columns_tried or best.column[0] == NO_COLUMN):
        swap_in_column(key, turn, columns)
        column, is_categorical = columns[turn], table.is_categorical[columns[turn]]
        turn += 1
        if is_counted and not is_categorical:
            buckets.columns[n_counted] = column
            n_counted += 1
        else:
            keys, shift, section = table.keys[column], table.packing.key_shift, entries[: rows.size]
            for i in range(rows.size):
                section[i] = np.int64(keys[at(rows[i])]) << shift | rows[i]
            if sort_entries(section, shift, room.spare, growth.bins):
                own = list_of(table, column, section)
                found = search_list(
                    own, section, column, is_categorical, totals, scoring, room, members
                )
                if best.column[0] == column:
                    n_members = found
        if n_counted == buckets.columns.size or (n_counted and turn >= growth.columns_tried):
            search_by_buckets(
                table, rows, n_counted, size, totals, scoring, buckets, room, entries, growth.bins
            )
            n_counted = 0
    for back in range(turn - 1, -1, -1):
        swap_in_column(key, back, columns)
    return n_members if np.isnan(best.cut[0]) else 0


@helper
def _part(table: KeyedTable, rows: Ints, members: IntTable, room: Room) -> None:
    """A stable partition by the split in `room.best`, with the left child's rows first."""
    best, branch_of, column = room.best, room.subsets.branch, room.best.column[0]
    for member in members:
        branch_of[member[1]] = member[2]
    keys, on_left, on_right = table.keys[column], 0, 0
    last_left = 0 if members.size else _last_key_up_to(table, column, best.cut[0])
    goes_left = -1  # the one key above `last_left` that does
    if best.missing_branch[0] == LEFT:
        goes_left = missing_key(table, column)
    for i in range(rows.size):
        row = rows[i]
        key = keys[at(row)]
        branch = branch_of[at(key)] if members.size else (key > last_left) & (key != goes_left)
        rows[at(on_left)], room.spare[at(on_right)] = row, row  # no jump depends on the branch
        on_left, on_right = on_left + 1 - branch, on_right + branch
    for i in range(on_right):
        rows[at(on_left + i)] = room.spare[i]


@inlined
def _last_key_up_to(table: KeyedTable, column: int, cut: float) -> int:
    first, key = table.value_starts[column], 0
    size = table.value_starts[column + 1] - first
    while size > 1:
        half = size >> 1
        key += half * (table.values[at(first + key + half)] <= cut)
        size -= half
    return key
