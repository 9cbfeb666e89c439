"""ID3's count tables: counted where the rows are, and added up and scored by the coordinator.

A node's table has a slot for each (column, code), and a cell for each (slot, class). It travels as
DENSE and all its cells, or as a length and that many (cell, count) pairs, whichever is shorter.
Pairs are in the order of their cells, which tells nothing of the rows' order.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from partree.kernels.arrays import Bits, Counts, Ints, Offsets, at
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.scoring import NO_COLUMN, Scoring, for_column, rows_in, term, weighed_term

DENSE = -1
_BLOCK_BITS = 4  # a flag for every 16 slots lets a small node skip most of its table
_AHEAD = 12  # rows to prefetch: a node's rows lie far apart

# (rows, columns). Two bytes serve most tables, and halve the memory that a level reads.
Slots = Annotated[NDArray[Any], types.uint16[:, ::1], types.int32[:, ::1]]


class Table(NamedTuple):
    """Room for one node's table. It is all zero between nodes."""

    counts: Counts  # (slots, classes)
    touched: Bits  # by block of slots
    first_slots: Ints  # (columns + 1,)


class Rows(NamedTuple):
    labels: Ints
    order: Ints  # the rows of open nodes, grouped by node
    starts: Offsets


class Choices(NamedTuple):
    """Each open node's column, and the codes of its branches that go on."""

    column: Ints
    n_codes: Ints
    codes: Ints


def empty_table(first_slots: Ints, classes: int) -> Table:
    slots = int(first_slots[-1])
    touched = np.zeros((slots >> _BLOCK_BITS) + 1, np.uint8)
    return Table(np.zeros((slots, classes), np.int32), touched, first_slots)


@kernel
def count_and_pack(row_slots: Slots, rows: Rows, table: Table, out: Ints) -> int:
    """Write every open node's table to `out`, and return the number of words."""
    counts, touched = table.counts, table.touched
    slots, classes = counts.shape
    end = 0
    for node in range(rows.starts.size - 1):
        _count(row_slots, rows, node, table)
        filled = 0
        for block in range(touched.size):
            for slot in _slots_of(table, block):
                for label in range(classes):
                    filled += counts[at(slot), label] != 0
        is_dense = 2 * filled >= slots * classes
        out[end] = DENSE if is_dense else filled
        end += 1
        for block in range(touched.size):
            touched[block] |= is_dense
            for slot in _slots_of(table, block):
                for label in range(classes):
                    count = counts[at(slot), label]
                    counts[at(slot), label] = 0
                    # Written in any case, and kept if wanted: `out` has two spare words.
                    out[at(end)], out[at(end + 1)] = (
                        count if is_dense else slot * classes + label,
                        count,
                    )
                    end += 1 if is_dense else 2 * (count != 0)
            touched[block] = 0
    return end


@kernel
def choose_columns(
    words: Ints,
    cursors: Offsets,
    totals: Counts,
    table: Table,
    scoring: Scoring,
    by_ratio: bool,
    choices: Choices,
    child_counts: Counts,
) -> int:
    """Fill `choices` with every branch, and return their number. `cursors` are the senders'."""
    n_children = 0
    for node in range(totals.shape[0]):
        for sender in range(cursors.size):
            cursors[sender] = _add_table(words, cursors[sender], table)
        column = _best_column(table, totals[node], scoring, by_ratio)
        choices.column[node], choices.n_codes[node] = column, 0
        first = table.first_slots[column]
        stop = table.first_slots[column + 1] if column != NO_COLUMN else 0
        for block in range(table.touched.size):
            for slot in _slots_of(table, block):
                counts = table.counts[at(slot)]
                if first <= slot < stop and rows_in(counts):
                    for label in range(counts.size):
                        child_counts[n_children, label] = counts[label]
                    choices.codes[n_children] = slot - first
                    choices.n_codes[node] += 1
                    n_children += 1
                for label in range(counts.size):
                    counts[label] = 0
            table.touched[block] = 0
    return n_children


@kernel
def follow_choices(
    row_slots: Slots,
    rows: Rows,
    choices: Choices,
    first_slots: Ints,
    child_of: Ints,
    order: Ints,
    starts: Offsets,
) -> None:
    """Group the rows by open child, into `order` and the zeros of `starts`.

    `child_of` is room for each slot's child, and holds -1 between nodes.
    """
    first = 0
    for node in range(choices.column.size):
        column, stop = choices.column[node], first + choices.n_codes[node]
        if stop == first:
            continue
        for child in range(first, stop):
            child_of[first_slots[column] + choices.codes[child]] = child
        members = rows.order[rows.starts[node] : rows.starts[node + 1]]
        for row in members:
            child = child_of[at(row_slots[at(row), column])]
            starts[child + 1] += child >= 0
        start = starts[first]
        for child in range(first, stop):  # each child's end now runs up from its start
            starts[child + 1], start = start, start + starts[child + 1]
        for row in members:
            child = child_of[at(row_slots[at(row), column])]
            if child >= 0:
                order[at(starts[child + 1])] = row
                starts[child + 1] += 1
        for child in range(first, stop):
            child_of[first_slots[column] + choices.codes[child]] = -1
        first = stop


