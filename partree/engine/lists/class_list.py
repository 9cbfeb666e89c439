"""SLIQ's data structures: the class list, and attribute lists that are never split.

The *class list* has a *record* for each row, which packs its class and its leaf into an int32. A
leaf is an open node's number, or CLOSED. Which rank holds which part of the class list, and how
look-ups reach it, is up to the strategy. attribute_list.py defines the lists' words.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import LABELS, OPEN_NODES, Shard
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.attribute_list import AttributeList, list_tests
from partree.engine.lists.building import build_lists
from partree.engine.lists.external_sort import row_runs
from partree.engine.lists.search import Offer, SplitSearch
from partree.errors import InputError
from partree.kernels import class_list as kernels
from partree.kernels.arrays import Counts, Floats, Ints
from partree.kernels.entries import NodeLists
from partree.kernels.scoring import Scoring
from partree.options import Layout
from partree.storage.store import Block


def first_records(shard: Shard) -> Ints:
    """Make the class-list records of this rank's rows, as they are when growth starts."""
    records, class_bits = np.empty(shard.own_rows, np.int32), (shard.n_classes - 1).bit_length()
    _check_room(shard.n_open_nodes, class_bits)
    for start, stop in row_runs(shard):
        records[start:stop] = shard.read(LABELS, start, stop)
        if shard.n_open_nodes > 1:
            records[start:stop] |= shard.read(OPEN_NODES, start, stop) << class_bits
    return records


class ClassList:
    """The records of a run of rows, whose ids start at `first_row`."""

    def __init__(self, records: Ints, first_row: int, classes: int) -> None:
        self._records = records
        self._first_row = first_row
        self._class_bits = (classes - 1).bit_length()

    def look_up(self, rows: Ints) -> Ints:
        records = np.empty_like(rows)
        kernels.look_up(self._records, self._first_row, rows, records)
        return records

    def update(self, batches: Iterable[Ints]) -> None:
        """Apply all of a level's (row id, new leaf) pairs. A row that gets none becomes closed."""
        self._records |= kernels.CLOSED << self._class_bits
        for updates in batches:
            kernels.apply_updates(self._records, self._first_row, self._class_bits, updates)


@dataclass(frozen=True, kw_only=True)
class _UngroupedOffer(Offer):
    """An offer of a SLIQ list, which is sorted by value and not grouped by leaf.

    It takes its summaries for other ranks from the ungrouped list. So the list is grouped only once
    a level, for the scan itself.
    """

    found: list[Block]  # by stretch: the records that were looked up

    def summarise(self, counts: Counts, last_values: Floats) -> None:
        for lists, found in zip(self.attribute.scan(), self.found, strict=True):
            present = found.read(0, 0, _count_present(lists))
            kernels.summarise_leaves(lists, present, counts, last_values)

    def count_missing(self, place: int, counts: Counts) -> None:
        lists = self.attribute.read(place)
        present = _count_present(lists)
        missing = lists._replace(entries=lists.entries[present:])
        records = self.found[place].read(0, present)
        kernels.summarise_leaves(missing, records, counts, np.empty(len(counts)))


def _count_present(lists: NodeLists) -> int:
    """Count the entries that have a value. In a SLIQ list, all missing ones come last."""
    if not np.isnan(lists.values[-1:]).any():
        return len(lists.entries)
    return int(np.searchsorted(lists.entries, (len(lists.values) - 1) << lists.packing.key_shift))


