"""Grow whole subtrees from one rank's rows, depth first, so that small nodes stay in cache.

All lists hold the same rows, so a node is the same range of each. The larger child stays in place,
the smaller goes after it, and is grown first. That keeps the stack under 32 deep.

A column has a sorted list (entries.py), unless it has so few values that it is *counted* in a table
(counted.py). __init__.py defines members, place, room and slot.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import (
    Bits,
    Counts,
    Entries,
    EntryTable,
    Flags,
    Floats,
    Ints,
    IntTable,
    NodeCounts,
    Offsets,
    at,
)
from partree.kernels.count_tables import try_subsets
from partree.kernels.counted import Counted, add_to_table, search_table
from partree.kernels.criteria import add_entries, add_entry, clear_entry, is_mixed, rows_in
from partree.kernels.cuts import scan_node
from partree.kernels.entries import NodeLists, Packing, key_of, row_of
from partree.kernels.jit import helper, inlined, kernel, kernel_by_criterion, view
from partree.kernels.probe import partition
from partree.kernels.routing import branch_of_number
from partree.kernels.scoring import LEFT, NO_COLUMN, RIGHT, Candidates, Scoring
from partree.kernels.sections import Surroundings, count_present
from partree.kernels.stopping import may_split, most_gain
from partree.kernels.subset_room import SubsetRoom

STACK_DEPTH = 33
# The counters in `Stack.tally`: items on the stack, the next root to start, nodes and members
# written, and rows that have reached a leaf. TALLIES is their number.
PENDING, NEXT_ROOT, NODES, MEMBERS, ROWS_DONE, TALLIES = range(6)


class Lists(NamedTuple):
    """The attribute lists of the columns that are not counted. A categorical one is in code order.

    If any columns are counted, one more list comes last, with no keys. It gives each node's rows.
    """

    entries: EntryTable  # (lists, rows)
    columns: Ints
    is_categorical: Flags
    values: Floats  # by key, for one list after another
    value_starts: Offsets
    packing: Packing


class Roots(NamedTuple):
    """The roots of the subtrees, and the limits on their growth."""

    starts: Offsets  # (roots + 1,): each root's range of the lists
    levels_left: Ints
    least_rows: int  # the fewest that a node needs to split
    least_gain: float  # the least that a split needs, as `most_gain` gives it


class Nodes(NamedTuple):
    """The nodes that have been grown, with the roots first. Siblings are side by side."""

    column: Ints
    cut: Floats
    missing_branch: Ints
    first_child: Ints
    counts: Counts
    members: IntTable  # rows of (node, code, branch)


class Stack(NamedTuple):
    """The open nodes that wait to be searched: all that a later call needs to go on."""

    items: IntTable  # (node, start, stop, levels left, the list to try first)
    tables: Counts  # one count table for each item
    tally: Offsets


class SubtreeRoom(NamedTuple):
    """Working memory for searching and splitting one node."""

    probe: Bits  # all zero between nodes
    spare: Entries
    missing: Counts  # for one node
    subsets: SubsetRoom
    best: Candidates  # for one node


@kernel
def group_by_root(
    entries: Entries, packing: Packing, roots: Ints, cursors: Offsets, out: Entries
) -> None:
    """Copy each entry to the cursor of its row's root, so that each root's entries stay sorted."""
    for entry in entries:
        root = at(roots[at(row_of(entry, packing))])
        out[at(cursors[root])] = entry
        cursors[root] += 1


@kernel_by_criterion
def grow_subtrees(
    lists: Lists,
    counted: Counted,
    roots: Roots,
    scoring: Scoring,
    room: SubtreeRoom,
    stack: Stack,
    nodes: Nodes,
    budget: int,
) -> bool:
    """Grow the roots' subtrees into `nodes`, and return True once all are done.

    Returns False when `nodes` may run out of room, or after searching `budget` rows. The caller can
    then enlarge `nodes`, and call again with the same `stack`.
    """
    tally, n_slots = stack.tally, counted.values.size
    while tally[PENDING] or tally[NEXT_ROOT] < roots.levels_left.size:
        if budget < 0 or is_full(nodes, tally, room):
            return False
        if not tally[PENDING]:
            root = tally[NEXT_ROOT]
            start, stop = roots.starts[root], roots.starts[root + 1]
            _put(stack, 0, root, start, stop, roots.levels_left[root], 0)
            _count(lists, counted, scoring, start, stop, stack.tables[:n_slots])
            tally[NEXT_ROOT] += 1
            tally[PENDING] = 1
        top = tally[PENDING] - 1
        item = stack.items[top]
        node, start, stop, first_list = item[0], item[1], item[2], item[4]
        levels_left = item[3] - 1  # for its children
        table, next_table = stack.tables[top * n_slots :], stack.tables[(top + 1) * n_slots :]
        members, total = nodes.members[tally[MEMBERS] :], nodes.counts[node : node + 1]
        n_members = _search(
            lists, counted, start, stop, first_list, table, total, scoring, room, members
        )
        budget -= stop - start
        tally[PENDING] = top
        column, score = room.best.column[0], room.best.score[0]
        if column == NO_COLUMN or most_gain(scoring, score, column, total[0]) < roots.least_gain:
            tally[ROWS_DONE] += stop - start
            continue

        left = record_split(nodes, node, room.best, n_members, tally)
        smaller = int(rows_in(nodes.counts[left + 1]) < rows_in(nodes.counts[left]))
        small, large = left + smaller, left + 1 - smaller
        small_is_open = is_open(scoring, nodes.counts[small], levels_left, roots.least_rows)
        large_is_open = is_open(scoring, nodes.counts[large], levels_left, roots.least_rows)
        if not (small_is_open or large_is_open):
            tally[ROWS_DONE] += stop - start
            continue
        winner, middle = _split(lists, counted, start, stop, smaller, members[:n_members], room)
        if not small_is_open:
            tally[ROWS_DONE] += stop - middle
        if not large_is_open:
            tally[ROWS_DONE] += middle - start
        # Only the smaller child is counted. The larger one's table is the rest of the parent's.
        _count(lists, counted, scoring, middle, stop, next_table if large_is_open else table)
        if large_is_open:
            for slot in range(n_slots):
                for label in range(table.shape[1]):
                    table[slot, label] -= next_table[slot, label]
            _put(stack, tally[PENDING], large, start, middle, levels_left, winner)
            tally[PENDING] += 1
        if small_is_open:
            _put(stack, tally[PENDING], small, middle, stop, levels_left, winner)
            tally[PENDING] += 1
    return True


@helper
def _search(
    lists: Lists,
    counted: Counted,
    start: int,
    stop: int,
    first_list: int,
    table: Counts,
    totals: Counts,
    scoring: Scoring,
    room: SubtreeRoom,
    members: IntTable,
) -> int:
    """Leave the node's best split in `room.best`, and return how many `members` it has.

    The parent's winner, `first_list`, goes first: the better the score to beat, the more the scans
    skip.
    """
    best, subsets = room.best, room.subsets
    best.score[0], best.column[0] = -np.inf, NO_COLUMN
    n_members = search_table(counted, table, 0, totals[0], scoring, subsets, best, members)
    for turn in range(lists.columns.size):
        place = first_list + turn
        if place >= lists.columns.size:
            place -= lists.columns.size
        node_lists, column = _list_of(lists, place), lists.columns[place]
        entries, is_categorical = node_lists.entries[start:stop], lists.is_categorical[place]
        if key_of(entries[0], lists.packing) == key_of(entries[-1], lists.packing):
            continue
        found = search_list(
            node_lists, entries, column, is_categorical, totals, scoring, room, members
        )
        if best.column[0] == column:
            n_members = found
    return n_members


@inlined
def search_list(
    node_lists: NodeLists,
    entries: Entries,
    column: int,
    is_categorical: bool,
    totals: Counts,
    scoring: Scoring,
    room: SubtreeRoom,
    members: IntTable,
) -> int:
    """Improve `room.best` from one node's sorted entries.

    Returns how many `members` it wrote, which is 0 unless a subset became the best.
    """
    best, subsets, packing = room.best, room.subsets, node_lists.packing
    if is_categorical:
        n_codes = _fill_count_table(scoring, entries, packing, subsets)
        found = try_subsets(subsets, n_codes, 0, column, totals[0], scoring, best, members)
        for entry in entries:
            clear_entry(scoring, entry, packing, subsets.count_table[key_of(entry, packing)])
        return found
    absent = entries[count_present(node_lists, entries) :]
    missing = room.missing[: min(absent.size, 1)]
    if absent.size:
        for label in range(missing.shape[1]):
            missing[0, label] = 0
        add_entries(scoring, absent, packing, missing[0])
    # The node has no entries on other ranks.
    around = Surroundings(missing[:0], node_lists.values[:0], missing, is_last=True)
    scan_node(node_lists, entries, 0, column, totals, around, scoring, subsets.left, best)
    return 0


@helper
def _split(
    lists: Lists,
    counted: Counted,
    start: int,
    stop: int,
    smaller: int,
    members: IntTable,
    room: SubtreeRoom,
) -> tuple[int, int]:
    """Move the smaller child to the end of the node's run in every list.

    `smaller` is that child's branch. Its rows are marked in the probe, from the winning column.
    Returns the winning list, or 0 if a counted column won, and where the smaller child starts.
    """
    best, packing, branch_of_code = room.best, lists.packing, room.subsets.branch
    for member in members:
        branch_of_code[member[1]] = member[2]
    cut, missing_branch = best.cut[0], best.missing_branch[0]
    winner, middle = 0, stop
    for place in range(counted.columns.size):
        if counted.columns[place] == best.column[0]:
            values = counted.values[counted.first_slots[place] : counted.first_slots[place + 1]]
            if not members.size:
                for code in range(values.size):
                    branch_of_code[code] = branch_of_number(values[code], cut, missing_branch)
            for entry in lists.entries[-1, start:stop]:
                row = row_of(entry, packing)
                _mark(room.probe, row, branch_of_code[counted.codes[at(row), place]] == smaller)
    for place in range(lists.columns.size):
        if lists.columns[place] == best.column[0]:
            winner, entries = place, lists.entries[place, start:stop]
            if members.size:
                for entry in entries:
                    takes_it = branch_of_code[at(key_of(entry, packing))] == smaller
                    _mark(room.probe, row_of(entry, packing), takes_it)
                continue
            values = lists.values[lists.value_starts[place] :]
            for entry in entries:
                branch = branch_of_number(values[at(key_of(entry, packing))], cut, missing_branch)
                _mark(room.probe, row_of(entry, packing), branch == smaller)
    flip = False  # so the marked rows move
    for place in range(lists.entries.shape[0]):
        entries = lists.entries[place, start:stop]
        middle = stop - partition(entries, packing, room.probe, flip, entries, room.spare)
        moved = lists.entries[place, middle:stop]
        for i in range(moved.size):
            moved[i] = room.spare[i]
    for entry in lists.entries[-1, middle:stop]:
        room.probe[at(row_of(entry, packing) >> 3)] = 0
    return winner, middle


@inlined
def record_split(nodes: Nodes, node: int, best: Candidates, n_members: int, tally: Offsets) -> int:
    """Give `node` the split in `best`, append its two children, and return the left one."""
    left = int(tally[NODES])
    nodes.column[node], nodes.cut[node] = best.column[0], best.cut[0]
    nodes.missing_branch[node], nodes.first_child[node] = best.missing_branch[0], left
    for label in range(nodes.counts.shape[1]):
        nodes.counts[left + LEFT, label] = best.left_counts[0, label]
        nodes.counts[left + RIGHT, label] = nodes.counts[node, label] - best.left_counts[0, label]
    for member in range(tally[MEMBERS], tally[MEMBERS] + n_members):
        nodes.members[member, 0] = node
    tally[NODES] += 2
    tally[MEMBERS] += n_members
    return left


@inlined
def is_full(nodes: Nodes, tally: Offsets, room: SubtreeRoom) -> bool:
    """Say whether one more split might not fit in `nodes`."""
    members_left = nodes.members.shape[0] - tally[MEMBERS]
    return bool(tally[NODES] + 2 > nodes.column.size or members_left < room.subsets.codes.size)


@inlined
def is_open(scoring: Scoring, counts: NodeCounts, levels_left: int, least_rows: int) -> bool:
    return bool(may_split(rows_in(counts), is_mixed(scoring, counts), levels_left, least_rows))


@inlined
def _count(
    lists: Lists, counted: Counted, scoring: Scoring, start: int, stop: int, table: Counts
) -> None:
    """Fill `table` with the counted columns' counts, for the rows from `start` to `stop`."""
    for slot in range(counted.values.size):
        for label in range(table.shape[1]):
            table[slot, label] = 0
    if counted.columns.size:
        add_to_table(scoring, counted, lists.entries[-1, start:stop], lists.packing, table)


@inlined
def _fill_count_table(
    scoring: Scoring, entries: Entries, packing: Packing, room: SubsetRoom
) -> int:
    """Add a categorical list's entries to the table in `room`. List their codes, and count them."""
    n_codes, previous = 0, -1
    for entry in entries:
        code = key_of(entry, packing)
        n_codes += code != previous
        room.codes[n_codes - 1] = previous = code
        add_entry(scoring, entry, packing, room.count_table[at(code)])
    return n_codes


@inlined
def _mark(probe: Bits, row: int, bit: bool) -> None:
    probe[at(row >> 3)] |= bit << (row & 7)


@inlined
def _put(
    stack: Stack, depth: int, node: int, start: int, stop: int, levels_left: int, first_list: int
) -> None:
    item = stack.items[depth]
    item[0], item[1], item[2], item[3], item[4] = node, start, stop, levels_left, first_list


@view
def _list_of(lists: Lists, place: int) -> NodeLists:
    """Wrap one list for the kernels that scan a node. Its `starts` are only a stand-in."""
    values = lists.values[lists.value_starts[place] : lists.value_starts[place + 1]]
    return NodeLists(lists.entries[place], lists.value_starts, values, lists.packing)
