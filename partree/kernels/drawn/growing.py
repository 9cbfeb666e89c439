"""Grow a forest's tree, or some subtrees of it, depth first.

depth_first.py keeps every column's list in order, and moves them all at each split. Here a node
searches only a few columns, so it counts or sorts those anew, and a split moves only each row's
number and amounts. Lists are searched by that file's code, so scores and ties are the same.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Amounts, Counts, Entries, Ints, IntTable, Offsets, at
from partree.kernels.criteria import rows_in
from partree.kernels.depth_first import (
    MEMBERS,
    NEXT_ROOT,
    NODES,
    PENDING,
    Nodes,
    Room,
    Roots,
    is_open,
    record_split,
    search_list,
)
from partree.kernels.drawn.buckets import Buckets, buckets_for, search_by_buckets
from partree.kernels.drawn.sorting import sort_entries
from partree.kernels.drawn.table import KeyedTable, NodeCells, fetch_keys, list_of, missing_key
from partree.kernels.draws import child_key, swap_in_column
from partree.kernels.jit import inlined, kernel_for_sums
from partree.kernels.scoring import LEFT, NO_COLUMN, Scoring
from partree.kernels.sums.words import VALUE, WEIGHT


class Growth(NamedTuple):
    """The state of one call, from which a later call can go on."""

    rows: Ints  # the sample's, in the table. A node is a run of them, and of `scoring`'s amounts
    root_keys: Offsets  # which decide the columns that each root and its descendants draw
    stack: IntTable  # (node, start, stop, levels left)
    stack_keys: Offsets
    tally: Offsets
    columns_tried: int  # in a node, at least
    column_order: Ints  # 0, 1, 2, ..., except while a node shuffles it
    fetched_columns: Ints  # those whose keys are in `fetched_keys`
    fetched_keys: IntTable
    entries: Entries  # room for one list
    bins: Ints  # room for sorting it
    buckets: Buckets


@kernel_for_sums
def grow_drawn(
    table: KeyedTable,
    roots: Roots,
    growth: Growth,
    scoring: Scoring,
    room: Room,
    nodes: Nodes,
    budget: int,
) -> bool:
    """Returns False when `nodes` may run out of room, or after searching `budget` rows."""
    tally, stack = growth.tally, growth.stack
    while tally[PENDING] or tally[NEXT_ROOT] < growth.root_keys.size:
        is_full = nodes.members.shape[0] - tally[MEMBERS] < room.subsets.codes.size
        if budget < 0 or is_full or tally[NODES] + 2 > nodes.column.size:
            return False
        if not tally[PENDING]:
            root = tally[NEXT_ROOT]
            start, stop = roots.starts[root], roots.starts[root + 1]
            _push(growth, root, start, stop, roots.levels_left[root], growth.root_keys[root])
            tally[NEXT_ROOT] += 1
        tally[PENDING] -= 1
        item, key = stack[tally[PENDING]], growth.stack_keys[tally[PENDING]]
        node, start, stop, levels_left = item[0], item[1], item[2], item[3] - 1
        totals, members = nodes.counts[node : node + 1], nodes.members[tally[MEMBERS] :]
        n_members = _search(table, growth, start, stop, key, totals, scoring, room, members)
        budget -= stop - start
        if room.best.column[0] == NO_COLUMN:
            continue

        left = record_split(nodes, node, room.best, n_members, tally)
        middle, is_parted = start + rows_in(nodes.counts[left]), False
        larger = int(middle - start < stop - middle)
        for branch in (larger, 1 - larger):  # the smaller is grown first, so the stack stays short
            if is_open(scoring, nodes.counts[left + branch], levels_left, roots.least_rows):
                if not is_parted:
                    rows, amounts = growth.rows[start:stop], scoring.summed.amounts[start:stop]
                    _part(table, growth, rows, amounts, members[:n_members], room)
                    is_parted = True
                first, last = middle if branch else start, stop if branch else middle
                _push(growth, left + branch, first, last, levels_left, child_key(key, branch))
    return True


@inlined
def _push(growth: Growth, node: int, start: int, stop: int, levels_left: int, key: int) -> None:
    item = growth.stack[growth.tally[PENDING]]
    item[0], item[1], item[2], item[3] = node, start, stop, levels_left
    growth.stack_keys[growth.tally[PENDING]] = key
    growth.tally[PENDING] += 1


@inlined
def _search(
    table: KeyedTable,
    growth: Growth,
    start: int,
    stop: int,
    key: int,
    totals: Counts,
    scoring: Scoring,
    room: Room,
    members: IntTable,
) -> int:
    """Leave the node's split in `room.best`, and return the rows of `members` that it has."""
    best, order, entries = room.best, growth.column_order, growth.entries[: stop - start]
    best.score[0], best.column[0] = -np.inf, NO_COLUMN
    n_buckets, shift = buckets_for(scoring, totals[0], growth.buckets), table.packing.key_shift
    turn = n_members = 0
    while turn < order.size and (turn < growth.columns_tried or best.column[0] == NO_COLUMN):
        columns = growth.fetched_columns[: max(growth.columns_tried - turn, 1)]
        for place in range(columns.size):
            swap_in_column(key, turn, order)
            columns[place] = order[turn]
            turn += 1
        fetch_keys(table.keys, growth.rows[start:stop], columns, growth.fetched_keys)
        for place in range(columns.size):
            column, keys = columns[place], growth.fetched_keys[place]
            is_categorical = table.is_categorical[column]
            if n_buckets and not is_categorical:
                continue
            for i in range(entries.size):
                entries[i] = np.int64(keys[i]) << shift | start + i
            if sort_entries(entries, shift, room.spare, growth.bins):
                own = list_of(table, column, entries)
                found = search_list(
                    own, entries, column, is_categorical, totals, scoring, room, members
                )
                if best.column[0] == column:
                    n_members = found
        if n_buckets:
            amounts = scoring.summed.amounts[start:stop]
            cells = NodeCells(columns, growth.fetched_keys, amounts, int(np.int64(start)))
            search_by_buckets(
                table, cells, n_buckets, totals, scoring, growth.buckets, room, growth.entries,
                growth.bins,
            )  # fmt: skip
    for back in range(turn - 1, -1, -1):
        swap_in_column(key, back, order)
    return n_members if np.isnan(best.cut[0]) else 0


