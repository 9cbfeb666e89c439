"""A categorical attribute's count tables: packed by every rank, and added up by a node's owner.

A node with many rows is *dense*: it travels as its table, categories x classes. One with fewer rows
than the tables of all ranks have cells is *sparse*: it travels as a length, then for each row the
number of its cell in the table. Where nodes have sums (criteria.py), a sparse row travels as its
category and its amounts.

__init__.py defines entry, key, members and room.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Entries, Flags, Ints, IntTable, NodeCounts, Offsets, at
from partree.kernels.criteria import add_entry, rows_in
from partree.kernels.cuts import record_cut
from partree.kernels.entries import NodeLists, Packing, entries_of, key_of, label_of, row_of
from partree.kernels.jit import by_criterion, helper, inlined, kernel_by_criterion
from partree.kernels.many_categories import may_compete
from partree.kernels.scoring import (
    LEFT,
    NO_BRANCH,
    Candidates,
    Scoring,
    for_column,
    score_to_beat,
)
from partree.kernels.subset_room import SubsetRoom, sort_codes
from partree.kernels.subsets import best_subset
from partree.kernels.sums.words import add_amounts

_SCANNED_PER_SORTED = 16  # categories that can be scanned in the time that one takes to sort


class Inbox(NamedTuple):
    """The packed tables that an owner has received, for a run of open nodes."""

    words: NodeCounts
    cursors: Offsets  # where each sender's next node starts
    first_node: int
    is_dense: Flags  # for each node of the run


@kernel_by_criterion
def pack_tables(
    lists: NodeLists,
    scoring: Scoring,
    is_dense: Flags,
    width: int,
    ends: Offsets,
    out: NodeCounts,
) -> None:
    """Add these entries to `out`, which starts as zeros. Node i's part ends at `ends[i]`.

    `width` is the number of classes, or of words in a node's sums. A list that is read from disk in
    stretches takes one call for each.
    """
    packing = lists.packing
    for node in range(is_dense.size):
        entries = entries_of(lists, node)
        part = out[ends[node - 1] if node else 0 : ends[node]]
        if is_dense[node]:
            for entry in entries:
                add_entry(scoring, entry, packing, part[key_of(entry, packing) * width :])
        else:
            part[0] += _pack_rows(scoring, entries, packing, width, part[1 + part[0] :])


@inlined
def _pack_cells(
    scoring: Scoring, entries: Entries, packing: Packing, width: int, out: NodeCounts
) -> int:
    """Write each entry's cell number, and return the number of words written."""
    for i in range(entries.size):
        out[i] = key_of(entries[i], packing) * width + label_of(entries[i], packing)
    return entries.size


@inlined
def _pack_amounts(
    scoring: Scoring, entries: Entries, packing: Packing, width: int, out: NodeCounts
) -> int:
    """Write each entry's category and amounts, and return the number of words written."""
    size = 0
    for entry in entries:
        out[size] = key_of(entry, packing)
        for amount in scoring.summed.amounts[row_of(entry, packing)]:
            size += 1
            out[size] = amount
        size += 1
    return size