@inlined
def _count(row_slots: Slots, rows: Rows, node: int, table: Table) -> None:
    first, stop, columns = rows.starts[node], rows.starts[node + 1], row_slots.shape[1]
    is_small = (stop - first) * columns < table.counts.size
    if not is_small:
        for block in range(table.touched.size):
            table.touched[block] = 1
    for place in range(first, stop):
        coming = row_slots[at(rows.order[at(min(place + _AHEAD, rows.starts[-1] - 1))])]
        _prefetch(coming)
        _prefetch(coming[columns - 1 :])
        row = at(rows.order[at(place)])
        label, own = at(rows.labels[row]), row_slots[row]
        for column in range(columns):
            table.counts[at(own[at(column)]), label] += 1
        if is_small:
            for column in range(columns):
                table.touched[at(own[at(column)] >> _BLOCK_BITS)] = 1


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    to_read_and_keep = map(cgutils.int32_t, (0, 3, 1))
    builder.call(function, [builder.bitcast(start, cgutils.voidptr_t), *to_read_and_keep])


_prefetch = intrinsic(lambda _, array: (types.void(array), _emit_prefetch))


@inlined
def _add_table(words: Ints, start: int, table: Table) -> int:
    slots, classes = table.counts.shape
    if words[start] == DENSE:
        for slot in range(slots):
            table.touched[slot >> _BLOCK_BITS] = 1
            for label in range(classes):
                table.counts[slot, label] += words[start + 1 + slot * classes + label]
        return int(start + 1 + slots * classes)
    end = start + 1 + 2 * words[start]
    for place in range(start + 1, end, 2):
        slot = int(np.uint32(words[place]) // np.uint32(classes))
        label = words[place] - slot * classes
        table.counts[slot, label] += words[place + 1]
        table.touched[slot >> _BLOCK_BITS] = 1
    return int(end)


@helper
def _best_column(table: Table, total: Ints, scoring: Scoring, by_ratio: bool) -> int:
    """Gains are in fixed point, times the node's rows. The earlier column wins a tie."""
    _, node_term, class_terms = _terms(scoring, total)
    entropy = node_term - class_terms
    # More than rounding can move a gain by. Scores that it could have parted are tied.
    rounding = 16.0 * rows_in(total) + abs(node_term) * 2.0**-48
    best, to_beat = NO_COLUMN, -np.inf
    for column in range(table.first_slots.size - 1):
        first, stop = table.first_slots[column], table.first_slots[column + 1]
        cell_terms = branch_terms = branches = 0
        allowed = True
        for block in range(first >> _BLOCK_BITS, (stop >> _BLOCK_BITS) + 1):
            slots = _slots_of(table, block)
            for slot in range(max(slots.start, first), min(slots.stop, stop)):
                rows, branch_term, class_terms = _terms(scoring, table.counts[at(slot)])
                cell_terms += class_terms
                branch_terms += branch_term
                branches += rows > 0
                allowed &= (rows == 0) | (rows >= scoring.min_leaf)
        gain = float(entropy + cell_terms - branch_terms)
        divisor = float(node_term - branch_terms) if by_ratio else 1.0
        divisor *= for_column(scoring, column).cost
        if allowed and branches > 1 and (gain - rounding) / divisor > to_beat:
            best, to_beat = column, (gain + rounding) / divisor
    return best


@inlined
def _terms(scoring: Scoring, counts: Ints) -> tuple[int, int, int]:
    """The rows, the term of them all, and the sum of the classes' terms."""
    rows, class_terms, weight = rows_in(counts), 0, 0.0
    if not scoring.weights.size:
        for label in range(counts.size):
            class_terms += term(scoring, counts[label])
        return rows, term(scoring, rows), class_terms
    for label in range(counts.size):
        weight += scoring.weights[label] * counts[label]
        class_terms += int(weighed_term(scoring, scoring.weights[label] * counts[label]))
    return rows, int(weighed_term(scoring, weight)), class_terms


@inlined
def _slots_of(table: Table, block: int) -> range:
    """Empty if the block is untouched."""
    start = block << _BLOCK_BITS
    return range(start, min(start + (table.touched[block] << _BLOCK_BITS), table.counts.shape[0]))
