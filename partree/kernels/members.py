"""Weighted rows in nodes, for learners that hold whole columns: sorting them, and moving them down.

A weight is a whole multiple of a power of two, the grain, so that sums are exact in any order.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Entries, Floats, FloatTable, Ints, IntTable, Offsets, at
from partree.kernels.jit import helper, inlined, kernel, view
from partree.kernels.routing import Tests, branch_of
from partree.kernels.scoring import NO_BRANCH

DIGIT_BITS = 10
_FEW = 40  # entries, for which insertion is the quicker sort


class Members(NamedTuple):
    """Rows, grouped by node. One row may be in several."""

    starts: Offsets  # (nodes + 1,)
    rows: Ints
    labels: Ints
    weights: Floats


class Columns(NamedTuple):
    """This rank's. A key is a value's place among its column's, where missing comes last."""

    places: Ints  # by column of the schema: its place here, or -1
    keys: IntTable  # (columns here, all rows)
    values: Floats  # by key, for one column after another. A category's is its code
    value_starts: Offsets
    has_codes: Ints


class Listed(NamedTuple):
    """One node's attribute list, and the room to make it in."""

    keys: Ints
    labels: Ints
    weights: Floats
    cells: Floats  # all zero between lists
    words: Entries
    spare: Entries
    digits: Offsets


class Findings(NamedTuple):
    """Each column's best test, as (columns of the schema, nodes). All start as zeros."""

    merit: FloatTable
    cut: FloatTable
    extra: FloatTable


@view
def values_at(columns: Columns, place: int) -> Floats:
    return columns.values[columns.value_starts[place] : columns.value_starts[place + 1]]


@helper
def list_node(
    columns: Columns, place: int, members: Members, node: int, classes: int, out: Listed
) -> int:
    """List the node's known values in order, and return the number of entries.

    Where a count table is no larger than the node, each of its cells is one entry.
    """
    keys, missing = columns.keys[place], values_at(columns, place).size - 1
    start, stop = members.starts[node], members.starts[node + 1]
    rows, labels = members.rows[start:stop], members.labels[start:stop]
    own = Members(members.starts, rows, labels, members.weights[start:stop])
    if (missing + 1) * classes <= min(4 * rows.size + 64, out.cells.size):
        return _list_cells(keys, missing, own, classes, out)
    return _list_members(keys, missing, own, out)


@inlined
def _list_cells(keys: Ints, missing: int, own: Members, classes: int, out: Listed) -> int:
    size, cells = 0, (missing + 1) * classes
    # Rows take turns at four tables, or each would wait for the last that had the same value.
    stride = cells * (16 * cells < min(own.rows.size, out.cells.size))
    for i in range(own.rows.size):
        cell = keys[at(own.rows[i])] * classes + own.labels[i]
        out.cells[at(cell + (i & 3) * stride)] += own.weights[i]
    for cell in range(4 * stride - 1, stride - 1, -1):
        out.cells[at(cell - stride)] += out.cells[at(cell)]
        out.cells[at(cell)] = 0
    for key in range(missing + 1):
        for label in range(classes):
            weight = out.cells[at(key * classes + label)]
            out.keys[at(size)], out.labels[at(size)], out.weights[at(size)] = key, label, weight
            size += (key < missing) & (weight > 0)
            out.cells[at(key * classes + label)] = 0
    return size


@inlined
def _list_members(keys: Ints, missing: int, own: Members, out: Listed) -> int:
    size = 0
    for i in range(own.rows.size):
        key = np.int64(keys[at(own.rows[i])])
        out.words[at(size)] = key << 32 | i
        size += (key < missing) & (own.weights[i] > 0)
    words = out.spare if _sort_by_key(out, size, missing) else out.words
    for i in range(size):
        member = at(words[i] & 0xFFFFFFFF)
        out.keys[i], out.labels[i] = words[i] >> 32, own.labels[member]
        out.weights[i] = own.weights[member]
    return size


@inlined
def _sort_by_key(room: Listed, size: int, n_keys: int) -> bool:
    """Whether the result is in the spare."""
    source, target = room.words[:size], room.spare[:size]
    if size <= _FEW:
        for i in range(1, size):
            word, hole = source[i], i
            while hole and source[hole - 1] > word:
                source[hole] = source[hole - 1]
                hole -= 1
            source[hole] = word
        return False
    bits, done, is_in_spare = DIGIT_BITS if size > 512 else 6, 0, False
    counts, mask = room.digits[: 1 << bits], (1 << bits) - 1
    while n_keys >> done:
        for digit in range(counts.size):
            counts[digit] = 0
        for word in source:
            counts[at(word >> 32 + done & mask)] += 1
        end = 0
        for digit in range(counts.size):
            counts[digit], end = end, end + counts[digit]
        for word in source:
            digit = word >> 32 + done & mask
            target[at(counts[at(digit)])] = word
            counts[at(digit)] += 1
        source, target, done, is_in_spare = target, source, done + bits, not is_in_spare
    return is_in_spare


@kernel
def find_branches(
    columns: Columns, tests: Tests, tested: Ints, places: Offsets, members: Members, out: Ints
) -> None:
    """Put each node's members to the test at its place, if this rank has the `tested` column."""
    for node in range(places.size):
        test = places[node]
        place = columns.places[tested[test]] if tested[test] >= 0 else -1
        if place >= 0:
            keys, values = columns.keys[place], values_at(columns, place)
            for i in range(members.starts[node], members.starts[node + 1]):
                out[at(i)] = branch_of(tests, test, values[at(keys[at(members.rows[at(i)])])])


@kernel
def weigh_branches(
    members: Members, branches: Ints, first_child: Offsets, shares: Floats, sizes: Offsets
) -> None:
    """Each child's share of the weight that has a branch, and how many members it gets."""
    for node in range(first_child.size - 1):
        first, stop, known, unknown = first_child[node], first_child[node + 1], 0.0, 0
        for i in range(members.starts[node], members.starts[node + 1] if first < stop else 0):
            if branches[at(i)] == NO_BRANCH:
                unknown += 1
            else:
                shares[at(first + branches[at(i)])] += members.weights[at(i)]
                sizes[at(first + branches[at(i)])] += 1
                known += members.weights[at(i)]
        for child in range(first, stop):
            if shares[child]:
                shares[child] /= known
                sizes[child] += unknown


@kernel
def move_members(
    members: Members,
    branches: Ints,
    first_child: Offsets,
    shares: Floats,
    grain: float,
    out: Members,
    counts: FloatTable,
) -> None:
    """A member with no branch takes every one, by its share. `out.starts` end up as the ends."""
    for node in range(first_child.size - 1):
        first, stop = first_child[node], first_child[node + 1]
        for i in range(members.starts[node], members.starts[node + 1] if first < stop else 0):
            weight, branch = members.weights[at(i)], branches[at(i)]
            if branch != NO_BRANCH:
                _add(members, i, weight, first + branch, out, counts)
                continue
            for child in range(first, stop):
                if shares[child]:
                    part = np.rint(weight * shares[child] / grain) * grain
                    _add(members, i, part, child, out, counts)


@inlined
def _add(
    members: Members, i: int, weight: float, child: int, out: Members, counts: FloatTable
) -> None:
    place, label = at(out.starts[at(child)]), members.labels[at(i)]
    out.starts[at(child)] += 1
    out.rows[place], out.labels[place], out.weights[place] = members.rows[at(i)], label, weight
    counts[at(child), at(label)] += weight
