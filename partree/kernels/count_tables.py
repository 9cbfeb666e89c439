"""A categorical attribute's count tables: packed by every rank, summed by a node's coordinator.

A node with many rows travels as its table, categories x classes. One with fewer rows than the
tables of all ranks have cells travels as a length, then one cell number for each of its rows.
Where nodes have sums, such a row travels as its category and its amounts.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Entries, Flags, IntTable, NodeCounts, Offsets, at
from partree.kernels.criteria import add_entry, rows_in
from partree.kernels.cuts import record_cut
from partree.kernels.entries import NodeLists, Packing, key_of, label_of, row_of, section_of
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
    """The packed tables that a coordinator has received, for a run of open nodes."""

    words: NodeCounts
    cursors: Offsets  # where each sender's next node starts
    first_node: int
    is_dense: Flags  # for each node of the run


@kernel_by_criterion
def pack_tables(
    lists: NodeLists,
    scoring: Scoring,
    is_dense: Flags,
    classes: int,
    ends: Offsets,
    out: NodeCounts,
) -> None:
    """Add a stretch to `out`, which starts as zeros. Node i's part ends at `ends[i]`."""
    packing = lists.packing
    for node in range(is_dense.size):
        section = section_of(lists, node)
        part = out[ends[node - 1] if node else 0 : ends[node]]
        if is_dense[node]:
            for entry in section:
                add_entry(scoring, entry, packing, part[key_of(entry, packing) * classes :])
        else:
            part[0] += _pack_rows(scoring, section, packing, classes, part[1 + part[0] :])


@inlined
def _pack_cells(
    scoring: Scoring, section: Entries, packing: Packing, classes: int, out: NodeCounts
) -> int:
    for i in range(section.size):
        out[i] = key_of(section[i], packing) * classes + label_of(section[i], packing)
    return section.size


@inlined
def _pack_amounts(
    scoring: Scoring, section: Entries, packing: Packing, classes: int, out: NodeCounts
) -> int:
    size = 0
    for entry in section:
        out[size] = key_of(entry, packing)
        for amount in scoring.summed.amounts[row_of(entry, packing)]:
            size += 1
            out[size] = amount
        size += 1
    return size


@inlined
def _unpack_cell(
    scoring: Scoring, words: NodeCounts, at_word: int, table: Counts
) -> tuple[int, int]:
    cell, classes = words[at(at_word)], table.shape[1]
    code = int(np.int64(np.uint32(cell) // np.uint32(classes)))  # 32 bits divide faster
    table[code, cell - code * classes] += 1
    return code, at_word + 1


@inlined
def _unpack_amounts(
    scoring: Scoring, words: NodeCounts, at_word: int, table: Counts
) -> tuple[int, int]:
    layout, code = scoring.summed.layout, int(words[at_word])
    weight = words[at_word + 2] if layout.weight else 1
    add_amounts(layout, words[at_word + 1], weight, scoring.summed.spare, table[code])
    return code, at_word + 2 + layout.weight


# The first gives the words that it wrote. The second adds a row to its category's counts, and gives
# that category and where the next row starts.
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
    """Improve `best`. Each subset that does adds rows (node, code, branch) to `members`.

    Returns the number of those rows.
    """
    n_members = 0
    for place in range(inbox.is_dense.size):
        node = inbox.first_node + place
        is_dense = inbox.is_dense[place]
        n_codes = _sum_dense(inbox, room) if is_dense else _sum_sparse(inbox, scoring, room)
        n_members += try_subsets(
            room, n_codes, node, column, totals[node], scoring, best, members[n_members:]
        )
        for code in room.codes[:n_codes]:
            for label in range(totals.shape[1]):
                room.count_table[code, label] = 0
    return n_members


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
    n_codes = 0
    for sender in range(inbox.cursors.size):
        at_word = inbox.cursors[sender] + 1
        inbox.cursors[sender] = stop = at_word + inbox.words[at_word - 1]
        while at_word < stop:
            code, at_word = _unpack_row(scoring, inbox.words, at_word, room.count_table)
            # `order` holds stale places, which `codes` confirms or not: nothing needs clearing.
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
