"""One level's search for splits, over lists whose sections lie on different ranks.

A run of equal values may span ranks, and a node may have no entry on several ranks in a row. Both
are dealt with here: each rank learns, for each node, the class counts and the greatest value of all
earlier sections. On disk it carries the same two from each stretch to the next.

A value is *present* if it is not missing. attribute_list.py defines sections and stretches.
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
from partree.kernels.arrays import Amounts, Counts, Flags, Floats, FloatTable, IntTable, Places
from partree.kernels.entries import NodeLists
from partree.kernels.scoring import Scoring, no_candidates
from partree.kernels.subset_room import subset_room
from partree.storage.store import Store

BATCH_CELLS = 2**22  # lists x open nodes x classes, in one message
_WORD_BYTES = 20  # for a word of a count table: sent, received, and as a member of a subset


@dataclass(frozen=True)
class Offer:
    """This rank's section of one list, as a strategy hands it to the search."""

    attribute: AttributeList
    read: Callable[[int], NodeLists]  # gives the stretch at an index, grouped by open node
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
    # Reads the parts. If nodes have sums, each part comes with its rows' amounts.
    scan: Callable[[], Iterator[tuple[NodeLists, Amounts | None]]]
    store: Store
    n_amounts: int = 0  # of each row


def _without_amounts(offer: Offer) -> Iterator[tuple[NodeLists, None]]:
    return ((lists, None) for lists in offer.scan())


