"""Search count tables for splits. Each node's owner adds up the ranks' tables for it.

A *window* is a run of one column's buckets in one node, which a kernel searches in one sweep.
`__init__.py` defines the counting engine's other words.
"""

from typing import Any, NamedTuple

import numpy as np

from partree.comm.communicator import Communicator
from partree.engine.lists.search import SplitSearch
from partree.kernels.arrays import Counts, Ints, Places
from partree.kernels.buckets.best_cuts import NO_POSITION, BestCuts, write_cuts
from partree.kernels.buckets.categories import Categories, search_categories
from partree.kernels.buckets.search import Live, SearchRoom, Windows, search_windows
from partree.kernels.buckets.settling import Buckets
from partree.kernels.scoring import Candidates
from partree.kernels.subset_room import subset_room
from partree.kernels.sums.words import SumLayout
from partree.threads import Workers, runs_of_even_work
from partree.tree.tree import rows_of


class Found(NamedTuple):
    """The live buckets of the nodes that this rank owns. Each field has an item for each."""

    buckets: Buckets
    window: Ints  # the index of its window, among those that were searched
    slot: Places  # its index in the tables that were searched
    rows: Ints  # that it has on all ranks


class TableSearch:
    """Searches the count tables of a run of open nodes, and updates a `SplitSearch`'s best splits.

    Rank r owns the nodes from `first_nodes[r]` to `first_nodes[r + 1]`. The windows, categories and
    buckets that its methods take and give are for those nodes alone, and number them from 0.
    """

    def __init__(
        self, search: SplitSearch, first_nodes: Places, comm: Communicator, workers: Workers
    ) -> None:
        self.comm = comm
        self.workers = workers
        self.scoring = search.scoring
        self.sum_layout: SumLayout | None = search.scoring.summed and search.scoring.summed.layout
        self.first_nodes = first_nodes
        self.own = slice(*first_nodes[comm.rank : comm.rank + 2].tolist())
        self.totals = search.frontier.counts[self.own]  # of the nodes that this rank owns
        self._search = search
        by_node: Any = search.best
        best = Candidates._make(array[self.own] for array in by_node)  # views, so `search` sees all
        low, high = np.full((2, len(self.totals)), np.nan)
        self.cuts = BestCuts(best, np.full(len(low), NO_POSITION, np.int32), low, high)

    def add_up(self, tables: Counts, first_slots: Places) -> Counts:
        """Collective. Send each table to its owner, and return the totals of this rank's own.

        The tables that rank r owns start at `tables[first_slots[r]]`.
        """
        comm, sizes = self.comm, np.diff(first_slots)
        if comm.size == 1:
            return tables
        parts, _ = comm.alltoall(tables, sizes, np.full(comm.size, sizes[comm.rank]))
        return np.asarray(
            parts.reshape(comm.size, -1, tables.shape[1]).sum(axis=0, dtype=tables.dtype)
        )

    def search_categories(self, categories: Categories, tables: Counts) -> None:
        """Find each node's best subset of categories. Call it before `search_windows`."""
        if not len(categories.columns):
            return
        most, rule = int(categories.n_codes.max()), (self.totals, self.scoring)

        def search_run(nodes: range) -> Ints:
            members = np.empty(((len(nodes) + 1) * most, 3), np.int32)
            room, ends = subset_room(most, tables), (nodes.start, nodes.stop)
            count = search_categories(
                categories, tables, *ends, *rule, room, self.cuts.best, members
            )
            return members[:count] + np.array([self.own.start, 0, 0], np.int32)

        runs = runs_of_even_work(np.ones(len(self.totals)), self.workers.count)
        for members in self.workers.map(search_run, runs):
            self._search.keep_subsets(members)

    def search_windows(self, windows: Windows, tables: Counts) -> tuple[Found, Ints]:
        """Score the cuts between buckets, and find the buckets in which a cut could still win.

        Returns those live buckets, and a (windows, 2) array of the first and last bucket of each
        window that have any rows.
        """
        classes, occupied = tables.shape[1], np.empty((len(windows.column), 2), np.int32)
        slots_before = np.concatenate([[0], np.cumsum(windows.buckets + 1)])[windows.node_starts]
        node_slots = np.diff(slots_before)

        def search_run(nodes: range) -> Live:
            most = int(node_slots[nodes.start : nodes.stop].max(initial=0))
            sums, positions = np.empty((most, classes), tables.dtype), np.empty(most, np.int32)
            room = SearchRoom(sums, positions, *np.zeros((2, classes), tables.dtype))
            live = _room_for_live(slots_before[nodes.stop] - slots_before[nodes.start], tables)
            rule = (nodes.start, nodes.stop, self.totals, self.scoring)
            count = search_windows(windows, tables, *rule, room, self.cuts, live, occupied)
            return Live._make(array[:count] for array in live)

        parts = self.workers.map(search_run, runs_of_even_work(node_slots, self.workers.count))
        window, bucket, bound, before = map(np.concatenate, zip(*parts, strict=True))
        node = (windows.node_starts.searchsorted(window, "right") - 1).astype(np.int32)
        # A bucket that was live when the kernel reached it may have been beaten since.
        kept = np.flatnonzero(bound > self.cuts.best.score[node])
        window, first_slot = window[kept], windows.first_slot[window[kept]]
        slot = first_slot + bucket[kept]
        missing = tables[first_slot + windows.buckets[window]]
        buckets = Buckets(node[kept], windows.column[window], bound[kept], before[kept], missing)
        return Found(buckets, window, slot, rows_of(tables[slot]).astype(np.int32)), occupied

    def finish(self) -> None:
        """Work out each best cut's value from its two neighbours. No bucket may still be live."""
        write_cuts(self.cuts)


def _room_for_live(size: int, like: Counts) -> Live:
    """Make room for every bucket to be live. Few are, and unwritten memory costs nothing."""
    window, bucket = np.empty((2, size), np.int32)
    return Live(window, bucket, np.empty(size), np.empty((size, like.shape[1]), like.dtype))
