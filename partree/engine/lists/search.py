"""One level's search for splits, over lists whose sections lie on different ranks.

A run of equal values may span ranks, and a node may have no entry on several ranks in a row. Both
are dealt with here: each rank learns, for each node, the class counts and the greatest value of
all earlier sections. On disk it carries the same two from each stretch to the next.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from partree.comm.communicator import Communicator, starts_of
from partree.engine.election import SubsetMembers, elect
from partree.engine.frontier import Decisions, Frontier
from partree.engine.lists.attribute_list import NO_LIST, AttributeList
from partree.engine.summing import with_amounts
from partree.kernels import count_tables, cuts, sections
from partree.kernels.arrays import Amounts, Counts, Floats, FloatTable, IntTable
from partree.kernels.entries import NodeLists
from partree.kernels.scoring import Scoring, no_candidates
from partree.kernels.subset_room import subset_room
from partree.storage.store import Store

BATCH_CELLS = 2**22  # lists x open nodes x classes, in one message
_WORD_BYTES = 20  # for a word of a count table: sent, received, and as a member of a subset


@dataclass(frozen=True)
class Offer:
    """This rank's section of one list, as the search reads it."""

    attribute: AttributeList
    read: Callable[[int], NodeLists]  # one of its stretches, grouped by open node
    counts: Counts | None = None  # of this rank's present values by node, if already known

    def scan(self) -> Iterator[NodeLists]:
        return map(self.read, range(len(self.attribute.stretches)))

    def summarise(self, counts: Counts, last_values: Floats) -> None:
        """Fill in the class counts and the greatest of each node's present values."""
        if is_known := self.counts is not None:
            counts[:] = self.counts
        for lists in self.scan():
            sections.summarise_sections(lists, is_known, counts, last_values)

    def count_missing(self, place: int, counts: Counts) -> None:
        """Add the class counts of each node's missing values, in one stretch."""
        sections.count_missing(self.read(place), counts)


class CategoryCells(NamedTuple):
    """This rank's cells of a categorical column, in parts that are each grouped by open node."""

    column: int
    n_codes: int
    scan: Callable[[], Iterator[tuple[NodeLists, Amounts | None]]]  # with the amounts of their rows
    store: Store
    n_amounts: int = 0


def _without_amounts(offer: Offer) -> Iterator[tuple[NodeLists, None]]:
    return ((lists, None) for lists in offer.scan())