@inlined
def _part(
    table: KeyedTable, growth: Growth, rows: Ints, amounts: Amounts, members: IntTable, room: Room
) -> None:
    """A stable partition by the split in `room.best`, with the left child's rows first."""
    best, branch_of, column = room.best, room.subsets.branch, room.best.column[0]
    for member in members:
        branch_of[member[1]] = member[2]
    last_left = 0 if members.size else _last_key_up_to(table, column, best.cut[0])
    goes_left = -1  # the one key above `last_left` that does
    if best.missing_branch[0] == LEFT:
        goes_left = missing_key(table, column)
    keys = growth.fetched_keys[_fetched_place(table, growth, rows, column)]
    # The right child waits in memory that is free now. Its rows take the place of keys once read.
    right_rows, right_values, right_weights = keys, growth.entries, room.spare
    on_left = on_right = 0
    for i in range(rows.size):
        key, row, value, weight = keys[i], rows[i], amounts[i, VALUE], amounts[i, WEIGHT]
        branch = branch_of[at(key)] if members.size else (key > last_left) & (key != goes_left)
        left, right = at(on_left), at(on_right)  # each row is written to both, to spare a jump
        rows[left], amounts[left, VALUE], amounts[left, WEIGHT] = row, value, weight
        right_rows[right], right_values[right], right_weights[right] = row, value, weight
        on_left, on_right = on_left + 1 - branch, on_right + branch
    for i in range(on_right):
        place = at(on_left + i)
        rows[place] = right_rows[i]
        amounts[place, VALUE], amounts[place, WEIGHT] = right_values[i], right_weights[i]


@inlined
def _fetched_place(table: KeyedTable, growth: Growth, rows: Ints, column: int) -> int:
    """Where the node's keys of this column are. Later columns may have replaced them."""
    place = 0
    while place < growth.fetched_columns.size and growth.fetched_columns[place] != column:
        place += 1
    if place < growth.fetched_columns.size:
        return place
    growth.fetched_columns[0] = column
    fetch_keys(table.keys, rows, growth.fetched_columns[:1], growth.fetched_keys)
    return 0


@inlined
def _last_key_up_to(table: KeyedTable, column: int, cut: float) -> int:
    first, key = table.value_starts[column], 0
    size = table.value_starts[column + 1] - first
    while size > 1:
        half = size >> 1
        key += half * (table.values[at(first + key + half)] <= cut)
        size -= half
    return key
