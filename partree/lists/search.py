"""One level's search for splits, over lists whose sections lie on different ranks.

A run of equal values may span ranks, and a node may have no entry on several ranks in a row. Both
are dealt with here: each rank learns, for each node, the class counts and the greatest value of
all earlier sections.
"""

import numpy as np

from partree.comm.communicator import Communicator, starts_of
from partree.growth.election import SubsetMembers, elect
from partree.growth.frontier import Decisions, Frontier
from partree.kernels import count_tables, cuts
from partree.kernels.entries import NodeLists
from partree.kernels.scoring import Scoring, no_candidates
from partree.kernels.subsets import subset_room
from partree.lists.attribute_list import AttributeList


class SplitSearch:
    """Offer it each attribute's list, then elect. Every method is collective."""

    def __init__(self, frontier: Frontier, scoring: Scoring, comm: Communicator) -> None:
        self._frontier = frontier
        self._scoring = scoring
        self._comm = comm
        self._classes = frontier.counts.shape[1]
        self._best = no_candidates(len(frontier), self._classes)
        self._members: list[SubsetMembers] = []

    def scan(self, attribute: AttributeList, lists: NodeLists) -> None:
        if attribute.is_categorical:
            self._scan_categories(attribute.column, lists)
            return
        around = self._surroundings(attribute, lists)
        totals, left = self._frontier.counts, np.empty(self._classes, np.int32)
        cuts.scan_cuts(lists, attribute.column, totals, around, self._scoring, left, self._best)

    def elect(self) -> Decisions:
        return elect(self._best, self._members, self._frontier, self._comm)

    def _surroundings(self, attribute: AttributeList, lists: NodeLists) -> cuts.Surroundings:
        comm, totals = self._comm, self._frontier.counts
        is_last = comm.rank == comm.size - 1
        below, previous, missing = totals[:0], np.empty(0), totals[:0]
        if comm.size > 1:
            counts, last_values = np.zeros_like(totals), np.full(len(totals), -np.inf)
            if not is_last:
                cuts.summarise_sections(lists, counts, last_values)
            below, previous = comm.exscan(counts, "sum"), comm.exscan(last_values, "max")
        if attribute.has_missing:
            missing = np.zeros_like(totals)
            cuts.count_missing(lists, missing)
            missing = comm.allreduce(missing, "sum")
        return cuts.Surroundings(below, previous, missing, is_last)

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
        self._members.append((column, members[:count].copy()))
