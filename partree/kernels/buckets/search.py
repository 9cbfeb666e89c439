"""Score the cuts between the buckets of count tables, and find the buckets that could beat them.

A *bucket* is a range of one column's values, and has a *slot*, a row of counts, in its node's
table. Only the cuts at the *edges* between buckets can be scored from the table. A bucket is *live*
if the bound on the cuts inside it is above the node's best score. best_cuts.py defines a cut's
position.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Floats, Ints, IntTable, NodeCounts, Offsets, at
from partree.kernels.buckets.best_cuts import BestCuts, offer_cut, tell_neighbours
from partree.kernels.criteria import rows_in, score_bound, score_split
from partree.kernels.jit import by_criterion, inlined, kernel_by_criterion
from partree.kernels.scoring import LEFT, NO_BRANCH, RIGHT, Scoring, for_column
from partree.kernels.sums.tables import add_up_sums

_FIRST_CUTS = 8  # cuts tried first in a window, for a score by which most buckets are skipped


class Windows(NamedTuple):
    """A window is a run of one column's buckets in one node, in order of value.

    Its slots in the table are those buckets, and then one for the node's missing values. A node's
    windows follow each other.
    """

    node_starts: Offsets  # (nodes + 1,)
    column: Ints
    first_slot: Offsets
    buckets: Ints  # how many
    before: Counts  # of the node's values below the window
    # Bucket b's one value is values[(value_at + b) >> value_shift]. NaN means it may have more.
    values: Floats
    value_at: Offsets
    value_shift: Ints


class Live(NamedTuple):
    """Buckets that may hold the best cut or a value next to it, in the order of the table."""

    window: Ints
    bucket: Ints
    bound: Floats
    before: Counts  # of the node's values below the bucket


class SearchRoom(NamedTuple):
    """Working memory for the windows of one node."""

    sums: Counts  # by slot: the values below each bucket, and then those below the window's end
    positions: Ints  # the rows in each of `sums`
    left: NodeCounts
    no_rows: NodeCounts  # all zero


@kernel_by_criterion
def search_windows(
    windows: Windows,
    tables: Counts,
    first_node: int,
    stop_node: int,
    totals: Counts,
    scoring: Scoring,
    room: SearchRoom,
    cuts: BestCuts,
    live: Live,
    occupied: IntTable,
) -> int:
    """Improve `cuts` with the cuts at edges. Fill `live`, and return how many buckets it has.

    A bucket is listed if it was live when it was reached, so a later cut may yet rule it out.
    Buckets are bounded in runs of `step`, which grows while runs fall short, and shrinks when one
    does not. `occupied` gets each window's first and last bucket that have rows.
    """
    n_live = 0
    for node in range(first_node, stop_node):
        first, stop = windows.node_starts[node], windows.node_starts[node + 1]
        total = totals[node]
        # The first sweep tries a few cuts of each window. The second bounds the rest by those.
        for is_second in (False, True):
            base = 0  # where the window's part of `room` starts
            for window in range(first, stop):
                column, size = windows.column[window], windows.buckets[window]
                own = for_column(scoring, column)
                counts = tables[windows.first_slot[window] :]
                missing = counts[size]
                sums, positions = room.sums[base:], room.positions[base:]
                base += size + 1
                if not is_second:
                    _add_up(windows.before[window], counts, size, sums, positions, occupied[window])
                bucket, end = occupied[window, 0], occupied[window, 1] + 1
                if not is_second and end - bucket < 2 * _FIRST_CUTS:
                    continue
                n_missing, step = rows_in(missing), (end - bucket) // _FIRST_CUTS + 1
                while bucket < end:
                    edge = min(bucket + step, end)
                    if positions[at(edge)] == positions[at(bucket)]:  # no rows
                        bucket = edge
                        continue
                    is_run = edge - bucket > 1
                    # A single bucket of one value has no cut inside it to bound.
                    if is_second and (is_run or np.isnan(_value_of(windows, window, bucket))):
                        bound = -np.inf
                        for missing_go_left in range(2 if n_missing else 1):
                            also_left = missing if missing_go_left else room.no_rows
                            found = score_bound(own, sums[bucket], sums[edge], also_left, total)
                            bound = max(bound, found)
                        if bound <= cuts.best.score[node]:
                            bucket, step = edge, 2 * step
                            continue
                        if is_run:
                            step = (edge - bucket + 2) // 4
                            continue
                        live.window[n_live], live.bucket[n_live] = window, bucket
                        live.bound[n_live] = bound
                        for label in range(total.size):
                            live.before[n_live, label] = sums[bucket, label]
                        n_live += 1
                    _try_edge(cuts, node, column, own, sums[edge], missing, total, room.left)
                    bucket = edge
        # A bucket of one value that is next to the best cut gives that cut a neighbouring value.
        base = 0
        for window in range(first, stop):
            positions = room.positions[base:]
            base += windows.buckets[window] + 1
            if windows.column[window] == cuts.best.column[node]:
                for bucket in range(windows.buckets[window]):
                    start, end = positions[bucket], positions[bucket + 1]
                    value = _value_of(windows, window, bucket)
                    if start < end and not np.isnan(value):
                        tell_neighbours(cuts, node, start, end, value, value)
    return n_live


@inlined
def _add_up(
    before: NodeCounts, counts: Counts, size: int, sums: Counts, positions: Ints, occupied: Ints
) -> None:
    """Fill in a window's running `sums` and `positions`, and its `occupied` range of buckets."""
    for label in range(before.size):
        sums[0, label] = before[label]
    positions[0] = rows_in(before)
    _add_up_buckets(counts, size, sums, positions)
    low, high = 0, size - 1
    while low < high and positions[at(low + 1)] == positions[0]:
        low += 1
    while low < high and positions[at(high)] == positions[size]:
        high -= 1
    occupied[0], occupied[1] = low, high


