"""The counting engine at a coordinator, which sees only sums and no row.

A level asks for every node's tables, and searches them as `auto` does. Where `auto` would then
sort a live bucket's values, the coordinator asks for its counts in finer parts, until the best cut
lies between two parts of one value each. That takes at most 1 + _MOST_ROUNDS exchanges.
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
from partree.sites.questions import shifts_of_column
from partree.threads import Workers
from partree.tree.splits import expand_runs
from partree.tree.tree import rows_of

Edges = dict[int, tuple[float, ...]]  # by column, where the agreement fixes its bins

_MOST_ROUNDS = 10  # of refining. With 2^7 parts each, they reach one of 2^64 keys
_LEAST_PART_BITS = 6
_ROWS_PER_BUCKET = 8  # at least, so that a small node has a small table


class _Searched(NamedTuple):
    """Tables that were searched, with the first and last key of each slot."""

    tables: Counts
    low: Keys
    high: Keys
    found: Found


class ExactTree:
    """The level loop's strategy."""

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
        if np.isnan(level.best.cut[is_ordered]).any():  # true sums always give both neighbours
            raise wrong_sums()
        return self._on_agreed_edges(level.elect())

    def apply_splits(self, descent: Descent) -> None:
        self._sites.descend(descent)

    def _search_categories(self, search: TableSearch, tables: Counts, starts: Places) -> None:
        for place, column in enumerate(self._columns):
            if column.is_categorical:
                own, offset, size = np.array([[place], [0], [column.n_codes]], np.int32)
                one_column = Categories(own, offset, size, starts[place].copy())
                search.search_categories(one_column, tables)

    def _search_buckets(
        self, search: TableSearch, tables: Counts, starts: Places, slots: Places, shifts: Places
    ) -> _Searched:
        """`starts` and `slots` are (columns, nodes)."""
        low, high = np.zeros((2, len(tables)), np.int64)
        for place, buckets in self._buckets.items():
            sizes, count = slots[place] - 1, len(buckets.low)
            shift = shifts_of_column(count, shifts).repeat(sizes)
            first = expand_runs(0 * sizes, sizes) << shift
            own = expand_runs(starts[place], sizes)
            low[own] = buckets.low[first]
            high[own] = buckets.high[np.minimum(first + (1 << shift), count) - 1]
        ordered, nodes = list(self._buckets), len(shifts)
        windows = (
            np.arange(nodes).repeat(len(ordered)),
            np.tile(ordered, nodes),
            starts[ordered].T.ravel(),
            slots[ordered].T.ravel() - 1,
            self._sites.shard.zero_counts(nodes * len(ordered)),
        )
        return _search(search, tables, low, high, *windows)

    def _refine(self, search: TableSearch, searched: _Searched) -> None:
        for rounds_left in range(_MOST_ROUNDS, 0, -1):
            tables, low, high, found = searched
            live = np.flatnonzero(_may_matter(found, search))
            if not len(live):
                return
            node, column = found.buckets.node[live], found.buckets.column[live]
            before, missing = found.buckets.before[live], found.buckets.missing[live]
            slot = found.slot[live]
            low, high = low[slot], high[slot]
            bits = np.array([span.bit_length() for span in distances(low, high).tolist()])
            shifts = (bits - np.maximum(-(-bits // rounds_left), _LEAST_PART_BITS)).clip(0)
            nodes = node.astype(np.int64) + search.own.start
            counted = self._sites.parts(nodes, column, low, high, shifts, tables[slot])

            sizes = (distances(low, high) >> shifts.astype(np.uint64)).astype(np.int64) + 1
            starts = starts_of(sizes + 1)
            own, step = expand_runs(starts[:-1], sizes), (1 << shifts).repeat(sizes)
            tables = self._sites.shard.zero_counts(starts[-1])
            tables[own], tables[starts[1:] - 1] = counted, missing
            lows, highs = np.zeros((2, len(tables)), np.int64)
            lows[own] = low.repeat(sizes) + expand_runs(0 * sizes, sizes) * step
            highs[own] = lows[own] + (step - 1)
            highs[starts[1:] - 2] = high
            searched = _search(
                search, tables, lows, highs, node, column, starts[:-1], sizes, before
            )

    def _on_agreed_edges(self, decisions: Decisions) -> Decisions:
        """A binned column's values are upper edges, so a midpoint would lie inside a bin."""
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
    """`low` and `high` are by slot. The arguments after them are by window."""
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
    """A bucket of one row holds no cut. Its value is sought only if the best cut lies beside it."""
    node, cuts = found.buckets.node, search.cuts
    places_after = cuts.position[node] - rows_of(found.buckets.before)
    is_above = (places_after == 0) & np.isnan(cuts.high[node])
    is_below = (places_after == 1) & np.isnan(cuts.low[node])
    is_beside = (found.buckets.column == cuts.best.column[node]) & (is_above | is_below)
    return np.asarray((found.rows > 1) | is_beside)
