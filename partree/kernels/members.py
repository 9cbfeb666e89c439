"""Sort a node's rows by one column, and move them down to its children, for C4.5 and CART.

A *member* is a row in a node, with a weight. Every weight starts at 1. C4.5 sends a row whose value
is missing down every branch, so one row may be a member of several nodes, with a fraction in each.
Each weight is a whole multiple of a power of two, the *weight unit*, so that sums are exact in any
order.

A rank holds some of the schema's columns, each with all rows. A *key* is a value's position among
its column's distinct values, in ascending order and with missing last.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Entries, Floats, FloatTable, Ints, IntTable, Offsets, at
from partree.kernels.jit import helper, inlined, kernel, view
from partree.kernels.routing import Tests, branch_of
from partree.kernels.scoring import NO_BRANCH

DIGIT_BITS = 10
_MOST_FOR_INSERTION = 40  # up to so many entries, insertion is the quicker sort


class Members(NamedTuple):
    """The members of some nodes, grouped by node. Every rank has the same."""

    starts: Offsets  # (nodes + 1,)
    rows: Ints  # row ids
    labels: Ints
    weights: Floats


class Columns(NamedTuple):
    """The columns that this rank holds. A column's *place* is its position among these."""

    places: Ints  # by column of the schema: its place, or -1 if another rank holds it
    keys: IntTable  # (places, all rows)
    values: Floats  # each key's value, for one column after another. A category's is its code
    value_starts: Offsets  # (places + 1,)
    has_codes: Ints  # by place: 1 if the column has categories or bins


class Listed(NamedTuple):
    """One node's attribute list, as `list_node` writes it, and the working memory for that."""

    keys: Ints  # by entry, as `labels` and `weights` are
    labels: Ints
    weights: Floats
    may_merge: bool  # whether members with the same key and label may become one entry
    cells: Floats  # for a table of weights by key and label. All zero between lists
    packed: Entries  # for the sort: key << 32 | the member's position in its node
    spare: Entries
    digit_counts: Offsets


class Findings(NamedTuple):
    """Each column's best test in each node, as (columns of the schema, nodes).

    A rank fills in its own columns and leaves the others zero, so a sum over the ranks has all.
    """

    merit: FloatTable  # higher is better. Each search says what it measures
    cut: FloatTable  # NaN for a column with codes
    extra: FloatTable  # C4.5's split information, or 1 for a CART surrogate that is reversed


@view
def values_at(columns: Columns, place: int) -> Floats:
    """The value of each key of the column at `place`. The last stands for missing."""
    return columns.values[columns.value_starts[place] : columns.value_starts[place + 1]]


@helper
def list_node(
    columns: Columns, place: int, members: Members, node: int, classes: int, out: Listed
) -> int:
    """List the node's members in order of key, and return the number of entries.

    Members with a missing value or no weight are left out. If `out.may_merge`, and a table by key
    and label is small beside the node, the members are added into that table in place of a sort.
    """
    keys, missing = columns.keys[place], values_at(columns, place).size - 1
    start, stop = members.starts[node], members.starts[node + 1]
    rows, labels = members.rows[start:stop], members.labels[start:stop]
    own = Members(members.starts, rows, labels, members.weights[start:stop])
    if out.may_merge and (missing + 1) * classes <= min(4 * rows.size + 64, out.cells.size):
        return _list_by_counting(keys, missing, own, classes, out)
    return _list_by_sorting(keys, missing, own, out)


@inlined
def _list_by_counting(keys: Ints, missing: int, own: Members, classes: int, out: Listed) -> int:
    """Write one entry for each key and label that has weight, and return their number."""
    size, cells = 0, (missing + 1) * classes
    # In a large node the members take turns at four copies of the table. With one copy, each
    # addition would wait for the last to the same cell.
    stride = cells if 16 * cells < min(own.rows.size, out.cells.size) else 0
    for i in range(own.rows.size):
        cell = keys[at(own.rows[i])] * classes + own.labels[i]
        out.cells[at(cell + (i & 3) * stride)] += own.weights[i]
    for cell in range(4 * stride - 1, stride - 1, -1):  # add the copies into the first
        out.cells[at(cell - stride)] += out.cells[at(cell)]
        out.cells[at(cell)] = 0
    for key in range(missing + 1):
        for label in range(classes):
            weight = out.cells[at(key * classes + label)]
            out.keys[at(size)], out.labels[at(size)], out.weights[at(size)] = key, label, weight
            size += (key < missing) & (weight > 0)  # keeps the entry, with no jump
            out.cells[at(key * classes + label)] = 0
    return size