class SplitSearch:
    """Offer it each attribute's list, then elect. Every method is collective."""

    def __init__(self, frontier: Frontier, scoring: Scoring, comm: Communicator) -> None:
        self.frontier = frontier
        self.scoring = scoring
        self._world = self._comm = comm
        self._classes = frontier.counts.shape[1]
        self.best = no_candidates(frontier.counts)
        self._members: list[SubsetMembers] = []
        self.n_values = np.zeros((frontier.census_columns, len(frontier)), np.int32)

    def scan(self, offers: Sequence[Offer]) -> None:
        """Numeric lists that are offered together share their messages, so ranks wait less."""
        if any(offer.attribute.is_whole for offer in offers):
            self._comm = Communicator()  # such a list has no sections on other ranks
        numeric = [offer for offer in offers if not offer.attribute.is_categorical]
        step = max(BATCH_CELLS // self.frontier.counts.size, 1)
        for start in range(0, len(numeric), step):
            self._scan_cuts(numeric[start : start + step])
        for offer in offers:
            if offer.attribute.is_categorical:
                attribute = offer.attribute
                n_codes = attribute.stretches[0].values.lengths[0]
                scan = partial(_without_amounts, offer)
                self.scan_categories(
                    CategoryCells(attribute.column, n_codes, scan, attribute.store)
                )

    def elect(self) -> Decisions:
        decisions = elect(self.best, self._members, self.frontier, self._world)
        if not self.frontier.census_columns:
            return decisions
        splits, n_values = decisions.splits, self._world.allreduce(self.n_values, "sum")
        in_winner = n_values[splits.column, np.arange(len(splits))]
        splits.n_values[:] = np.where(np.isnan(splits.cut), splits.n_codes, in_winner)
        return replace(decisions, n_values=n_values)

    def keep(self, members: IntTable) -> None:
        """Rows of (node, code, branch), for subsets that have just become their nodes' best."""
        self._members.append((self.best.column[members[:, 0]], members.copy()))

    @contextmanager
    def only_where_allowed(self, column: int) -> Iterator[None]:
        """Meanwhile, no split can win in a node that may not test this column."""
        may_test = self.frontier.may_test
        barred = np.flatnonzero([] if may_test is None else ~may_test[:, column])
        scores, self.best.score[barred] = self.best.score[barred], np.inf
        yield
        self.best.score[barred] = scores

    def _scan_cuts(self, offers: Sequence[Offer]) -> None:
        totals, left = self.frontier.counts, np.empty(self._classes, np.int32)
        is_last = self._comm.rank == self._comm.size - 1
        below, previous = self._earlier_sections(offers)
        missing = iter(self._missing([each for each in offers if each.attribute.has_missing]))
        for offer, own_below, own_previous in zip(offers, below, previous, strict=True):
            column, last = offer.attribute.column, len(offer.attribute.stretches) - 1
            own_missing = next(missing) if offer.attribute.has_missing else totals[:0]
            if last and not len(own_below):
                own_below, own_previous = np.zeros_like(totals), np.full(len(totals), -np.inf)
            for place, lists in enumerate(offer.scan()):
                ends_list = is_last and place == last
                around = sections.Surroundings(own_below, own_previous, own_missing, ends_list)
                cuts.scan_cuts(lists, column, totals, around, self.scoring, left, self.best)
                if self.frontier.census_columns and column != NO_LIST:
                    sections.count_values(lists, around, self.n_values[column])
                if place < last:
                    sections.summarise_sections(lists, False, own_below, own_previous)

    def _earlier_sections(self, offers: Sequence[Offer]) -> tuple[Counts, FloatTable]:
        """(lists, open nodes, classes) and (lists, open nodes), with no nodes on the first rank."""
        comm = self._comm
        nodes = len(self.frontier) if comm.size > 1 else 0
        counts = np.zeros((len(offers), nodes, self._classes), np.int32)
        last_values = np.full((len(offers), nodes), -np.inf)
        if comm.rank < comm.size - 1:
            for place, offer in enumerate(offers):
                offer.summarise(counts[place], last_values[place])
        below, previous = comm.exscan(counts, "sum"), comm.exscan(last_values, "max")
        return (below, previous) if comm.rank else (counts[:, :0], last_values[:, :0])

    def _missing(self, offers: Sequence[Offer]) -> Counts:
        """(lists, open nodes, classes), over all ranks."""
        missing = np.zeros((len(offers), *self.frontier.counts.shape), np.int32)
        for offer, counts in zip(offers, missing, strict=True):
            for place, stretch in enumerate(offer.attribute.stretches):
                if stretch.has_missing:
                    offer.count_missing(place, counts)
        return self._comm.allreduce(missing, "sum") if offers else missing

    def scan_categories(self, cells: CategoryCells) -> None:
        """On disk, each run of nodes whose tables fit in memory takes a pass over the list."""
        categories, rows = cells.n_codes, self.frontier.rows
        words_a_row, kind = 1 + cells.n_amounts, self.frontier.counts.dtype
        dense_rows = categories * self._classes * self._comm.size // words_a_row
        sparse = cells.scan() if rows.min() < dense_rows else ()
        own_rows = sum(np.diff(lists.starts) for lists, _ in sparse)
        words = np.where(rows >= dense_rows, categories * self._classes, own_rows * words_a_row + 1)
        work = np.minimum(rows, dense_rows)
        passes = np.cumsum(work) // cells.store.room_for(
            _WORD_BYTES * words_a_row * kind.itemsize / 4
        )
        edges = [0, *(np.flatnonzero(np.diff(passes)) + 1).tolist(), len(rows)]
        for run in map(slice, edges, edges[1:]):
            is_dense, ends = rows[run] >= dense_rows, starts_of(words[run])
            packed = np.zeros(ends[-1], kind)
            for lists, amounts in cells.scan():
                own = lists._replace(starts=lists.starts[run.start :])
                scoring = with_amounts(self.scoring, amounts)
                count_tables.pack_tables(own, scoring, is_dense, self._classes, ends[1:], packed)
            # Each node has a coordinator. They take runs of nodes with about as much to read.
            shares = np.arange(self._comm.size + 1) * work[run].sum() // self._comm.size
            first_nodes = np.searchsorted(np.cumsum(work[run]), shares, "right")
            packed, sizes = self._comm.alltoall(packed, np.diff(ends[first_nodes]))
            first, stop = first_nodes[self._comm.rank : self._comm.rank + 2].tolist()
            senders = starts_of(sizes)[:-1]
            inbox = count_tables.Inbox(packed, senders, run.start + first, is_dense[first:stop])
            self._search_inbox(inbox, cells.column, categories)

    def _search_inbox(self, inbox: count_tables.Inbox, column: int, categories: int) -> None:
        rows = self.frontier.rows[inbox.first_node :][: len(inbox.is_dense)]
        members = np.empty((np.minimum(rows, categories).sum(), 3), np.int32)
        rule = (
            self.frontier.counts,
            with_amounts(self.scoring),
            subset_room(categories, self.frontier.counts),
        )
        count = count_tables.search_tables(inbox, column, *rule, self.best, members)
        self.keep(members[:count])
