"""Sort the cells of small live buckets, and try every cut inside them.

A *bucket* is a range of one column's values in one node. It is *live* while its bound says that a
cut inside it could win (search.py). Its *cells* are its rows' values, which records.py pulls out.
best_cuts.py defines a cut's position.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Entries, Floats, Ints, NodeCounts, Offsets, at
from partree.kernels.buckets.best_cuts import BestCuts, offer_cut, tell_neighbours
from partree.kernels.buckets.records import LABEL_BITS, Pulled
from partree.kernels.criteria import add_entries, best_cut, rows_in
from partree.kernels.entries import Packing
from partree.kernels.jit import inlined, kernel, kernel_by_criterion
from partree.kernels.scoring import LEFT, NO_BRANCH, RIGHT, Scoring, for_column


class Buckets(NamedTuple):
    """Live buckets, as their nodes' owner knows them."""

    node: Ints
    column: Ints
    bound: Floats  # on the scores of the cuts inside
    before: Counts  # of the node's values below the bucket
    missing: Counts  # of the node's missing values in the column


class SortRoom(NamedTuple):
    """Working memory, as long as the largest bucket."""

    values: Floats
    entries: Entries
    bin_ends: Ints
    left: NodeCounts


@kernel
def group_cells(pulled: Pulled, cursors: Offsets, out: Pulled) -> None:
    """Put each cell at its bucket's cursor, and move that on."""
    for i in range(pulled.tags.size):
        bucket = at(pulled.tags[i] >> LABEL_BITS)
        position = at(cursors[bucket])
        out.tags[position], out.values[position] = pulled.tags[i], pulled.values[i]
        for amount in range(pulled.amounts.shape[1]):
            out.amounts[position, amount] = pulled.amounts[i, amount]
        cursors[bucket] += 1


@kernel_by_criterion
def settle_buckets(
    buckets: Buckets,
    starts: Offsets,
    cells: Pulled,
    packing: Packing,
    totals: Counts,
    scoring: Scoring,
    room: SortRoom,
    cuts: BestCuts,
) -> None:
    """Improve `cuts` with every cut inside these buckets.

    Bucket i has the cells from `starts[i]` to `starts[i + 1]`. Below `packing.key_shift`, a cell's
    tag has what a list entry has there: its label, or its row among the amounts.
    """
    best, left, shift = cuts.best, room.left, packing.key_shift
    for i in range(buckets.node.size):
        node, column = buckets.node[i], buckets.column[i]
        if buckets.bound[i] <= best.score[node]:
            continue
        size = starts[i + 1] - starts[i]
        values, entries = room.values[:size], room.entries[:size]
        _sort(cells.values[starts[i] :], cells.tags[starts[i] :], values, entries, room.bin_ends)
        key = 0
        for cell in range(size):  # tags become list entries
            key += cell > 0 and values[cell] != values[at(cell - 1)]
            entries[cell] = key << shift | entries[cell] & (1 << shift) - 1
        own = for_column(scoring, column)
        total, missing = totals[node], buckets.missing[i]
        start, has_missing = rows_in(buckets.before[i]), rows_in(missing) > 0
        for missing_go_left in range(2 if has_missing else 1):
            _start_counts(left, buckets.before[i], missing, missing_go_left)
            to_beat = np.nextafter(best.score[node], -np.inf)  # so that a tie is found too
            score, n_below = best_cut(entries, packing, 0, left, total, own, to_beat)
            branch = LEFT if missing_go_left else RIGHT if has_missing else NO_BRANCH
            if n_below > 0 and offer_cut(cuts, node, column, start + n_below, branch, score):
                cuts.low[node], cuts.high[node] = values[n_below - 1], values[n_below]
                _start_counts(best.left_counts[node], buckets.before[i], missing, missing_go_left)
                add_entries(own, entries[:n_below], packing, best.left_counts[node])
        if best.column[node] == column:
            tell_neighbours(cuts, node, start, start + size, values[0], values[size - 1])


@inlined
def _start_counts(
    left: NodeCounts, before: NodeCounts, missing: NodeCounts, missing_go_left: int
) -> None:
    """Set `left` to the counts of the rows that are left of every cut in the bucket."""
    for label in range(left.size):
        left[label] = before[label] + (missing[label] if missing_go_left else 0)


@inlined
def _sort(
    values: Floats, tags: Entries, out_values: Floats, out_tags: Entries, bin_ends: Ints
) -> None:
    """Sort as many values as `out_values` holds into it, and their tags into `out_tags`.

    A bucket's values are about evenly spread, so dealing them into bins all but sorts them. A Shell
    sort does the rest. Its first gap suits the fullest bin, so no input takes long.
    """
    size, lowest, highest = out_values.size, values[0], values[0]
    for i in range(size):
        lowest, highest, bin_ends[i] = min(lowest, values[i]), max(highest, values[i]), 0
    slope = (size - 1) / (highest - lowest)
    if not 0 < slope < np.inf:  # the values are equal, or too near or far apart to divide by
        lowest = slope = 0.0
    for i in range(size):
        bin_ends[_bin_of(values[i], lowest, slope)] += 1
    end = fullest = 0
    for i in range(size):
        fullest = max(fullest, bin_ends[i])
        end, bin_ends[i] = end + bin_ends[i], end
    for i in range(size):
        own = _bin_of(values[i], lowest, slope)
        out_values[at(bin_ends[own])], out_tags[at(bin_ends[own])] = values[i], tags[i]
        bin_ends[own] += 1
    gap = fullest // 8 + 2
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for i in range(gap, size):
            value, tag, hole = out_values[at(i)], out_tags[at(i)], i
            while hole >= gap and out_values[at(hole - gap)] > value:
                out_values[at(hole)] = out_values[at(hole - gap)]
                out_tags[at(hole)] = out_tags[at(hole - gap)]
                hole -= gap
            out_values[at(hole)], out_tags[at(hole)] = value, tag


@inlined
def _bin_of(value: float, lowest: float, slope: float) -> np.uint64:
    return at(int((value - lowest) * slope) if slope else 0)
