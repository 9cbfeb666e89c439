"""Search a large node of a forest's tree by counts, and sort only the rows that could hold its cut.

1. Count the node's sums in equal ranges of keys, for each of its numeric columns.
2. Score a few cuts between those buckets. The best is a floor for the node's split.
3. Bound the cuts in each bucket. Those that reach the floor are *live*: sort and scan their rows.

A bucket's bound covers the cuts at both its ends. So a cut between two buckets that could win
leaves both live, and lies inside one of the runs of live buckets that are scanned.

slots.py defines a column's slots and `Grid`, table.py its keys, and ../sums/words.py the sums.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Amounts, Entries, Flags, Floats, Ints, Sums, SumTable, at
from partree.kernels.criteria import score_bound, score_split
from partree.kernels.cuts import scan_node
from partree.kernels.depth_first import SubtreeRoom
from partree.kernels.drawn import two_classes
from partree.kernels.drawn.slots import GRID_FIELDS, Grid, grid_of, set_grid, slot_of
from partree.kernels.drawn.sorting import sort_entries
from partree.kernels.drawn.table import KeyedTable, NodeKeys, list_of, missing_key
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import Scoring, for_column
from partree.kernels.sections import Surroundings
from partree.kernels.sums.tables import add_words
from partree.kernels.sums.words import ROWS, SPARE_WORDS, VALUE, WEIGHT, write_number

_ROWS_AT_ONCE = 256  # whose words are worked out once, for all the columns
_FIRST_CUTS = 8  # how many edges, or runs of buckets, a search of one column starts with
_MOST_BUCKETS, _MOST_TABLE_WORDS = 1024, 2**15  # of one column
_LEAST_BUCKETS, _LEAST_ROWS = 16, 96  # with fewer of either, a node sorts its columns whole


class BucketRoom(NamedTuple):
    """Room for one node's count tables, which have their slots as slots.py says."""

    grids: SumTable  # by table, the fields of its `Grid`
    tables: SumTable  # (tables x most slots, words)
    words: Sums  # the same memory, flat
    packed: SumTable  # (tables, most slots), for two_classes.py
    is_live: Flags  # by slot of one table
    starts: Ints  # where in `words` each of a block's rows is added
    block: Sums  # the words of a block's rows
    no_rows: Sums  # all zero
    no_previous: Floats  # one infinity, so that `scan_node` tries no cut before a run's first entry