@inlined
def _add_up_classes(counts: Counts, size: int, sums: Counts, positions: Ints) -> None:
    """Write running totals from `sums[0]` on, and the number of rows in each to `positions`."""
    classes, position = counts.shape[1], np.int64(positions[0])
    if classes == 2:  # the running sums stay in registers
        zeros, ones = np.int64(sums[0, 0]), np.int64(sums[0, 1])
        for bucket in range(size):
            edge = at(bucket + 1)
            zeros, ones = zeros + counts[bucket, 0], ones + counts[bucket, 1]
            sums[edge, 0], sums[edge, 1], positions[edge] = zeros, ones, zeros + ones
    else:
        for bucket in range(size):
            edge = at(bucket + 1)
            for label in range(classes):
                sums[edge, label] = sums[bucket, label] + counts[bucket, label]
                position += counts[bucket, label]
            positions[edge] = position


_add_up_buckets = by_criterion(_add_up_classes, add_up_sums)


@inlined
def _try_edge(
    cuts: BestCuts,
    node: int,
    column: int,
    scoring: Scoring,
    below: NodeCounts,
    missing: NodeCounts,
    total: NodeCounts,
    left: NodeCounts,
) -> None:
    """Score the cut that has `below` on its left, with the missing rows on either side."""
    position, n_missing = rows_in(below), rows_in(missing)
    is_above_all = position + n_missing == rows_in(total)  # so it parts present from missing
    for missing_go_left in range(2 if n_missing and not is_above_all else 1):
        for label in range(total.size):
            left[label] = below[label] + (missing[label] if missing_go_left else 0)
        branch = LEFT if missing_go_left else RIGHT if n_missing else NO_BRANCH
        if offer_cut(cuts, node, column, position, branch, score_split(scoring, left, total)):
            if is_above_all:
                cuts.low[node] = cuts.high[node] = np.inf
            for label in range(total.size):
                cuts.best.left_counts[node, label] = left[label]


@inlined
def _value_of(windows: Windows, window: int, bucket: int) -> float:
    """Return a bucket's one value, or NaN if it may have several."""
    index = windows.value_at[at(window)] + bucket >> windows.value_shift[at(window)]
    return float(windows.values[at(index)])
