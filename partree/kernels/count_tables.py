"""A categorical attribute's count tables: packed by every rank, summed by a node's coordinator.

A node with many rows travels as its table, categories x classes. One with fewer rows than the
tables of all ranks have cells travels as a length, then one cell number for each of its rows.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Flags, Ints, IntTable, Offsets, at
from partree.kernels.cuts import record_cut
from partree.kernels.entries import NodeLists, key_of, label_of, section_of
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.scoring import (
    LEFT,
    NO_BRANCH,
    Candidates,
    Scoring,
    for_column,
    rows_in,
    score_to_beat,
)
from partree.kernels.subsets import SubsetRoom, best_subset, sort_codes

_SCANNED_PER_SORTED = 16  # categories that can be scanned in the time that one takes to sort


class Inbox(NamedTuple):
    """The packed tables that a coordinator has received, for a run of open nodes."""

    words: Ints
    cursors: Offsets  # where each sender's next node starts
    first_node: int
    is_dense: Flags  # for each node of the run


@kernel
def pack_tables(lists: NodeLists, is_dense: Flags, classes: int, ends: Offsets, out: Ints) -> None:
    """Add a stretch to `out`, which starts as zeros. Node i's part ends at `ends[i]`."""
    packing = lists.packing
    for node in range(is_dense.size):
        section = section_of(lists, node)
        part = out[ends[node - 1] if node else 0 : ends[node]]
        if is_dense[node]:
            for entry in section:
                part[at(key_of(entry, packing) * classes + label_of(entry, packing))] += 1
        else:
            cells = part[1 + part[0] :]
            part[0] += section.size
            for i in range(section.size):
                cells[i] = key_of(section[i], packing) * classes + label_of(section[i], packing)


@kernel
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
        n_codes = _sum_dense(inbox, room) if inbox.is_dense[place] else _sum_sparse(inbox, room)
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
    total: Ints,
    scoring: Scoring,
    best: Candidates,
    members: IntTable,
) -> int:
    if n_codes < 2:
        return 0
    score = best_subset(room, n_codes, total, for_column(scoring, column))
    if score <= score_to_beat(best, node, column):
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
        rows = 0
        for sender in range(inbox.cursors.size):
            for label in range(classes):
                count = inbox.words[inbox.cursors[sender] + label]
                room.count_table[code, label] += count
                rows += count
            inbox.cursors[sender] += classes
        if rows:
            room.codes[n_codes] = code
            n_codes += 1
    return n_codes


@inlined
def _sum_sparse(inbox: Inbox, room: SubsetRoom) -> int:
    classes = room.count_table.shape[1]
    n_codes = 0
    for sender in range(inbox.cursors.size):
        start = inbox.cursors[sender] + 1
        inbox.cursors[sender] = start + inbox.words[start - 1]
        for cell in inbox.words[start : inbox.cursors[sender]]:
            code = int(np.int64(np.uint32(cell) // np.uint32(classes)))  # 32 bits divide faster
            label = cell - code * classes
            # `order` holds stale places, which `codes` confirms or not: nothing needs clearing.
            place = room.order[code]
            if not (0 <= place < n_codes and room.codes[place] == code):
                room.order[code], room.codes[n_codes] = n_codes, code
                room.sort_keys[0, n_codes] = code
                n_codes += 1
            room.count_table[code, label] += 1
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
