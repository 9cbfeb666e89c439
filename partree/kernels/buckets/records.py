"""The passes over a block's records: count them, pull some out, and move them to children.

A node's records are one run of the block, in no particular order.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import (
    Amounts,
    Bits,
    Floats,
    Ints,
    IntTable,
    NodeCounts,
    Offsets,
    RecordFields,
    Records,
    RecordWords,
    at,
)
from partree.kernels.buckets.cells import Cells, cell_at
from partree.kernels.buckets.coding import (
    FIELDS_A_WORD,
    FIRST_CODE_FIELD,
    LABEL_FIELD,
    MISSING_CODE,
    row_id,
)
from partree.kernels.jit import by_criterion, inlined, kernel, kernel_by_criterion
from partree.kernels.prefetching import prefetch
from partree.kernels.routing import Tests, branch_of_number
from partree.kernels.scoring import LEFT, RIGHT, Scoring
from partree.kernels.sums.tables import add_class_weight, add_words
from partree.kernels.sums.words import write_number

LABEL_BITS = 16  # of a tag
ROWS_AT_ONCE = 256  # that stay in the first-level cache while several columns are read
_FIELDS_A_LINE, _FIELDS_AHEAD = 32, 2048


class Runs(NamedTuple):
    """Each node's records."""

    starts: Offsets
    stops: Offsets


class Slots(NamedTuple):
    """(nodes, places). In a node's table, a code's slot is min(code >> shift, last) + offset."""

    shift: IntTable
    last: IntTable
    offset: IntTable


class Wanted(NamedTuple):
    """The buckets whose rows are to be pulled out, in order of node and place."""

    node_starts: Offsets  # (nodes + 1,)
    place: Ints
    column: Ints
    slot: Ints  # in its node's table


class Pulled(NamedTuple):
    """Cells that were pulled out of buckets, in order of node."""

    tags: Offsets  # the bucket's number, above the row's label
    values: Floats
    amounts: Amounts  # of the rows. With plain classes it has no columns


def room_for_cells(size: int, n_amounts: int) -> Pulled:
    return Pulled(np.empty(size, np.int64), np.empty(size), np.empty((size, n_amounts), np.int64))