def room_for_buckets(n_tables: int, width: int) -> BucketRoom:
    slots = min(_MOST_BUCKETS, max(_MOST_TABLE_WORDS // width, _LEAST_BUCKETS)) + 2
    tables = np.empty((n_tables * slots, width), np.int64)
    return BucketRoom(
        grids=np.empty((n_tables, GRID_FIELDS), np.int64),
        tables=tables,
        words=tables.reshape(-1),
        packed=np.empty((n_tables, slots), np.int64),
        is_live=np.empty(slots, bool),
        starts=np.empty(_ROWS_AT_ONCE, np.int32),
        block=np.empty(_ROWS_AT_ONCE * width + SPARE_WORDS, np.int64),
        no_rows=np.zeros(width, np.int64),
        no_previous=np.array([np.inf]),
    )


@inlined
def buckets_for(scoring: Scoring, total: Sums, buckets: BucketRoom) -> int:
    """Return the most buckets that a column of this node gets, or 0 if sorting it is quicker."""
    rows, most = int(total[ROWS]), buckets.is_live.size - 2
    if two_classes.applies(scoring, total):
        return (
            min(rows // two_classes.ROWS_PER_BUCKET, most) if rows >= two_classes.LEAST_ROWS else 0
        )
    size = min(rows // (total.size + 2), most)  # a bucket costs as much as its words
    return size if rows >= _LEAST_ROWS and size >= _LEAST_BUCKETS else 0


@inlined
def search_by_buckets(
    table: KeyedTable,
    node: NodeKeys,
    most_buckets: int,
    totals: SumTable,
    scoring: Scoring,
    buckets: BucketRoom,
    room: SubtreeRoom,
    entries: Entries,
    bins: Ints,
) -> None:
    """Improve `room.best` from the node's numeric columns."""
    n_rows, n_columns, total = node.amounts.shape[0], node.columns.size, totals[0]
    for place in range(n_columns):
        column, n_keys = node.columns[place], n_rows
        if table.is_categorical[column]:
            n_keys = 0  # which gives it no buckets
        missing = missing_key(table, column) if n_keys else -1
        set_grid(node.keys[place, :n_keys], missing, most_buckets, buckets.grids[place])
    is_packed = two_classes.applies(scoring, total)
    stride = most_buckets + 2  # the slots of each column's table
    if is_packed:
        two_classes.count(node, buckets.grids, entries, buckets.packed)
    else:
        _count(node, stride, scoring, buckets)

    floor, first = room.best.score[0], 0
    for place in range(n_columns):
        size, own = grid_of(buckets.grids, place).size, for_column(scoring, node.columns[place])
        if size:
            if is_packed:
                score = two_classes.good_score(own, buckets.packed[place], size, total)
            else:
                score = _good_score(own, buckets.tables[place * stride :], size, total)
            if score > floor:
                floor, first = score, place

    for turn in range(n_columns):  # the likely winner goes first, and raises the floor
        place = first + turn
        if place >= n_columns:
            place -= n_columns
        column, grid = node.columns[place], grid_of(buckets.grids, place)
        if not grid.size:
            continue
        own = for_column(scoring, column)
        floor = max(floor, room.best.score[0])
        sums = buckets.tables[place * stride : place * stride + grid.size + 2]
        if is_packed:
            packed = buckets.packed[place]
            if not two_classes.mark_live(own, packed, grid, total, floor, buckets.is_live):
                continue
            two_classes.unpack(packed, sums)
        elif not _mark_live(own, sums, grid.size, total, floor, buckets):
            continue
        keys, shift = node.keys[place, :n_rows], table.packing.key_shift
        live = entries[: _list_live(keys, grid, buckets.is_live, shift, node.start, entries)]
        sort_entries(live, shift, room.spare, bins)
        _scan_runs(table, live, column, sums, totals, scoring, buckets, room)


@helper
def _count(node: NodeKeys, stride: int, scoring: Scoring, buckets: BucketRoom) -> None:
    """Fill the tables, each with `stride` slots. Slot e then has the sums of buckets 1 to e."""
    layout, block, starts = scoring.summed.layout, buckets.block, buckets.starts
    width, words = layout.width, buckets.words
    for word in range(node.columns.size * stride * width):
        words[word] = 0
    for start in range(0, node.amounts.shape[0], _ROWS_AT_ONCE):
        amounts = node.amounts[start : start + _ROWS_AT_ONCE]
        if not layout.classes:
            for i in range(amounts.shape[0]):
                write_number(layout, amounts[i, VALUE], amounts[i, WEIGHT], block, i * width)
        for place in range(node.columns.size):
            grid, keys = grid_of(buckets.grids, place), node.keys[place, start:]
            if not grid.size:
                continue
            for i in range(amounts.shape[0]):
                starts[i] = (place * stride + slot_of(keys[i], grid)) * width
            if layout.classes:
                _add_classes(amounts, starts, words)
            else:
                add_words(block, width, amounts.shape[0], starts, 1, 1, words)
    for place in range(node.columns.size):
        first = (place * stride + 1) * width
        for word in range(first, first + grid_of(buckets.grids, place).size * width):
            words[at(word)] += words[at(word - width)]


@inlined
def _add_classes(amounts: Amounts, starts: Ints, words: Sums) -> None:
    for i in range(amounts.shape[0]):
        words[at(starts[i] + ROWS)] += 1
        words[at(starts[i] + 1 + amounts[i, VALUE])] += amounts[i, WEIGHT]


@helper
def _good_score(scoring: Scoring, sums: SumTable, size: int, total: Sums) -> float:
    """Return the score of a good cut at an edge between buckets, though perhaps not the best.

    It tries a few edges, and then nearer and nearer neighbours of the best of them.
    """
    step = max(size // _FIRST_CUTS, 1)
    best, peak = -np.inf, step
    first, last = step, size
    while step:
        for edge in range(first, last + 1, step):
            if edge == peak and best != -np.inf:
                continue  # its score is `best`
            score = score_split(scoring, sums[edge], total)
            if score > best:
                best, peak = score, edge
        step //= 2
        first, last = peak - step, min(peak + step, size)
    return best


@helper
def _mark_live(
    scoring: Scoring, sums: SumTable, size: int, total: Sums, floor: float, buckets: BucketRoom
) -> bool:
    """Mark in `buckets.is_live` the slots whose bound reaches `floor`, and say whether any does.

    It bounds runs of buckets, which grow while they fall short.
    """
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
def _list_live(
    keys: Ints, grid: Grid, is_live: Flags, key_shift: int, first_row: int, out: Entries
) -> int:
    """Put the entries of the live buckets in `out`, and count them."""
    count = 0
    for i in range(keys.size):
        out[at(count)] = i
        count += is_live[at(slot_of(keys[i], grid))]
    for i in range(count):
        out[i] = np.int64(keys[at(out[i])]) << key_shift | first_row + out[i]
    return count


@inlined
def _scan_runs(
    table: KeyedTable,
    live: Entries,
    column: int,
    sums: SumTable,
    totals: SumTable,
    scoring: Scoring,
    buckets: BucketRoom,
    room: SubtreeRoom,
) -> None:
    """Improve `room.best` from the sorted `live` entries, a run of live buckets at a time.

    Empty buckets do not end a run. The rows below a run come from the running totals in `sums`.
    """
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
            sums[start : start + 1], buckets.no_previous, missing, is_last=done == live.size
        )
        scan_node(own, run, 0, column, totals, around, scoring, room.subsets.left, room.best)
        start = stop
