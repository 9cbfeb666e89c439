"""ID3's count tables: counted where the rows are, and added up and scored by the coordinator.

An open node's table has a row, called a *slot*, for each code of each column. A slot has a *cell*
for each class. Slots are flagged in *blocks* of 16, so that a small node skips most of its table.

A table travels *packed* into int32 words, in the shorter of two forms:

    DENSE, then every cell's count
    n, then n pairs of (cell, count)

Pairs are in the order of their cells, which tells nothing of the rows' order.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from partree.kernels.arrays import Bytes, Counts, Ints, Offsets, at
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.scoring import NO_COLUMN, Scoring, for_column, rows_in, term, weighed_term

DENSE = -1
_BLOCK_BITS = 4
_ROWS_AHEAD = 12  # how early a row is prefetched: a node's rows lie far apart in memory

# (rows, columns): the slot of each row's value. Two bytes serve most tables, and halve the memory
# that a level reads.
RowSlots = Annotated[NDArray[Any], types.uint16[:, ::1], types.int32[:, ::1]]


class CountTable(NamedTuple):
    """Room for one node's table. It is all zero between nodes."""

    counts: Counts  # (slots, classes)
    touched: Bytes  # by block: 1 if it may have a count, and else 0
    first_slots: Ints  # (columns + 1,)


class RowsByNode(NamedTuple):
    """This rank's rows, and which of them each open node has."""

    labels: Ints  # by row
    order: Ints  # the rows of open nodes, grouped by node
    starts: Offsets  # (open nodes + 1,), in `order`


class Choices(NamedTuple):
    """Each open node's test: a column, and one branch for each of some of its codes."""

    column: Ints  # by node. NO_COLUMN if it does not split
    n_codes: Ints  # by node
    codes: Ints  # by branch, for one node after another


def empty_table(first_slots: Ints, classes: int) -> CountTable:
    slots = int(first_slots[-1])
    touched = np.zeros((slots >> _BLOCK_BITS) + 1, np.uint8)
    return CountTable(np.zeros((slots, classes), np.int32), touched, first_slots)


@kernel
def count_and_pack(row_slots: RowSlots, rows: RowsByNode, table: CountTable, out: Ints) -> int:
    """Count each open node's table, pack it into `out`, and return the number of words.

    `out` must have two words to spare.
    """
    counts, touched = table.counts, table.touched
    slots, classes = counts.shape
    end = 0
    for node in range(rows.starts.size - 1):
        _count_node(row_slots, rows, node, table)
        filled = 0
        for block in range(touched.size):
            for slot in _touched_slots(table, block):
                for label in range(classes):
                    filled += counts[at(slot), label] != 0
        is_dense = 2 * filled >= slots * classes
        out[end] = DENSE if is_dense else filled
        end += 1
        for block in range(touched.size):
            touched[block] |= is_dense
            for slot in _touched_slots(table, block):
                for label in range(classes):
                    count = counts[at(slot), label]
                    counts[at(slot), label] = 0
                    # Both words are written in any case, so no jump depends on the count.
                    out[at(end)] = count if is_dense else slot * classes + label
                    out[at(end + 1)] = count
                    end += 1 if is_dense else 2 * (count != 0)
            touched[block] = 0
    return end


@kernel
def choose_columns(
    words: Ints,
    cursors: Offsets,
    totals: Counts,
    table: CountTable,
    scoring: Scoring,
    by_ratio: bool,
    choices: Choices,
    child_counts: Counts,
) -> int:
    """Add up the senders' tables, choose each node's column, and return the number of branches.

    `cursors` has where each sender's tables start in `words`, and is used up. `totals` has the
    nodes' class counts. `choices` and `child_counts` get a branch for each code that the node has
    in its column.
    """
    n_children = 0
    for node in range(totals.shape[0]):
        for sender in range(cursors.size):
            cursors[sender] = _add_packed_table(words, cursors[sender], table)
        column = _best_column(table, totals[node], scoring, by_ratio)
        choices.column[node], choices.n_codes[node] = column, 0
        first = stop = 0
        if column != NO_COLUMN:
            first, stop = table.first_slots[column], table.first_slots[column + 1]
        # One pass copies out that column's slots, and clears the table for the next node.
        for block in range(table.touched.size):
            for slot in _touched_slots(table, block):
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
    row_slots: RowSlots,
    rows: RowsByNode,
    choices: Choices,
    first_slots: Ints,
    child_of: Ints,
    order: Ints,
    starts: Offsets,
) -> None:
    """Group the rows by child, with a counting sort of each node. A row with no branch is dropped.

    The result goes to `order` and `starts`, as in `RowsByNode`, and `starts` must come in as zeros.
    `child_of` is room for each slot's child, and holds -1 between nodes.
    """
    first = 0
    for node in range(choices.column.size):
        column, stop = choices.column[node], first + choices.n_codes[node]
        if stop == first:
            continue
        for child in range(first, stop):
            child_of[first_slots[column] + choices.codes[child]] = child
        own_rows = rows.order[rows.starts[node] : rows.starts[node + 1]]
        for row in own_rows:
            child = child_of[at(row_slots[at(row), column])]
            starts[child + 1] += child >= 0
        start = starts[first]
        # Turn each child's size into its start. The next pass advances that to its end.
        for child in range(first, stop):
            starts[child + 1], start = start, start + starts[child + 1]
        for row in own_rows:
            child = child_of[at(row_slots[at(row), column])]
            if child >= 0:
                order[at(starts[child + 1])] = row
                starts[child + 1] += 1
        for child in range(first, stop):
            child_of[first_slots[column] + choices.codes[child]] = -1
        first = stop


@inlined
def _count_node(row_slots: RowSlots, rows: RowsByNode, node: int, table: CountTable) -> None:
    """Add the node's rows into `table`. For a large node it is cheaper to flag every block."""
    first, stop = rows.starts[node], rows.starts[node + 1]
    columns = row_slots.shape[1]
    is_small = (stop - first) * columns < table.counts.size
    if not is_small:
        for block in range(table.touched.size):
            table.touched[block] = 1
    for place in range(first, stop):
        coming = row_slots[at(rows.order[at(min(place + _ROWS_AHEAD, rows.starts[-1] - 1))])]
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
    """Fetch an array's first item into the first-level cache. prefetching.py fills the second."""
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    to_read_and_keep = map(cgutils.int32_t, (0, 3, 1))
    builder.call(function, [builder.bitcast(start, cgutils.voidptr_t), *to_read_and_keep])


_prefetch = intrinsic(lambda _, array: (types.void(array), _emit_prefetch))


@inlined
def _add_packed_table(words: Ints, start: int, table: CountTable) -> int:
    """Add the table that begins at `words[start]` into `table`, and return where it ends."""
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
def _best_column(table: CountTable, total: Ints, scoring: Scoring, by_ratio: bool) -> int:
    """The column of best gain, or gain ratio, over its cost. The earlier column wins a tie.

    A column needs two branches or more, each with `min_leaf` rows. If none has, this is NO_COLUMN.
    Unlike C4.5's, the choice has no rule of average gain, and a gain of zero can win. One rank sees
    every column, so there is no election. Gains are in fixed point, and multiplied by the node's
    weight.
    """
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
            slots = _touched_slots(table, block)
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
    """From class counts: the rows, n log n of their total weight, and its sum over the classes."""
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
def _touched_slots(table: CountTable, block: int) -> range:
    """The slots of a block, or none if it is not flagged."""
    start = block << _BLOCK_BITS
    return range(start, min(start + (table.touched[block] << _BLOCK_BITS), table.counts.shape[0]))
