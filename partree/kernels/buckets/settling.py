"""Sort the cells of small live buckets, and try every cut inside them."""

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
    bound: Floats
    before: Counts  # of the node's values below the bucket
    missing: Counts


class SortRoom(NamedTuple):
    """For the largest bucket."""

    values: Floats
    entries: Entries
    bin_ends: Ints
    left: NodeCounts


@kernel
def group_cells(pulled: Pulled, cursors: Offsets, out: Pulled) -> None:
    """Put each cell at its bucket's cursor, and move that on."""
    for i in range(pulled.tags.size):
        bucket = at(pulled.tags[i] >> LABEL_BITS)
        place = at(cursors[bucket])
        out.tags[place], out.values[place] = pulled.tags[i], pulled.values[i]
        for amount in range(pulled.amounts.shape[1]):
            out.amounts[place, amount] = pulled.amounts[i, amount]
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
    """Improve `cuts`. Bucket i has cells [starts[i], starts[i + 1]).

    Below `packing.key_shift`, a cell's tag is a list entry's.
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
        for place in range(size):
            key += place > 0 and values[place] != values[at(place - 1)]
            entries[place] = key << shift | entries[place] & (1 << shift) - 1
        own, total, missing = for_column(scoring, column), totals[node], buckets.missing[i]
        start, has_missing = rows_in(buckets.before[i]), rows_in(missing) > 0
        for side in range(2 if has_missing else 1):
            _fill(left, buckets.before[i], missing, side)
            to_beat = np.nextafter(best.score[node], -np.inf)  # so that a tie is found too
            score, place = best_cut(entries, packing, 0, left, total, own, to_beat)
            branch = LEFT if side else RIGHT if has_missing else NO_BRANCH
            if place > 0 and offer_cut(cuts, node, column, start + place, branch, score):
                cuts.low[node], cuts.high[node] = values[place - 1], values[place]
                _fill(best.left_counts[node], buckets.before[i], missing, side)
                add_entries(own, entries[:place], packing, best.left_counts[node])
        if best.column[node] == column:
            tell_neighbours(cuts, node, start, start + size, values[0], values[size - 1])


@inlined
def _fill(left: NodeCounts, before: NodeCounts, missing: NodeCounts, missing_times: int) -> None:
    for label in range(left.size):
        left[label] = before[label] + missing[label] * missing_times


@inlined
def _sort(
    values: Floats, tags: Entries, out_values: Floats, out_tags: Entries, bin_ends: Ints
) -> None:
    """A bucket's values are about evenly spread, so dealing them into bins all but sorts them.

    A Shell sort does the rest. Its first gap suits the fullest bin, so no input takes long.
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
