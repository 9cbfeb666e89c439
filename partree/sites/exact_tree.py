"""Grow the exact binary tree at a coordinator, which sees only sums of counts and no row.

A level asks for every node's tables, and searches them as `auto` does. That scores the cuts between
buckets, and bounds those inside each. A bucket is *live* while a cut inside it could win. Where
`auto` would then sort a live bucket's values, the coordinator asks for its counts in finer parts,
until the best cut lies between two parts of one value each. That takes at most 1 + _MOST_ROUNDS
exchanges.

questions.py defines keys, buckets and slots. A *window* is a run of one column's buckets, or of one
bucket's parts, in one node. In a table, its slots are followed by one for the node's missing
values.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.keys import Keys, distances, values_of
from partree.engine.buckets.search import Found, TableSearch
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.search import SplitSearch
from partree.kernels.arrays import Counts, Places
from partree.kernels.buckets.categories import Categories
from partree.kernels.buckets.search import Windows
from partree.kernels.scoring import Scoring
from partree.sites.asking import Sites
from partree.sites.channel import wrong_sums
from partree.sites.first_buckets import BUCKETS, agreed_buckets, find_buckets
from partree.sites.questions import parts_in_ranges, shifts_of_column
from partree.threads import Workers
from partree.tree.splits import expand_runs
from partree.tree.tree import rows_of

Edges = dict[int, tuple[float, ...]]  # by column, where the agreement fixes its bins

_MOST_ROUNDS = 10  # of refining. With 2^7 parts each, they reach one of 2^64 keys
_LEAST_PART_BITS = 6  # a round narrows a live bucket by at least so many bits of its keys
_ROWS_PER_BUCKET = 8  # at least, so that a small node has a small table


class _Searched(NamedTuple):
    """Tables that were searched, with the first and last key of each slot."""

    tables: Counts
    low: Keys
    high: Keys
    found: Found  # their live buckets


class ExactTree:
    """The level loop's strategy. Only the coordinator runs it, and the sites answer."""

    def __init__(self, sites: Sites, scoring: Scoring, edges: Edges) -> None:
        self._sites = sites
        self._scoring = scoring
        self._edges = edges
        self._columns = sites.shard.schema.columns
        ordered = [place for place, each in enumerate(self._columns) if not each.is_categorical]
        found = find_buckets([place for place in ordered if place not in edges], sites)
        self._buckets = {
            place: agreed_buckets(edges[place]) if place in edges else found[place]
            for place in ordered
        }
        sites.use_buckets({place: each.high[:-1] for place, each in self._buckets.items()})

    def find_splits(self, frontier: Frontier) -> Decisions:
        level = SplitSearch(frontier, self._scoring, Communicator())
        # A node with few rows joins 2^shift buckets in one slot.
        shifts = np.ceil(np.log2(BUCKETS * _ROWS_PER_BUCKET / frontier.rows))
        shifts = shifts.clip(0, np.log2(BUCKETS) - 1).astype(np.int64)
        for run, tables in self._sites.tables(frontier.counts, shifts):
            search = TableSearch(level, np.array([run.start, run.stop]), Communicator(), Workers())
            slots = self._sites.table_slots(shifts[run])
            starts = starts_of(slots.ravel())[:-1].reshape(slots.shape)
            self._search_categories(search, tables, starts)
            if self._buckets:
                searched = self._search_buckets(search, tables, starts, slots, shifts[run])
                self._refine(search, searched)
                search.finish()
        is_ordered = np.isin(level.best.column, list(self._buckets))
        if np.isnan(level.best.cut[is_ordered]).any():  # only wrong sums can leave a cut unknown
            raise wrong_sums()
        return self._on_agreed_edges(level.elect())

    def apply_splits(self, descent: Descent) -> None:
        self._sites.descend(descent)

    def _search_categories(self, search: TableSearch, tables: Counts, starts: Places) -> None:
        """Search the categorical columns. `starts` is as in `_search_buckets`."""
        for place, column in enumerate(self._columns):
            if column.is_categorical:
                own, offset, size = np.array([[place], [0], [column.n_codes]], np.int32)
                one_column = Categories(own, offset, size, starts[place].copy())
                search.search_categories(one_column, tables)

    def _search_buckets(
        self, search: TableSearch, tables: Counts, starts: Places, slots: Places, shifts: Places
    ) -> _Searched:
        """Search the ordered columns, with each table as one window.

        `starts` and `slots` have each table's first slot and its size, as (columns, nodes).
        """
        low, high = np.zeros((2, len(tables)), np.int64)
        for place, buckets in self._buckets.items():
            sizes, n_buckets = slots[place] - 1, len(buckets.low)
            shift = shifts_of_column(n_buckets, shifts).repeat(sizes)
            first = expand_runs(np.zeros_like(sizes), sizes) << shift  # each slot's first bucket
            own = expand_runs(starts[place], sizes)
            low[own] = buckets.low[first]
            high[own] = buckets.high[np.minimum(first + (1 << shift), n_buckets) - 1]
        ordered, nodes = list(self._buckets), len(shifts)
        return _search(
            search,
            tables,
            low,
            high,
            node=np.arange(nodes).repeat(len(ordered)),
            column=np.tile(ordered, nodes),
            first_slot=starts[ordered].T.ravel(),
            sizes=slots[ordered].T.ravel() - 1,
            before=self._sites.shard.zero_counts(nodes * len(ordered)),
        )

    def _refine(self, search: TableSearch, searched: _Searched) -> None:
        """Search the live buckets in ever finer parts, until every node's best cut is known."""
        for rounds_left in range(_MOST_ROUNDS, 0, -1):
            live = np.flatnonzero(_may_matter(searched.found, search))
            if not len(live):
                return
            searched = self._search_parts(search, searched, live, rounds_left)

    def _search_parts(
        self, search: TableSearch, searched: _Searched, live: Places, rounds_left: int
    ) -> _Searched:
        """Have the sites count the `live` buckets in parts, and search each bucket as a window."""
        buckets, slot = searched.found.buckets, searched.found.slot[live]
        node, column = buckets.node[live], buckets.column[live]
        low, high = searched.low[slot], searched.high[slot]
        # A part is 2^shift keys wide. Each round takes an equal share of the bits that remain in
        # a bucket's width, so that after the last round every part is a single value.
        bits = np.array([span.bit_length() for span in distances(low, high).tolist()])
        shifts = (bits - np.maximum(-(-bits // rounds_left), _LEAST_PART_BITS)).clip(0)
        open_nodes = node.astype(np.int64) + search.own.start  # from this batch's to the level's
        wholes = searched.tables[slot]  # which each bucket's parts must add up to
        counted = self._sites.parts(open_nodes, column, low, high, shifts, wholes)

        # Lay out one table for each bucket: its parts, and then a slot for missing values.
        sizes = parts_in_ranges(low, high, shifts)
        starts = starts_of(sizes + 1)
        part_slots, missing_slots = expand_runs(starts[:-1], sizes), starts[1:] - 1
        tables = self._sites.shard.zero_counts(starts[-1])
        tables[part_slots], tables[missing_slots] = counted, buckets.missing[live]
        step = (1 << shifts).repeat(sizes)
        lows, highs = np.zeros((2, len(tables)), np.int64)
        lows[part_slots] = low.repeat(sizes) + expand_runs(np.zeros_like(sizes), sizes) * step
        highs[part_slots] = lows[part_slots] + (step - 1)
        highs[missing_slots - 1] = high  # a bucket's last part may be short
        before = buckets.before[live]
        return _search(search, tables, lows, highs, node, column, starts[:-1], sizes, before)

    def _on_agreed_edges(self, decisions: Decisions) -> Decisions:
        """Move each cut of a column with agreed bins down to the edge at or below it.

        Such a column's values are its bins' upper edges, so a midpoint would lie inside a bin.
        """
        cuts = decisions.splits.cut.copy()
        for place, edges in self._edges.items():
            nodes = np.flatnonzero((decisions.splits.column == place) & np.isfinite(cuts))
            cuts[nodes] = np.take(edges, np.searchsorted(edges, cuts[nodes], "right") - 1)
        return replace(decisions, splits=replace(decisions.splits, cut=cuts))


def _search(
    search: TableSearch,
    tables: Counts,
    low: Keys,
    high: Keys,
    node: NDArray[np.integer],
    column: NDArray[np.integer],
    first_slot: Places,
    sizes: Places,
    before: Counts,
) -> _Searched:
    """Search windows of `tables`. `low` and `high` have each slot's first and last key.

    The other arguments are by window, in order of node. `sizes` leaves out the slot for missing
    values, and `before` has the counts of the node's values below the window.
    """
    windows = Windows(
        node_starts=node.searchsorted(np.arange(len(search.totals) + 1)),
        column=column.astype(np.int32),
        first_slot=first_slot,
        buckets=sizes.astype(np.int32),
        before=before,
        values=np.where(low == high, values_of(low), np.nan),
        value_at=first_slot,
        value_shift=np.zeros(len(node), np.int32),
    )
    return _Searched(tables, low, high, search.search_windows(windows, tables)[0])


def _may_matter(found: Found, search: TableSearch) -> NDArray[np.bool_]:
    """Mark the live buckets that must be counted in parts.

    A bucket of one row holds no cut. It matters only if the best cut lies beside it, and so needs
    that row's value.
    """
    node, cuts = found.buckets.node, search.cuts
    rows_up_to_cut = cuts.position[node] - rows_of(found.buckets.before)
    is_above = (rows_up_to_cut == 0) & np.isnan(cuts.high[node])
    is_below = (rows_up_to_cut == 1) & np.isnan(cuts.low[node])
    is_beside = (found.buckets.column == cuts.best.column[node]) & (is_above | is_below)
    return np.asarray((found.rows > 1) | is_beside)
