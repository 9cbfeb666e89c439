"""Search a large node of a forest's tree by counts, and sort only the rows that could hold its cut.

1. Count the node's sums in equal ranges of keys, for each of its numeric columns.
2. Score a few cuts between those buckets. The best is a floor for the node's split.
3. Bound the cuts in each bucket. Sort and scan the rows of those that reach the floor.

A bucket's bound covers the cuts at both its ends. So a cut between two buckets that could win
leaves both live, and lies inside one of the runs of live buckets that are scanned.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Amounts, Entries, Flags, Floats, Ints, Sums, SumTable, at
from partree.kernels.criteria import score_bound, score_split
from partree.kernels.cuts import scan_node
from partree.kernels.depth_first import Room
from partree.kernels.drawn import two_classes
from partree.kernels.drawn.slots import SCALE_FIELDS, Scale, scale_at, set_scale, slot_of
from partree.kernels.drawn.sorting import sort_entries
from partree.kernels.drawn.table import KeyedTable, NodeCells, list_of, missing_key
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import Scoring, for_column
from partree.kernels.sections import Surroundings
from partree.kernels.sums.tables import add_words
from partree.kernels.sums.words import ROWS, SPARE_WORDS, VALUE, WEIGHT, write_number

_ROWS_AT_ONCE = 256  # whose words are worked out once, for all the columns
_FIRST_CUTS = 8
_MOST_BUCKETS, _MOST_TABLE_WORDS = 1024, 2**15  # of one column
_LEAST_BUCKETS, _LEAST_ROWS = 16, 96  # with fewer of either, a node sorts its columns whole


class Buckets(NamedTuple):
    """Room for one node's count tables, which have their slots as slots.py says."""

    scales: SumTable  # by table, the fields of its `Scale`
    tables: SumTable  # (tables x most slots, words)
    cells: Sums  # the same memory, flat
    packed: SumTable  # (tables, most slots), for two_classes.py
    is_live: Flags  # by slot of one table
    starts: Ints  # where in `cells` each of a block's rows is added
    block: Sums  # the words of a block's rows
    no_rows: Sums
    no_previous: Floats  # one infinity


def room_for_buckets(n_tables: int, width: int) -> Buckets:
    slots = min(_MOST_BUCKETS, max(_MOST_TABLE_WORDS // width, _LEAST_BUCKETS)) + 2
    tables = np.empty((n_tables * slots, width), np.int64)
    return Buckets(
        scales=np.empty((n_tables, SCALE_FIELDS), np.int64),
        tables=tables,
        cells=tables.reshape(-1),
        packed=np.empty((n_tables, slots), np.int64),
        is_live=np.empty(slots, bool),
        starts=np.empty(_ROWS_AT_ONCE, np.int32),
        block=np.empty(_ROWS_AT_ONCE * width + SPARE_WORDS, np.int64),
        no_rows=np.zeros(width, np.int64),
        no_previous=np.array([np.inf]),
    )


@inlined
def buckets_for(scoring: Scoring, total: Sums, buckets: Buckets) -> int:
    """The most that each column of this node gets, or 0 if sorting them whole is quicker."""
    rows, most = int(total[ROWS]), buckets.is_live.size - 2
    if two_classes.applies(scoring, total):
        return min(rows // two_classes.ROWS_A_BUCKET, most) if rows >= two_classes.LEAST_ROWS else 0
    size = min(rows // (total.size + 2), most)  # a bucket costs as much as its words
    return size if rows >= _LEAST_ROWS and size >= _LEAST_BUCKETS else 0


@inlined
def search_by_buckets(
    table: KeyedTable,
    node: NodeCells,
    most_buckets: int,
    totals: SumTable,
    scoring: Scoring,
    buckets: Buckets,
    room: Room,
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
        set_scale(node.keys[place, :n_keys], missing, most_buckets, buckets.scales[place])
    is_packed, stride = two_classes.applies(scoring, total), most_buckets + 2
    if is_packed:
        two_classes.count(node, buckets.scales, entries, buckets.packed)
    else:
        _count(node, stride, scoring, buckets)

    floor, first = room.best.score[0], 0
    for place in range(n_columns):
        size, own = scale_at(buckets.scales, place).size, for_column(scoring, node.columns[place])
        if size:
            if is_packed:
                score = two_classes.good_score(own, buckets.packed[place], size, total)
            else:
                score = _good_score(own, buckets.tables[place * stride :], size, total)
            if score > floor:
                floor, first = score, place

    for turn in range(n_columns):  # the likely winner goes first, and raises the floor
        place = first + turn - (n_columns if first + turn >= n_columns else 0)
        column, scale = node.columns[place], scale_at(buckets.scales, place)
        if not scale.size:
            continue
        own, floor = for_column(scoring, column), max(floor, room.best.score[0])
        sums = buckets.tables[place * stride : place * stride + scale.size + 2]
        if is_packed:
            packed = buckets.packed[place]
            if not two_classes.mark_live(own, packed, scale, total, floor, buckets.is_live):
                continue
            two_classes.unpack(packed, sums)
        elif not _mark_live(own, sums, scale.size, total, floor, buckets):
            continue
        keys, shift = node.keys[place, :n_rows], table.packing.key_shift
        live = entries[: _list_live(keys, scale, buckets.is_live, shift, node.start, entries)]
        sort_entries(live, shift, room.spare, bins)
        _scan_runs(table, live, column, sums, totals, scoring, buckets, room)


@helper
def _count(node: NodeCells, stride: int, scoring: Scoring, buckets: Buckets) -> None:
    """Fill the tables, each with `stride` slots. Slot e then has the sums of buckets 1 to e."""
    layout, block, starts = scoring.summed.layout, buckets.block, buckets.starts
    width, cells = layout.width, buckets.cells
    for cell in range(node.columns.size * stride * width):
        cells[cell] = 0
    for start in range(0, node.amounts.shape[0], _ROWS_AT_ONCE):
        amounts = node.amounts[start : start + _ROWS_AT_ONCE]
        for i in range(0 if layout.classes else amounts.shape[0]):
            write_number(layout, amounts[i, VALUE], amounts[i, WEIGHT], block, i * width)
        for place in range(node.columns.size):
            scale, keys = scale_at(buckets.scales, place), node.keys[place, start:]
            if not scale.size:
                continue
            for i in range(amounts.shape[0]):
                starts[i] = (place * stride + slot_of(keys[i], scale)) * width
            if layout.classes:
                _add_classes(amounts, starts, cells)
            else:
                add_words(block, width, amounts.shape[0], starts, 1, 1, cells)
    for place in range(node.columns.size):
        first = (place * stride + 1) * width
        for cell in range(first, first + scale_at(buckets.scales, place).size * width):
            cells[at(cell)] += cells[at(cell - width)]


@inlined
def _add_classes(amounts: Amounts, starts: Ints, cells: Sums) -> None:
    for i in range(amounts.shape[0]):
        cells[at(starts[i] + ROWS)] += 1
        cells[at(starts[i] + 1 + amounts[i, VALUE])] += amounts[i, WEIGHT]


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
def _list_live(
    keys: Ints, scale: Scale, is_live: Flags, key_shift: int, first_row: int, out: Entries
) -> int:
    """Put the entries of the live buckets in `out`, and count them."""
    count = 0
    for i in range(keys.size):
        out[at(count)] = i
        count += is_live[at(slot_of(keys[i], scale))]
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