@inlined
def _unpack_cell(
    scoring: Scoring, words: NodeCounts, cursor: int, table: Counts
) -> tuple[int, int]:
    """Add the row at `cursor` to `table`. Return its category, and where the next row starts."""
    cell, classes = words[at(cursor)], table.shape[1]
    code = int(np.int64(np.uint32(cell) // np.uint32(classes)))  # 32 bits divide faster
    table[code, cell - code * classes] += 1
    return code, cursor + 1


@inlined
def _unpack_amounts(
    scoring: Scoring, words: NodeCounts, cursor: int, table: Counts
) -> tuple[int, int]:
    """Do what `_unpack_cell` does, for a row that has amounts."""
    layout, code = scoring.summed.layout, int(words[cursor])
    weight = words[cursor + 2] if layout.weight else 1
    add_amounts(layout, words[cursor + 1], weight, scoring.summed.spare, table[code])
    return code, cursor + 2 + layout.weight


_pack_rows = by_criterion(_pack_cells, _pack_amounts)
_unpack_row = by_criterion(_unpack_cell, _unpack_amounts)


@kernel_by_criterion
def search_tables(
    inbox: Inbox,
    column: int,
    totals: Counts,
    scoring: Scoring,
    room: SubsetRoom,
    best: Candidates,
    members: IntTable,
) -> int:
    """Add up each node's tables from all senders, and improve `best` with its best subset.

    Each subset that becomes a node's best adds rows of (node, code, branch) to `members`. Returns
    the number of those rows.
    """
    n_members = 0
    for i in range(inbox.is_dense.size):
        node = inbox.first_node + i
        is_dense = inbox.is_dense[i]
        n_codes = _sum_dense(inbox, room) if is_dense else _sum_sparse(inbox, scoring, room)
        n_members += try_subsets(
            room, n_codes, node, column, totals[node], scoring, best, members[n_members:]
        )
        for code in room.codes[:n_codes]:
            for label in range(totals.shape[1]):
                room.count_table[code, label] = 0
    return n_members


@inlined
def list_codes(counts: Counts, codes: Ints) -> int:
    """List in `codes` the slots of one column's count table that have rows, and count them."""
    n_codes = 0
    for code in range(counts.shape[0]):
        codes[n_codes] = code
        n_codes += rows_in(counts[code]) > 0
    return n_codes


@helper
def try_subsets(
    room: SubsetRoom,
    n_codes: int,
    node: int,
    column: int,
    total: NodeCounts,
    scoring: Scoring,
    best: Candidates,
    members: IntTable,
) -> int:
    """Make the best subset of the table in `room` the node's best split, if it beats that.

    Returns the number of rows (node, code, branch) written to `members`: `n_codes`, or 0 if it
    lost.
    """
    if n_codes < 2:
        return 0
    score = best_subset(room, n_codes, total, for_column(scoring, column))
    if score <= score_to_beat(best, node, column) or not may_compete(scoring, room, n_codes, total):
        return 0
    record_cut(best, node, column, score, np.nan, NO_BRANCH)
    left = best.left_counts[node]
    for label in range(left.size):
        left[label] = 0
    for i in range(n_codes):
        code = room.codes[i]
        members[i, 0], members[i, 1], members[i, 2] = node, code, room.branch[code]
        if room.branch[code] == LEFT:
            for label in range(left.size):
                left[label] += room.count_table[code, label]
    return n_codes


@inlined
def _sum_dense(inbox: Inbox, room: SubsetRoom) -> int:
    """Add the senders' next tables into `room`. List the codes that have rows, and count them."""
    categories, classes = room.count_table.shape
    n_codes = 0
    for code in range(categories):
        for sender in range(inbox.cursors.size):
            for label in range(classes):
                room.count_table[code, label] += inbox.words[inbox.cursors[sender] + label]
            inbox.cursors[sender] += classes
        if rows_in(room.count_table[code]):
            room.codes[n_codes] = code
            n_codes += 1
    return n_codes


@inlined
def _sum_sparse(inbox: Inbox, scoring: Scoring, room: SubsetRoom) -> int:
    """Add the senders' next rows into `room`. List their codes in order, and count them."""
    n_codes = 0
    for sender in range(inbox.cursors.size):
        cursor = inbox.cursors[sender] + 1
        inbox.cursors[sender] = stop = cursor + inbox.words[cursor - 1]
        while cursor < stop:
            code, cursor = _unpack_row(scoring, inbox.words, cursor, room.count_table)
            # `order` gives a listed code's place in `codes`. A stale place fails the check below,
            # so `order` needs no clearing.
            place = room.order[code]
            if not (0 <= place < n_codes and room.codes[place] == code):
                room.order[code], room.codes[n_codes] = n_codes, code
                room.sort_keys[0, n_codes] = code
                n_codes += 1
    categories = room.count_table.shape[0]
    if n_codes * _SCANNED_PER_SORTED < categories:
        sort_codes(room.codes[:n_codes], room)
        return n_codes
    code = place = 0
    while place < n_codes:
        room.codes[at(place)] = code
        place += rows_in(room.count_table[at(code)]) > 0
        code += 1
    return n_codes
