"""The passes over a block's records: count them, pull some out, and move them to children.

A node's records are one run of the block, in no particular order.

coding.py describes records, their fields and words, and a column's place. A *bucket* is a run of
one column's codes, and has a *slot*, a row of counts, in its node's table. A *cell* is one row's
value in one column.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import (
    Amounts,
    Bytes,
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
    FIELDS_PER_WORD,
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

LABEL_BITS = 16  # the low bits of a `Pulled` tag
ROWS_AT_ONCE = 256  # records that stay in the first-level cache while several columns are read
_FIELDS_PER_CACHE_LINE, _FIELDS_AHEAD = 32, 2048


class Runs(NamedTuple):
    """Where each node's records start and stop."""

    starts: Offsets
    stops: Offsets


class SlotMaps(NamedTuple):
    """Maps a code to its slot in a node's table: min(code >> shift, last) + offset.

    Each array is (nodes, places).
    """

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
    n_fields: int,
    runs: Runs,
    slots: SlotMaps,
    table_starts: Offsets,
    cleared: Offsets,
    width: int,
    room: IntTable,
    tables: NodeCounts,
) -> None:
    """Add each run's records to its node's table, which starts at slot `table_starts[node]`.

    `fields` and `words` are both the flattened records, of `n_fields` each. `tables` is flat too,
    with `width` counts in a slot. First, `cleared[node]` slots of a table are set to zero, which
    also brings them to cache.

    A few records at a time, one vectorised loop turns all their fields into `targets`, which are
    indexes in the table, and a second adds there. `room` has four rows, each as long as those
    records' fields.
    """
    n_places = slots.shift.shape[1]
    shift, last, offset, targets = room[0], room[1], room[2], room[3]
    for node in range(runs.starts.size):
        # The node's map is repeated for each record of a block, to line up with the fields.
        fields_in_node = (runs.stops[node] - runs.starts[node]) * n_fields
        for record in range(0, min(targets.size, fields_in_node), n_fields):
            for place in range(n_places):
                field = at(record + FIRST_CODE_FIELD + place)
                shift[field], last[field] = slots.shift[node, place], slots.last[node, place]
                offset[field] = slots.offset[node, place] * width
        table, stop = tables[table_starts[node] * width :], runs.stops[node] * n_fields
        for word in range(cleared[node] * width):
            table[word] = 0
        for start in range(runs.starts[node] * n_fields, stop, targets.size):
            block = fields[start : min(start + targets.size, stop)]
            for line in range(start, start + targets.size, _FIELDS_PER_CACHE_LINE):
                prefetch(fields, line + _FIELDS_AHEAD)
            for i in range(block.size):  # in 4-byte arithmetic, which numba would widen
                bucket = np.int32(np.uint32(block[i]) >> (np.uint32(shift[i]) & np.uint32(31)))
                targets[i] = min(bucket, last[i]) * np.int32(width) + offset[i]
            _add_block(
                scoring,
                block,
                words[start // FIELDS_PER_WORD :],
                n_fields,
                targets,
                n_places,
                table,
            )


@inlined
def _add_labels(
    scoring: Scoring,
    block: RecordFields,
    words: Offsets,
    n_fields: int,
    targets: Ints,
    n_places: int,
    table: NodeCounts,
) -> None:
    """Count each record of `block` at the `targets` of its codes, under its label."""
    for record in range(0, block.size, n_fields):
        counts = table[block[at(record + LABEL_FIELD)] :]
        own = targets[record + FIRST_CODE_FIELD : record + FIRST_CODE_FIELD + n_places]
        for place in range(own.size):
            counts[at(np.uint32(own[place]))] += 1


@inlined
def _add_amounts(
    scoring: Scoring,
    block: RecordFields,
    words: Offsets,
    n_fields: int,
    targets: Ints,
    n_places: int,
    table: NodeCounts,
) -> None:
    """Add each record's amounts to the sums at the `targets` of its codes."""
    layout, spare = scoring.summed.layout, scoring.summed.spare
    n_words = n_fields // FIELDS_PER_WORD
    # The words of all the rows are written first, since a vector load of fresh words stalls.
    rows = int(np.int64(np.uint32(block.size) // np.uint32(n_fields)))  # 32 bits divide faster
    for row in range(rows):
        last = at((row + 1) * n_words - 1)  # a record ends in its value, and then any weight
        value, weight = words[last - at(layout.weight)], words[last] if layout.weight else 1
        if layout.classes:
            first = row * n_fields + FIRST_CODE_FIELD
            add_class_weight(value, weight, targets[first : first + n_places], table)
        else:
            write_number(layout, value, weight, spare, row * layout.width)
    if not layout.classes:
        add_words(spare, layout.width, rows, targets[FIRST_CODE_FIELD:], n_fields, n_places, table)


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
    """Make each table at `rests` the `old` one at `wholes`, less the `new` one at `parts`.

    So one child's table comes from its parent's and its sibling's. All the arrays are flat.
    """
    for i in range(sizes.size):
        whole, part, rest = old[wholes[i] :], new[parts[i] :], new[rests[i] :]
        for word in range(sizes[i]):
            rest[word] = whole[word] - part[word]


@kernel
def pull_cells(
    records: Records,
    words: RecordWords,
    runs: Runs,
    slots: SlotMaps,
    wanted: Wanted,
    cells: Cells,
    bucket_of_slot: Ints,
    out: Pulled,
) -> int:
    """Copy the cells of the `wanted` buckets to `out`, and return how many there are.

    `words` is the same memory as `records`. `bucket_of_slot` is room for one table's slots, and is
    -1 between nodes.
    """
    count = 0
    for node in range(runs.starts.size):
        first, stop = wanted.node_starts[node], wanted.node_starts[node + 1]
        for bucket in range(first, stop):
            bucket_of_slot[wanted.slot[bucket]] = bucket
        for start in range(runs.starts[node], runs.stops[node], ROWS_AT_ONCE):
            place, end = -1, min(start + ROWS_AT_ONCE, runs.stops[node])
            for bucket in range(first, stop):
                if wanted.place[bucket] == place:
                    continue  # one pass over a column serves all of its buckets
                place = wanted.place[bucket]
                shift, last = slots.shift[node, place], slots.last[node, place]
                offset, field = slots.offset[node, place], at(FIRST_CODE_FIELD + place)
                for record in range(start, end):
                    prefetch(records, (record + ROWS_AT_ONCE) * records.shape[1] + np.int64(field))
                    slot = _slot_of(records[at(record), field], shift, last, offset)
                    own_bucket = bucket_of_slot[at(slot)]
                    if own_bucket >= 0:
                        label = records[at(record), LABEL_FIELD]
                        out.tags[at(count)] = own_bucket << LABEL_BITS | label
                        out.values[at(count)] = row_id(records, record)
                        _copy_amounts(words, record, out.amounts, count)
                        count += 1
        for bucket in range(first, stop):
            bucket_of_slot[wanted.slot[bucket]] = -1
    # Replace each row id by its value. In a loop of their own, many cache misses overlap.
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
    """Write each run's cells of a column that records have no code for, as list entries.

    An entry's key is the category. Below that is its label, or else its row in `amounts`, which
    this fills too.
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
    """The nodes' tests, in terms of the records' codes."""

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
    branch_of_code: Bytes,
    strays: IntTable,
    middles: Offsets,
) -> None:
    """Partition each run in place, so that the right child's records start at its middle.

    As in BlockQuicksort, a batch from each end is tested with no jumps, and those of its records
    that are on the wrong side, the strays, are then swapped in pairs. `words` is the same memory as
    `records`, and `strays` is room for a batch of each side.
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
            new_side = side if taken == waiting else 1 - side
            size = min(ROWS_AT_ONCE, high - low)
            record, step = (low, 1) if new_side == LEFT else (high - 1, -1)
            low, high = (low + size, high) if new_side == LEFT else (low, high - size)
            n_new, new = 0, strays[new_side]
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
                    if code == cut_code:  # only the value itself can tell
                        value = cell_at(cells, column, row_id(records, record))
                        branch = branch_of_number(value, cut, RIGHT)
                new[at(n_new)] = record
                n_new += branch ^ new_side
                record += step
            pairs = min(waiting - taken, n_new)
            for i in range(pairs):
                _swap(words, strays[side, at(taken + i)], new[i])
            taken += pairs
            if taken == waiting:
                side, taken, waiting = new_side, pairs, n_new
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