@kernel_by_criterion
def count_records(
    fields: RecordFields,
    words: Offsets,
    scoring: Scoring,
    width: int,
    runs: Runs,
    slots: Slots,
    table_starts: Offsets,
    cleared: Offsets,
    classes: int,
    room: IntTable,
    tables: NodeCounts,
) -> None:
    """Add each run's rows to its table. The tables come flattened, and so do the records, twice.

    A few records at a time, one vectorised loop turns all their fields into places in the table,
    and a second adds there. `room` has four rows, each as long as those records' fields.

    First, as many of a table's slots as `cleared` says are set to zero, which brings them to cache.
    """
    places, shift, last, offset, found = slots.shift.shape[1], room[0], room[1], room[2], room[3]
    for node in range(runs.starts.size):
        for record in range(
            0, min(found.size, (runs.stops[node] - runs.starts[node]) * width), width
        ):
            for place in range(places):
                field = at(record + FIRST_CODE_FIELD + place)
                shift[field], last[field] = slots.shift[node, place], slots.last[node, place]
                offset[field] = slots.offset[node, place] * classes
        table, stop = tables[table_starts[node] * classes :], runs.stops[node] * width
        for cell in range(cleared[node] * classes):
            table[cell] = 0
        for start in range(runs.starts[node] * width, stop, found.size):
            block = fields[start : min(start + found.size, stop)]
            for line in range(start, start + found.size, _FIELDS_A_LINE):
                prefetch(fields, line + _FIELDS_AHEAD)
            for i in range(block.size):  # in 4-byte arithmetic, which numba would widen
                bucket = np.int32(np.uint32(block[i]) >> (np.uint32(shift[i]) & np.uint32(31)))
                found[i] = min(bucket, last[i]) * np.int32(classes) + offset[i]
            _add_block(scoring, block, words[start // FIELDS_A_WORD :], width, found, places, table)


@inlined
def _add_labels(
    scoring: Scoring,
    block: RecordFields,
    words: Offsets,
    width: int,
    found: Ints,
    places: int,
    table: NodeCounts,
) -> None:
    for record in range(0, block.size, width):
        counts = table[block[at(record + LABEL_FIELD)] :]
        own = found[record + FIRST_CODE_FIELD : record + FIRST_CODE_FIELD + places]
        for place in range(own.size):
            counts[at(np.uint32(own[place]))] += 1


@inlined
def _add_amounts(
    scoring: Scoring,
    block: RecordFields,
    words: Offsets,
    width: int,
    found: Ints,
    places: int,
    table: NodeCounts,
) -> None:
    layout, spare, step = scoring.summed.layout, scoring.summed.spare, width // FIELDS_A_WORD
    # The words of all the rows are written first, since a vector load of fresh words stalls.
    rows = int(np.int64(np.uint32(block.size) // np.uint32(width)))  # 32 bits divide faster
    for row in range(rows):
        last = at((row + 1) * step - 1)
        value, weight = words[last - at(layout.weight)], words[last] if layout.weight else 1
        if layout.classes:
            first = row * width + FIRST_CODE_FIELD
            add_class_weight(value, weight, found[first : first + places], table)
        else:
            write_number(layout, value, weight, spare, row * layout.width)
    if not layout.classes:
        add_words(spare, layout.width, rows, found[FIRST_CODE_FIELD:], width, places, table)


_add_block = by_criterion(_add_labels, _add_amounts)


@kernel_by_criterion
def subtract_tables(
    old: NodeCounts,
    wholes: Offsets,
    new: NodeCounts,
    parts: Offsets,
    rests: Offsets,
    sizes: Offsets,
) -> None:
    """Each table at `rests` becomes the old one at `wholes`, less the new one at `parts`."""
    for i in range(sizes.size):
        whole, part, rest = old[wholes[i] :], new[parts[i] :], new[rests[i] :]
        for cell in range(sizes[i]):
            rest[cell] = whole[cell] - part[cell]


@kernel
def pull_cells(
    records: Records,
    words: RecordWords,
    runs: Runs,
    slots: Slots,
    wanted: Wanted,
    cells: Cells,
    bucket_at: Ints,
    out: Pulled,
) -> int:
    """Returns how many. `bucket_at` is room for one table's slots, and is -1 between nodes."""
    count = 0
    for node in range(runs.starts.size):
        first, stop = wanted.node_starts[node], wanted.node_starts[node + 1]
        for bucket in range(first, stop):
            bucket_at[wanted.slot[bucket]] = bucket
        for start in range(runs.starts[node], runs.stops[node], ROWS_AT_ONCE):
            place, end = -1, min(start + ROWS_AT_ONCE, runs.stops[node])
            for bucket in range(first, stop):
                if wanted.place[bucket] == place:
                    continue
                place = wanted.place[bucket]
                shift, last = slots.shift[node, place], slots.last[node, place]
                offset, field = slots.offset[node, place], at(FIRST_CODE_FIELD + place)
                for record in range(start, end):
                    prefetch(records, (record + ROWS_AT_ONCE) * records.shape[1] + np.int64(field))
                    found = bucket_at[at(_slot_of(records[at(record), field], shift, last, offset))]
                    if found >= 0:
                        out.tags[at(count)] = found << LABEL_BITS | records[at(record), LABEL_FIELD]
                        out.values[at(count)] = row_id(records, record)
                        _copy_amounts(words, record, out.amounts, count)
                        count += 1
        for bucket in range(first, stop):
            bucket_at[wanted.slot[bucket]] = -1
    # In a loop of their own, many of these cache misses are under way at once.
    for i in range(count):
        column = wanted.column[at(out.tags[i] >> LABEL_BITS)]
        out.values[i] = cell_at(cells, column, int(out.values[i]))
    return count


@kernel
def list_categories(
    records: Records,
    words: RecordWords,
    runs: Runs,
    cells: Cells,
    column: int,
    key_shift: int,
    entries: Offsets,
    amounts: Amounts,
) -> None:
    """Each run's cells of a column that has no codes, as list entries.

    An entry has its label, or else, as its row id, its place among the `amounts`.
    """
    count = 0
    for node in range(runs.starts.size):
        for record in range(runs.starts[node], runs.stops[node]):
            code = int(cell_at(cells, column, row_id(records, record)))
            tag = count if amounts.shape[1] else int(records[at(record), LABEL_FIELD])
            entries[at(count)] = code << key_shift | tag
            _copy_amounts(words, record, amounts, count)
            count += 1


@inlined
def _copy_amounts(words: RecordWords, record: int, amounts: Amounts, row: int) -> None:
    first = words.shape[1] - amounts.shape[1]
    for amount in range(amounts.shape[1]):
        amounts[at(row), amount] = words[at(record), at(first + amount)]


class Moves(NamedTuple):
    """The nodes' tests."""

    column: Ints  # negative where the records need not move
    place: Ints  # negative for a column that has no codes
    cut_code: Ints
    tests: Tests


@kernel
def move_records(
    records: Records,
    words: RecordWords,
    runs: Runs,
    moves: Moves,
    cells: Cells,
    branch_of_code: Bits,
    strays: IntTable,
    middles: Offsets,
) -> None:
    """Partition each run in place, so that the right child's records start at its middle.

    As in BlockQuicksort, a batch from each end is tested with no jumps, and those of its records
    that are on the wrong side, the strays, are then swapped in pairs. `words` is `records` again.
    """
    subsets = moves.tests.subsets
    for node in range(runs.starts.size):
        column, place, cut = moves.column[node], moves.place[node], moves.tests.cut[node]
        if column < 0:
            continue
        for member in range(subsets.starts[node], subsets.starts[node + 1]):
            branch_of_code[subsets.codes[member]] = subsets.branches[member]
        # Adding one makes the missing code wrap round to the lowest.
        wrap = int(moves.tests.missing_branch[node] == LEFT)
        cut_code = moves.cut_code[node] + wrap
        field = at(FIRST_CODE_FIELD + place)
        low, high = runs.starts[node], runs.stops[node]  # what lies between is not yet tested
        side = taken = waiting = 0  # strays[side, taken:waiting] have no partners yet
        while low < high:
            end = side if taken == waiting else 1 - side
            size = min(ROWS_AT_ONCE, high - low)
            record, step = (low, 1) if end == LEFT else (high - 1, -1)
            low, high = (low + size, high) if end == LEFT else (low, high - size)
            found, new = 0, strays[end]
            for _ in range(size):
                ahead = (record + step * ROWS_AT_ONCE) * records.shape[1]
                prefetch(records, ahead + np.int64(field))
                if place < 0:
                    branch = branch_of_code[int(cell_at(cells, column, row_id(records, record)))]
                elif np.isnan(cut):
                    branch = branch_of_code[records[at(record), field]]
                else:
                    code = records[at(record), field] + wrap & MISSING_CODE
                    branch = code > cut_code
                    if code == cut_code:
                        value = cell_at(cells, column, row_id(records, record))
                        branch = branch_of_number(value, cut, RIGHT)
                new[at(found)] = record
                found += branch ^ end
                record += step
            pairs = min(waiting - taken, found)
            for i in range(pairs):
                _swap(words, strays[side, at(taken + i)], new[i])
            taken += pairs
            if taken == waiting:
                side, taken, waiting = end, pairs, found
        for i in range(waiting - 1, taken - 1, -1):  # the last strays cross the middle
            _swap(words, strays[side, i], low - 1 if side == LEFT else low)
            low += -1 if side == LEFT else 1
        middles[node] = low


@inlined
def _slot_of(code: int, shift: int, last: int, offset: int) -> int:
    return min(code >> (shift & 63), last) + offset


@inlined
def _swap(words: RecordWords, one: int, other: int) -> None:
    for i in range(words.shape[1]):
        words[at(one), i], words[at(other), i] = words[at(other), i], words[at(one), i]
