"""Search a large node of a forest's tree by counts, and sort only the rows that could hold its cut.

1. Count the node's sums in equal ranges of keys, for each of its numeric columns.
2. Score a few cuts between those buckets. The best is a floor for the node's split.
3. Bound the cuts in each bucket. Sort and scan the rows of those that reach the floor.

A bucket's bound covers the cuts at both its ends. So a cut between two buckets that could win
leaves both live, and lies inside one of the runs of live buckets that are scanned.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Entries, Flags, Floats, Ints, Sums, SumTable, at
from partree.kernels.criteria import score_bound, score_split
from partree.kernels.cuts import scan_node
from partree.kernels.depth_first import Room
from partree.kernels.drawn_lists import KeyedTable, bit_length, list_of, missing_key, sort_entries
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import Scoring, for_column
from partree.kernels.sections import Surroundings
from partree.kernels.sums.tables import add_words
from partree.kernels.sums.words import ROWS, VALUE, WEIGHT, write_number

BLOCK_ROWS = 256  # whose amounts are fetched once, for all the columns
_SAMPLED_ROWS = 32
_FIRST_CUTS = 8


class Buckets(NamedTuple):
    """Room for one node's count tables. A table has a slot for each bucket, and one for missing."""

    columns: Ints  # the numeric ones that the node drew
    first_keys: Ints  # by table. A key outside the buckets counts in the nearest
    shifts: Ints
    tables: SumTable
    cells: Sums  # the same memory, flat
    is_live: Flags  # by slot of one table
    starts: Ints  # (BLOCK_ROWS,)
    block: Sums  # the words of a block's rows, or their labels and weights
    no_rows: Sums
    no_previous: Floats  # one infinity


@helper
def search_by_buckets(
    table: KeyedTable,
    rows: Ints,
    n_columns: int,
    size: int,
    totals: SumTable,
    scoring: Scoring,
    buckets: Buckets,
    room: Room,
    entries: Entries,
    bins: Ints,
) -> None:
    """Improve `room.best` from the first `n_columns` of `buckets.columns`, in `size` buckets."""
    _count(table, rows, n_columns, size, scoring, buckets)
    floor, first = room.best.score[0], 0
    for place in range(n_columns):
        sums = buckets.tables[place * (size + 2) : (place + 1) * (size + 2)]
        for edge in range(1, size + 1):  # so that slot e has the sums below edge e
            for word in range(sums.shape[1]):
                sums[edge, word] += sums[edge - 1, word]
        score = _good_score(for_column(scoring, buckets.columns[place]), sums, size, totals[0])
        if score > floor:
            floor, first = score, place
    for turn in range(n_columns):  # the likely winner goes first, and raises the floor
        place = (first + turn) % n_columns
        column, floor = buckets.columns[place], max(floor, room.best.score[0])
        sums = buckets.tables[place * (size + 2) : (place + 1) * (size + 2)]
        if _mark_live(for_column(scoring, column), sums, size, totals[0], floor, buckets):
            live = entries[: _collect(table, rows, place, size, buckets, entries)]
            sort_entries(live, table.packing.key_shift, room.spare, bins)
            _scan_runs(table, live, column, sums, totals, scoring, buckets, room)


@inlined
def _slot_of(key: int, first_key: int, shift: int, size: int, missing: int) -> int:
    """Buckets have the slots from 1 to `size`."""
    return size + 1 if key == missing else min(max(key - first_key, 0) >> shift, size - 1) + 1


@helper
def _count(
    table: KeyedTable, rows: Ints, n_columns: int, size: int, scoring: Scoring, buckets: Buckets
) -> None:
    layout, amounts, block = scoring.summed.layout, scoring.summed.amounts, buckets.block
    width, cells = layout.width, buckets.cells
    for place in range(n_columns):
        _choose_buckets(table, rows, place, size, buckets)
    for cell in range(n_columns * (size + 2) * width):
        cells[cell] = 0
    for start in range(0, rows.size, BLOCK_ROWS):
        own = rows[start : start + BLOCK_ROWS]
        for i in range(own.size):
            value, weight = amounts[at(own[i]), VALUE], amounts[at(own[i]), WEIGHT]
            if layout.classes:
                block[2 * i], block[2 * i + 1] = 1 + value, weight
            else:
                write_number(layout, value, weight, block, i * width)
        for place in range(n_columns):
            column, base, starts = buckets.columns[place], place * (size + 2), buckets.starts
            keys, missing = table.keys[column], missing_key(table, column)
            first_key, shift = buckets.first_keys[place], buckets.shifts[place]
            for i in range(own.size):
                starts[i] = keys[at(own[i])]
            for i in range(own.size):
                starts[i] = (base + _slot_of(starts[i], first_key, shift, size, missing)) * width
            if layout.classes:
                for i in range(own.size):
                    cells[at(starts[i] + ROWS)] += 1
                    cells[at(starts[i] + block[2 * i])] += block[2 * i + 1]
            else:
                add_words(block, width, own.size, starts, 1, 1, cells)