@inlined
def _list_by_sorting(keys: Ints, missing: int, own: Members, out: Listed) -> int:
    """Write a sorted entry for each of a node's members that has a value and a positive weight.

    Return their number. `missing` is the key of a missing value. Equal keys keep their order.
    """
    size = 0
    for i in range(own.rows.size):
        key = np.int64(keys[at(own.rows[i])])
        out.packed[at(size)] = key << 32 | i
        size += (key < missing) & (own.weights[i] > 0)
    in_order = out.spare if _sort_by_key(out, size, missing) else out.packed
    for i in range(size):
        member = at(in_order[i] & 0xFFFFFFFF)
        out.keys[i], out.labels[i] = in_order[i] >> 32, own.labels[member]
        out.weights[i] = own.weights[member]
    return size


@inlined
def _sort_by_key(room: Listed, size: int, n_keys: int) -> bool:
    """Sort `room.packed[:size]` stably, and return whether the result is in `room.spare`."""
    source, target = room.packed[:size], room.spare[:size]
    if size <= _MOST_FOR_INSERTION:
        for i in range(1, size):
            entry, hole = source[i], i
            while hole and source[hole - 1] > entry:
                source[hole] = source[hole - 1]
                hole -= 1
            source[hole] = entry
        return False
    # A radix sort, from the lowest digit up. A short list cannot repay clearing many counts.
    bits = DIGIT_BITS if size > 512 else 6
    done, is_in_spare = 0, False
    counts, mask = room.digit_counts[: 1 << bits], (1 << bits) - 1
    while n_keys >> done:
        for digit in range(counts.size):
            counts[digit] = 0
        for entry in source:
            counts[at((entry >> (32 + done)) & mask)] += 1
        end = 0
        for digit in range(counts.size):
            counts[digit], end = end, end + counts[digit]
        for entry in source:
            digit = (entry >> (32 + done)) & mask
            target[at(counts[at(digit)])] = entry
            counts[at(digit)] += 1
        source, target = target, source
        is_in_spare = not is_in_spare
        done += bits
    return is_in_spare


@kernel
def find_branches(
    columns: Columns,
    tests: Tests,
    tested_columns: Ints,
    test_of_node: Offsets,
    members: Members,
    out: Ints,
) -> None:
    """Write each member's branch to `out`, in the nodes whose tested column this rank holds.

    `tested_columns` has the column of each of the `tests`, or -1 for a leaf.
    """
    for node in range(test_of_node.size):
        test = test_of_node[node]
        place = columns.places[tested_columns[test]] if tested_columns[test] >= 0 else -1
        if place >= 0:
            keys, values = columns.keys[place], values_at(columns, place)
            for i in range(members.starts[node], members.starts[node + 1]):
                out[at(i)] = branch_of(tests, test, values[at(keys[at(members.rows[at(i)])])])


@kernel
def weigh_branches(
    members: Members, branches: Ints, first_child: Offsets, shares: Floats, sizes: Offsets
) -> None:
    """Fill in `shares` and `sizes`, which are by child and come in as zeros.

    A child's share is its part of the weight of its parent's members that have a branch. Its size
    is the number of members that `move_members` will give it.
    """
    for node in range(first_child.size - 1):
        first, stop = first_child[node], first_child[node + 1]
        if first == stop:
            continue
        known_weight, n_unknown = 0.0, 0
        for i in range(members.starts[node], members.starts[node + 1]):
            if branches[at(i)] == NO_BRANCH:
                n_unknown += 1
            else:
                shares[at(first + branches[at(i)])] += members.weights[at(i)]
                sizes[at(first + branches[at(i)])] += 1
                known_weight += members.weights[at(i)]
        for child in range(first, stop):
            if shares[child]:
                shares[child] /= known_weight
                sizes[child] += n_unknown


@kernel
def move_members(
    members: Members,
    branches: Ints,
    first_child: Offsets,
    shares: Floats,
    weight_unit: float,
    out: Members,
    counts: FloatTable,
) -> None:
    """Copy each member to its child in `out`, and add its weight to the child's class `counts`.

    A member with no branch goes to every child that has a share, with that share of its weight.
    `out.starts` serve as cursors, so each ends up at its child's end.
    """
    for node in range(first_child.size - 1):
        first, stop = first_child[node], first_child[node + 1]
        if first == stop:
            continue
        for i in range(members.starts[node], members.starts[node + 1]):
            weight, branch = members.weights[at(i)], branches[at(i)]
            if branch != NO_BRANCH:
                _add_to_child(members, i, weight, first + branch, out, counts)
                continue
            for child in range(first, stop):
                if shares[child]:
                    part = np.rint(weight * shares[child] / weight_unit) * weight_unit
                    _add_to_child(members, i, part, child, out, counts)


@inlined
def _add_to_child(
    members: Members, i: int, weight: float, child: int, out: Members, counts: FloatTable
) -> None:
    end, label = at(out.starts[at(child)]), members.labels[at(i)]
    out.starts[at(child)] += 1
    out.rows[end], out.labels[end], out.weights[end] = members.rows[at(i)], label, weight
    counts[at(child), at(label)] += weight
