"""One level's search for splits, over lists whose sections lie on different ranks.

A run of equal values may span ranks, and a node may have no entry on several ranks in a row. Both
are dealt with here: each rank learns, for each node, the class counts and the greatest value of
all earlier sections.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from partree.comm.communicator import Communicator, starts_of
from partree.growth.election import SubsetMembers, elect
from partree.growth.frontier import Decisions, Frontier
from partree.kernels import count_tables, cuts
from partree.kernels.arrays import Counts, FloatTable, IntTable
from partree.kernels.counted import Counted, search_counted
from partree.kernels.entries import NodeLists
from partree.kernels.scoring import Scoring, no_candidates
from partree.kernels.subsets import subset_room
from partree.lists.attribute_list import AttributeList

BATCH_CELLS = 2**22  # lists x open nodes x classes, in one message


class Offer(NamedTuple):
    attribute: AttributeList
    lists: NodeLists
    counts: Counts | None = None  # of this rank's present values by node, if already known


class SplitSearch:
    """Offer it each attribute's list, then elect. Every method is collective."""

    def __init__(self, frontier: Frontier, scoring: Scoring, comm: Communicator) -> None:
        self._frontier = frontier
        self._scoring = scoring
        self._world = self._comm = comm
        self._classes = frontier.counts.shape[1]
        self._best = no_candidates(len(frontier), self._classes)
        self._members: list[SubsetMembers] = []

    def scan(self, offers: Sequence[Offer]) -> None:
        """Numeric lists that are offered together share their messages, so ranks wait less."""
        if any(offer.attribute.is_whole for offer in offers):
            self._comm = Communicator()  # such a list has no sections on other ranks
        numeric = [offer for offer in offers if not offer.attribute.is_categorical]
        step = max(BATCH_CELLS // self._frontier.counts.size, 1)
        for start in range(0, len(numeric), step):
            self._scan_cuts(numeric[start : start + step])
        for attribute, lists, _ in offers:
            if attribute.is_categorical:
                self._scan_categories(attribute.column, lists)

    def scan_counted(self, counted: Counted, tables: Counts, first_node: int) -> None:
        """For a run of nodes, whose tables have been added up over the ranks. Not collective."""
        most = int(np.diff(counted.first_slots).max())
        members = np.empty((len(tables) // len(counted.values) * most, 3), np.int32)
        rule = (self._frontier.counts, self._scoring, subset_room(most, self._classes))
        count = search_counted(counted, tables, first_node, *rule, self._best, members)
        self._keep(members[:count])

    def elect(self) -> Decisions:
        return elect(self._best, self._members, self._frontier, self._world)

    def _keep(self, members: IntTable) -> None:
        self._members.append((self._best.column[members[:, 0]], members.copy()))

    def _scan_cuts(self, offers: Sequence[Offer]) -> None:
        totals, left = self._frontier.counts, np.empty(self._classes, np.int32)
        is_last = self._comm.rank == self._comm.size - 1
        below, previous = self._earlier_sections(offers)
        missing = iter(self._missing([lists for each, lists, _ in offers if each.has_missing]))
        for place, (attribute, lists, _) in enumerate(offers):
            own_missing = next(missing) if attribute.has_missing else totals[:0]
            around = cuts.Surroundings(below[place], previous[place], own_missing, is_last)
            cuts.scan_cuts(lists, attribute.column, totals, around, self._scoring, left, self._best)

    def _earlier_sections(self, offers: Sequence[Offer]) -> tuple[Counts, FloatTable]:
        """(lists, open nodes, classes) and (lists, open nodes), with no nodes on the first rank."""
        comm = self._comm
        nodes = len(self._frontier) if comm.size > 1 else 0
        counts = np.zeros((len(offers), nodes, self._classes), np.int32)
        last_values = np.full((len(offers), nodes), -np.inf)
        if comm.rank < comm.size - 1:
            for place, (_, lists, known) in enumerate(offers):
                if known is not None:
                    counts[place] = known
                cuts.summarise_sections(lists, known is not None, counts[place], last_values[place])
        below, previous = comm.exscan(counts, "sum"), comm.exscan(last_values, "max")
        return (below, previous) if comm.rank else (counts[:, :0], last_values[:, :0])

    def _missing(self, all_lists: Sequence[NodeLists]) -> Counts:
        """(lists, open nodes, classes), over all ranks."""
        missing = np.zeros((len(all_lists), *self._frontier.counts.shape), np.int32)
        for lists, counts in zip(all_lists, missing, strict=True):
            cuts.count_missing(lists, counts)
        return self._comm.allreduce(missing, "sum") if all_lists else missing

    def _scan_categories(self, column: int, lists: NodeLists) -> None:
        """Each node has a coordinator, which sums its count tables and searches its subsets."""
        comm, rows, categories = self._comm, self._frontier.rows, len(lists.values)
        cells = categories * self._classes
        is_dense = rows >= cells * comm.size
        edges = starts_of(np.where(is_dense, cells, np.diff(lists.starts) + 1))
        words = np.zeros(edges[-1], np.int32)
        count_tables.pack_tables(lists, is_dense, self._classes, edges[1:], words)

        # Coordinators take runs of nodes with about the same amount to read.
        work = np.cumsum(np.minimum(rows, cells * comm.size))
        first_nodes = np.searchsorted(
            work, np.arange(comm.size + 1) * work[-1] // comm.size, "right"
        )
        words, sizes = comm.alltoall(words, np.diff(edges[first_nodes]))
        first, stop = first_nodes[comm.rank : comm.rank + 2].tolist()
        inbox = count_tables.Inbox(words, starts_of(sizes)[:-1], first, is_dense[first:stop])
        members = np.empty((np.minimum(rows[first:stop], categories).sum(), 3), np.int32)
        room = subset_room(categories, self._classes)
        count = count_tables.search_tables(
            inbox, column, self._frontier.counts, self._scoring, room, self._best, members
        )
        self._keep(members[:count])