class SliqLists:
    """This rank's attribute lists, and a SLIQ level's two passes over them.

    The first pass, `find_splits`, looks up each entry's record and searches. The second, `updates`,
    works out the rows' new leaves.
    """

    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        self._lists = build_lists(shard, comm, layout, "row")
        self._store = shard.store
        self._scoring = scoring
        self._comm = comm
        self._class_bits = (shard.n_classes - 1).bit_length()
        # Working memory: one stretch's entries, grouped by leaf.
        self._grouped = np.empty(max(each.longest_stretch for each in self._lists), np.int64)
        self._last_grouped: tuple[int, int] | None = None  # the column and stretch that it holds
        # By column, then stretch: the records that the first pass looked up, and where each leaf's
        # entries start once they are grouped.
        self._found: dict[int, list[Block]] = {}

    def find_splits(
        self, frontier: Frontier, look_up: Callable[[AttributeList, Ints], Ints]
    ) -> Decisions:
        """Collective. Find each leaf's best split.

        `look_up` is given a list and some of its row ids, and returns their class-list records.
        """
        _check_room(len(frontier), self._class_bits)
        offers = []
        for attribute in self._lists:
            self._found.pop(attribute.column, None)
            found = self._found[attribute.column] = [
                self._look_up(attribute, place, len(frontier), look_up)
                for place in range(len(attribute.stretches))
            ]
            offers.append(
                _UngroupedOffer(attribute, partial(self._by_leaf, attribute), found=found)
            )
        self._last_grouped = None
        search = SplitSearch(frontier, self._scoring, self._comm)
        search.scan(offers)
        return search.elect()

    def updates(self, descent: Descent) -> Iterator[Ints]:
        """Collective. Yield batches of (row id, new leaf), from the lists that won each leaf."""
        return self._store.in_batches(self._updates(descent), self._comm)

    def _look_up(
        self,
        attribute: AttributeList,
        place: int,
        leaves: int,
        look_up: Callable[[AttributeList, Ints], Ints],
    ) -> Block:
        """Look up the records of one stretch, and drop its entries whose leaves are closed.

        Returns a block of the remaining records, and of where each leaf will start once grouped.
        """
        entries = attribute.read(place, with_values=False).entries
        with self._comm.meter.phase("lookup"):
            rows = np.empty(len(entries), np.int32)
            kernels.list_rows(entries, attribute.packing, rows)
            records = look_up(attribute, rows)
        sizes = np.zeros(leaves, np.int64)
        live = kernels.drop_closed(entries, records, self._class_bits, sizes)
        if live < len(entries):
            attribute.replace(place, entries, np.array([0, live]))
        return self._store.keep(records[:live], starts_of(sizes))

    def _by_leaf(self, attribute: AttributeList, place: int) -> NodeLists:
        """Return one stretch grouped by leaf, in working memory that the next call overwrites.

        The paper updates a histogram for each leaf as it walks the list. Grouping the entries first
        does the same sums in cache, with SPRINT's scan.
        """
        lists = attribute.read(place)
        records, starts = self._found[attribute.column][place].read_all()
        if self._last_grouped != (attribute.column, place):
            self._last_grouped = (attribute.column, place)
            cursors = starts.copy()
            kernels.group_by_leaf(lists.entries, records, lists.packing, cursors, self._grouped)
        return lists._replace(entries=self._grouped, starts=starts)

    def _updates(self, descent: Descent) -> Iterator[Ints]:
        room = self._grouped.view(np.int32).reshape(-1, 2)
        yield room[:0]  # `in_batches` needs a first part, even if this rank has no winning list
        for attribute in (each for each in self._lists if each.column in descent.winning_columns):
            for lists, found in zip(attribute.scan(), self._found[attribute.column], strict=True):
                tests = list_tests(attribute.column, lists.values, descent.splits)
                count = kernels.list_updates(
                    lists.entries, found.read(0), lists.packing, tests, descent.child_pairs, room
                )
                yield room[:count].copy()


def _check_room(leaves: int, class_bits: int) -> None:
    """Raise InputError if this many leaves cannot be numbered in a record beside the class."""
    if leaves > 2 ** (31 - class_bits):
        raise InputError(
            f"{leaves:,} open nodes and this many classes do not fit SLIQ's class list. Use "
            "--algorithm sprint, or limit the tree"
        )