class SplitSearch:
    """Keeps the best split that this rank has seen for each open node of one level.

    Give it every attribute through `scan` or `scan_categories`, or through a `TableSearch` of
    buckets/search.py. Then `elect` chooses among the ranks.
    """

    def __init__(self, frontier: Frontier, scoring: Scoring, comm: Communicator) -> None:
        self.frontier = frontier
        self.scoring = scoring
        self._world = comm  # all ranks, for the election
        self._comm = comm  # the ranks that share the lists
        self._classes = frontier.counts.shape[1]
        self.best = no_candidates(frontier.counts)
        self._members: list[SubsetMembers] = []
        # For PUBLIC: this rank's share of the count of each node's distinct values, by column.
        self.n_values = np.zeros((frontier.census_columns, len(frontier)), np.int32)

    def scan(self, offers: Sequence[Offer]) -> None:
        """Collective. Search these lists.

        Numeric lists that are offered together share their messages, so that the ranks wait less.
        """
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
        """Collective. Choose each node's split from the best of all ranks."""
        decisions = elect(self.best, self._members, self.frontier, self._world)
        if not self.frontier.census_columns:
            return decisions
        splits, n_values = decisions.splits, self._world.allreduce(self.n_values, "sum")
        in_winner = n_values[splits.column, np.arange(len(splits))]
        splits.n_values[:] = np.where(np.isnan(splits.cut), splits.n_codes, in_winner)
        return replace(decisions, n_values=n_values)

    def keep_subsets(self, members: IntTable) -> None:
        """Remember subsets that have just become their nodes' best, as (node, code, branch)."""
        self._members.append((self.best.column[members[:, 0]], members.copy()))

    @contextmanager
    def only_where_allowed(self, column: int) -> Iterator[None]:
        """Inside this block, let no split win in a node that may not test this column.

        Such a node's best score is infinite for the while, so nothing can beat it.
        """
        may_test = self.frontier.may_test
        barred = np.flatnonzero([] if may_test is None else ~may_test[:, column])
        scores = self.best.score[barred]
        self.best.score[barred] = np.inf
        yield
        self.best.score[barred] = scores

    def _scan_cuts(self, offers: Sequence[Offer]) -> None:
        """Collective. Try every cut in this rank's sections of some numeric lists."""
        totals, left = self.frontier.counts, np.empty(self._classes, np.int32)
        is_last = self._comm.rank == self._comm.size - 1
        below, previous = self._earlier_sections(offers)
        missing = iter(self._missing([each for each in offers if each.attribute.has_missing]))
        for offer, own_below, own_previous in zip(offers, below, previous, strict=True):
            column, last = offer.attribute.column, len(offer.attribute.stretches) - 1
            own_missing = next(missing) if offer.attribute.has_missing else totals[:0]
            if last and not len(own_below):  # the first rank too must carry these between stretches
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
        """Collective. Learn each node's class counts and greatest value on all earlier ranks.

        They are (lists, open nodes, classes) and (lists, open nodes). On the first rank, the axis
        of nodes is empty.
        """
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
        """Collective. Count all ranks' missing values, as (lists, open nodes, classes)."""
        missing = np.zeros((len(offers), *self.frontier.counts.shape), np.int32)
        for offer, counts in zip(offers, missing, strict=True):
            for place, stretch in enumerate(offer.attribute.stretches):
                if stretch.has_missing:
                    offer.count_missing(place, counts)
        return self._comm.allreduce(missing, "sum") if offers else missing

    def scan_categories(self, cells: CategoryCells) -> None:
        """Collective. Search one categorical column.

        Each node's counts go to one rank, its owner, which adds them up and tries the subsets. A
        large node is *dense*, and every rank sends its table of categories x classes. For a small
        one it is cheaper to send the cells themselves: see kernels/count_tables.py.

        If the budget cannot hold all nodes' counts, each run of nodes takes a pass over the cells.
        """
        rows, kind = self.frontier.rows, self.frontier.counts.dtype
        table_words, words_per_row = cells.n_codes * self._classes, 1 + cells.n_amounts
        dense_rows = table_words * self._comm.size // words_per_row  # the least of a dense node
        is_dense = rows >= dense_rows
        words = np.full(len(rows), table_words)  # that this rank sends, by node
        if not is_dense.all():
            own_rows = sum(np.diff(lists.starts) for lists, _ in cells.scan())
            words = np.where(is_dense, table_words, own_rows * words_per_row + 1)
        work = np.minimum(rows, dense_rows)  # what its owner reads, in rows. All ranks agree on it
        rows_per_pass = cells.store.room_for(_WORD_BYTES * words_per_row * kind.itemsize / 4)
        passes = np.cumsum(work) // rows_per_pass
        edges = [0, *(np.flatnonzero(np.diff(passes)) + 1).tolist(), len(rows)]
        for run in map(slice, edges, edges[1:]):
            inbox = self._send_to_owners(cells, run.start, is_dense[run], words[run], work[run])
            self._search_inbox(inbox, cells.column, cells.n_codes)

    def _send_to_owners(
        self, cells: CategoryCells, first_node: int, is_dense: Flags, words: Places, work: Places
    ) -> count_tables.Inbox:
        """Collective. Pack the counts of a run of nodes, and send each node's to its owner.

        The three arrays are by node of the run. The owners get runs with about equal `work`.
        """
        comm, starts = self._comm, starts_of(words)
        packed = np.zeros(starts[-1], self.frontier.counts.dtype)
        for lists, amounts in cells.scan():
            own = lists._replace(starts=lists.starts[first_node:])
            scoring = with_amounts(self.scoring, amounts)
            count_tables.pack_tables(own, scoring, is_dense, self._classes, starts[1:], packed)
        shares = np.arange(comm.size + 1) * work.sum() // comm.size
        first_owned = np.searchsorted(np.cumsum(work), shares, "right")  # by rank
        packed, sizes = comm.alltoall(packed, np.diff(starts[first_owned]))
        first, stop = first_owned[comm.rank : comm.rank + 2].tolist()
        senders = starts_of(sizes)[:-1]
        return count_tables.Inbox(packed, senders, first_node + first, is_dense[first:stop])

    def _search_inbox(self, inbox: count_tables.Inbox, column: int, categories: int) -> None:
        """Add up what the ranks sent for the nodes that this one owns, and try their subsets."""
        rows = self.frontier.rows[inbox.first_node :][: len(inbox.is_dense)]
        members = np.empty((np.minimum(rows, categories).sum(), 3), np.int32)
        totals, scoring = self.frontier.counts, with_amounts(self.scoring)
        room = subset_room(categories, totals)
        count = count_tables.search_tables(inbox, column, totals, scoring, room, self.best, members)
        self.keep_subsets(members[:count])
