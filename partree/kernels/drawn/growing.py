"""Grow a forest's tree, or some subtrees of it, depth first.

depth_first.py keeps every column's list in order, and moves them all at each split. Here a node
searches only a few columns, so it counts or sorts those anew, and a split moves only each row's
number and amounts. Lists are searched by that file's code, so scores and ties are the same.

A *key* stands for a value (table.py). A *draw key* decides which columns a node draws
(../draws.py). ../__init__.py defines amounts, members, place and room.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Amounts, Counts, Entries, Ints, IntTable, Offsets, at
from partree.kernels.criteria import rows_in
from partree.kernels.depth_first import (
    MEMBERS,
    NEXT_ROOT,
    PENDING,
    Nodes,
    Roots,
    SubtreeRoom,
    is_full,
    is_open,
    record_split,
    search_list,
)
from partree.kernels.drawn.buckets import BucketRoom, buckets_for, search_by_buckets
from partree.kernels.drawn.sorting import sort_entries
from partree.kernels.drawn.table import KeyedTable, NodeKeys, fetch_keys, list_of, missing_key
from partree.kernels.draws import child_key, swap_in_column
from partree.kernels.jit import inlined, kernel_for_sums
from partree.kernels.scoring import LEFT, NO_COLUMN, Scoring
from partree.kernels.sums.words import VALUE, WEIGHT


class Growth(NamedTuple):
    """The state of one call, from which a later call can go on."""

    rows: Ints  # the sample, as rows of the table. A node is a run of it, and of the amounts
    root_keys: Offsets  # each root's draw key
    stack: IntTable  # (node, start, stop, levels left)
    stack_keys: Offsets  # the draw key of each node on the stack
    tally: Offsets  # the counters that depth_first.py names
    columns_tried: int  # how many columns a node searches. It takes more if none can split it
    column_order: Ints  # 0, 1, 2, ..., except while a node shuffles it
    fetched_columns: Ints  # those whose keys are in `fetched_keys`
    fetched_keys: IntTable
    entries: Entries  # room for one list
    bins: Ints  # room for sorting it
    buckets: BucketRoom


@kernel_for_sums
def grow_drawn(
    table: KeyedTable,
    roots: Roots,
    growth: Growth,
    scoring: Scoring,
    room: SubtreeRoom,
    nodes: Nodes,
    budget: int,
) -> bool:
    """Grow the roots' subtrees into `nodes`, and return True once all are done.

    Returns False when `nodes` may run out of room, or after searching `budget` rows. The caller can
    then enlarge `nodes`, and call again with the same `growth`.
    """
    tally, stack = growth.tally, growth.stack
    while tally[PENDING] or tally[NEXT_ROOT] < growth.root_keys.size:
        if budget < 0 or is_full(nodes, tally, room):
            return False
        if not tally[PENDING]:
            root = tally[NEXT_ROOT]
            start, stop = roots.starts[root], roots.starts[root + 1]
            _push(growth, root, start, stop, roots.levels_left[root], growth.root_keys[root])
            tally[NEXT_ROOT] += 1
        tally[PENDING] -= 1
        item, draw_key = stack[tally[PENDING]], growth.stack_keys[tally[PENDING]]
        node, start, stop = item[0], item[1], item[2]
        levels_left = item[3] - 1  # for its children
        totals, members = nodes.counts[node : node + 1], nodes.members[tally[MEMBERS] :]
        n_members = _search(table, growth, start, stop, draw_key, totals, scoring, room, members)
        budget -= stop - start
        if room.best.column[0] == NO_COLUMN:
            continue

        left = record_split(nodes, node, room.best, n_members, tally)
        middle = start + rows_in(nodes.counts[left])
        is_parted = False  # rows need to move only if a child is open
        larger = int(middle - start < stop - middle)
        for branch in (larger, 1 - larger):  # the smaller is grown first, so the stack stays short
            if is_open(scoring, nodes.counts[left + branch], levels_left, roots.least_rows):
                if not is_parted:
                    rows, amounts = growth.rows[start:stop], scoring.summed.amounts[start:stop]
                    _partition(table, growth, rows, amounts, members[:n_members], room)
                    is_parted = True
                first, last = middle if branch else start, stop if branch else middle
                _push(growth, left + branch, first, last, levels_left, child_key(draw_key, branch))
    return True


@inlined
def _push(
    growth: Growth, node: int, start: int, stop: int, levels_left: int, draw_key: int
) -> None:
    item = growth.stack[growth.tally[PENDING]]
    item[0], item[1], item[2], item[3] = node, start, stop, levels_left
    growth.stack_keys[growth.tally[PENDING]] = draw_key
    growth.tally[PENDING] += 1


@inlined
def _search(
    table: KeyedTable,
    growth: Growth,
    start: int,
    stop: int,
    draw_key: int,
    totals: Counts,
    scoring: Scoring,
    room: SubtreeRoom,
    members: IntTable,
) -> int:
    """Leave the node's best split in `room.best`, and return how many `members` it has.

    It draws `columns_tried` columns, as many at a time as it can fetch. While none of them can
    split the node, it draws one more.
    """
    best, order, entries = room.best, growth.column_order, growth.entries[: stop - start]
    best.score[0], best.column[0] = -np.inf, NO_COLUMN
    shift = table.packing.key_shift
    n_buckets = buckets_for(scoring, totals[0], growth.buckets)
    turn = n_members = 0
    while turn < order.size and (turn < growth.columns_tried or best.column[0] == NO_COLUMN):
        columns = growth.fetched_columns[: max(growth.columns_tried - turn, 1)]
        for place in range(columns.size):
            swap_in_column(draw_key, turn, order)
            columns[place] = order[turn]
            turn += 1
        fetch_keys(table.keys, growth.rows[start:stop], columns, growth.fetched_keys)
        for place in range(columns.size):
            column, keys = columns[place], growth.fetched_keys[place]
            is_categorical = table.is_categorical[column]
            if n_buckets and not is_categorical:
                continue  # `search_by_buckets` takes it, below
            for i in range(entries.size):
                entries[i] = np.int64(keys[i]) << shift | start + i
            if sort_entries(entries, shift, room.spare, growth.bins):
                node_lists = list_of(table, column, entries)
                found = search_list(
                    node_lists, entries, column, is_categorical, totals, scoring, room, members
                )
                if best.column[0] == column:
                    n_members = found
        if n_buckets:
            amounts = scoring.summed.amounts[start:stop]
            node_keys = NodeKeys(columns, growth.fetched_keys, amounts, int(np.int64(start)))
            search_by_buckets(
                table, node_keys, n_buckets, totals, scoring, growth.buckets, room, growth.entries,
                growth.bins,
            )  # fmt: skip
    for back in range(turn - 1, -1, -1):  # undo the shuffle
        swap_in_column(draw_key, back, order)
    return n_members if np.isnan(best.cut[0]) else 0


@inlined
def _partition(
    table: KeyedTable,
    growth: Growth,
    rows: Ints,
    amounts: Amounts,
    members: IntTable,
    room: SubtreeRoom,
) -> None:
    """Partition a node's rows and amounts stably by the split in `room.best`, left child first."""
    best, branch_of_code, column = room.best, room.subsets.branch, room.best.column[0]
    for member in members:
        branch_of_code[member[1]] = member[2]
    last_left = 0 if members.size else _last_key_up_to(table, column, best.cut[0])
    left_missing_key = -1  # the one key above `last_left` that may go left
    if best.missing_branch[0] == LEFT:
        left_missing_key = missing_key(table, column)
    keys = growth.fetched_keys[_fetched_place(table, growth, rows, column)]
    # The right child waits in memory that is free now. Its rows take the place of keys once read.
    right_rows, right_values, right_weights = keys, growth.entries, room.spare
    on_left = on_right = 0
    for i in range(rows.size):
        key, row, value, weight = keys[i], rows[i], amounts[i, VALUE], amounts[i, WEIGHT]
        if members.size:
            branch = branch_of_code[at(key)]
        else:
            branch = (key > last_left) & (key != left_missing_key)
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
    """Return the row of `fetched_keys` with this column, and fetch it again if it was replaced."""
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
    """Return the greatest key of a numeric column whose value is at most `cut`."""
    first, key = table.value_starts[column], 0
    size = table.value_starts[column + 1] - first
    while size > 1:
        half = size >> 1
        key += half * (table.values[at(first + key + half)] <= cut)
        size -= half
    return key