@inlined
def _choose_buckets(table: KeyedTable, rows: Ints, place: int, size: int, buckets: Buckets) -> None:
    """From the range of a few rows' keys. Any buckets give the same split."""
    keys, missing = table.keys[buckets.columns[place]], missing_key(table, buckets.columns[place])
    low, high = 2**31 - 1, 0
    for i in range(0, rows.size, rows.size // _SAMPLED_ROWS + 1):
        key = int(np.int64(keys[at(rows[i])]))
        if key != missing:
            low, high = min(low, key), max(high, key)
    span = max(high - low, 0)
    span += span // 4  # for the rows beyond those few
    buckets.first_keys[place], buckets.shifts[place] = low - span // 10, bit_length(span // size)


@helper
def _good_score(scoring: Scoring, sums: SumTable, size: int, total: Sums) -> float:
    """That of a cut at some edge: the best of a few, and then of nearer and nearer neighbours."""
    step = max(size // _FIRST_CUTS, 1)
    best, peak = -np.inf, step
    first, last = step, size
    while step:
        for edge in range(first, last + 1, step):
            score = (
                score_split(scoring, sums[edge], total) if edge != peak or best == -np.inf else best
            )
            if score > best:
                best, peak = score, edge
        step //= 2
        first, last = peak - step, min(peak + step, size)
    return best


@helper
def _mark_live(
    scoring: Scoring, sums: SumTable, size: int, total: Sums, floor: float, buckets: Buckets
) -> bool:
    """Whether any is. It bounds runs of buckets, which grow while they fall short."""
    missing, is_live, has_any = sums[size + 1], buckets.is_live, False
    for slot in range(size + 2):
        is_live[slot] = False
    start, step = 0, max(size // _FIRST_CUTS, 1)
    while start < size:
        stop, bound = min(start + step, size), -np.inf
        if sums[stop, ROWS] > sums[start, ROWS]:
            bound = score_bound(scoring, sums[start], sums[stop], buckets.no_rows, total)
            if missing[ROWS]:
                bound = max(bound, score_bound(scoring, sums[start], sums[stop], missing, total))
        if bound == -np.inf or bound < floor:
            start, step = stop, 2 * step
        elif stop - start > 1:
            step = (stop - start + 2) // 4
        else:
            is_live[stop] = has_any = True
            start = stop
    return has_any


@helper
def _collect(
    table: KeyedTable, rows: Ints, place: int, size: int, buckets: Buckets, out: Entries
) -> int:
    """Put the entries of the live buckets in `out`, and count them."""
    column, count, key_shift = buckets.columns[place], 0, table.packing.key_shift
    keys, missing = table.keys[column], missing_key(table, column)
    first_key, shift = buckets.first_keys[place], buckets.shifts[place]
    for i in range(rows.size):
        key = int(np.int64(keys[at(rows[i])]))
        out[at(count)] = key << key_shift | rows[i]
        count += buckets.is_live[at(_slot_of(key, first_key, shift, size, missing))]
    return count


@helper
def _scan_runs(
    table: KeyedTable,
    live: Entries,
    column: int,
    sums: SumTable,
    totals: SumTable,
    scoring: Scoring,
    buckets: Buckets,
    room: Room,
) -> None:
    size, start, done = sums.shape[0] - 2, 0, 0
    own, missing = list_of(table, column, live), sums[size + 1 :]
    while done < live.size:
        while not buckets.is_live[start + 1]:
            start += 1
        stop = start + 1
        while stop < size and (
            buckets.is_live[stop + 1] or sums[stop + 1, ROWS] == sums[stop, ROWS]
        ):
            stop += 1
        run = live[done : done + sums[stop, ROWS] - sums[start, ROWS]]
        done += run.size
        around = Surroundings(
            sums[start : start + 1], buckets.no_previous, missing, done == live.size
        )
        scan_node(own, run, 0, column, totals, around, scoring, room.subsets.left, room.best)
        start = stop
