"""SLIQ's data structures: the class list, and attribute lists that are never split.

Which rank holds which part of the class list, and how look-ups reach it, is up to the strategy.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Shard
from partree.errors import InputError
from partree.growth.frontier import Decisions, Descent, Frontier
from partree.kernels import class_list as kernels
from partree.kernels.scoring import Scoring
from partree.lists.attribute_list import AttributeList, build_lists
from partree.lists.search import Offer, SplitSearch
from partree.options import Layout

Ints = NDArray[np.int32]


class ClassList:
    """The packed (class, leaf) of a run of rows. All start in the root."""

    def __init__(self, labels: Ints, first_row: int, classes: int) -> None:
        self._records = labels.copy()
        self._first_row = first_row
        self._class_bits = (classes - 1).bit_length()

    def look_up(self, rows: Ints) -> Ints:
        records = np.empty_like(rows)
        kernels.look_up(self._records, self._first_row, rows, records)
        return records

    def update(self, updates: Ints) -> None:
        """Apply a level's (row id, new leaf) pairs, all at once."""
        kernels.apply_updates(self._records, self._first_row, self._class_bits, updates)


class SliqLists:
    """The two passes of a SLIQ level over this rank's sections."""

    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        self._lists = build_lists(shard, comm, layout, with_labels=False)
        self._scoring = scoring
        self._comm = comm
        self._class_bits = (shard.n_classes - 1).bit_length()
        self._grouped = np.empty(max(len(each.entries) for each in self._lists), np.int64)
        # What the first pass looked up for each entry, which the second needs again.
        self._records: dict[int, Ints] = {}

    def find_splits(
        self, frontier: Frontier, look_up: Callable[[AttributeList, Ints], Ints]
    ) -> Decisions:
        """Collective. `look_up` gives the class list's records for some of a list's rows."""
        if len(frontier) > 2 ** (31 - self._class_bits):
            raise InputError(
                f"{len(frontier):,} open nodes and this many classes do not fit SLIQ's class "
                "list. Use --algorithm sprint, or limit the tree"
            )
        search = SplitSearch(frontier, self._scoring, self._comm)
        for attribute in self._lists:
            with self._comm.meter.phase("lookup"):
                rows = np.empty(len(attribute.entries), np.int32)
                kernels.list_rows(attribute.entries, attribute.packing, rows)
                records = look_up(attribute, rows)
            sizes = np.zeros(len(frontier), np.int64)
            live = kernels.drop_closed(attribute.entries, records, self._class_bits, sizes)
            attribute.entries = attribute.entries[:live]
            self._records[attribute.column] = records
            # The paper updates one histogram a leaf as it walks the list. Grouping the entries by
            # leaf first does the same sums in cache, with the scan that SPRINT uses.
            starts, grouped = starts_of(sizes), self._grouped
            kernels.group_by_leaf(
                attribute.entries, records, attribute.packing, starts.copy(), grouped
            )
            search.scan([Offer(attribute, attribute.by_node(grouped, starts))])
        return search.elect()

    def updates(self, descent: Descent) -> Ints:
        """(row id, new leaf) for each entry here of a list that won its leaf."""
        parts = [np.empty((0, 2), np.int32)]
        for attribute in (each for each in self._lists if each.column in descent.winning_columns):
            records = self._records[attribute.column]
            room = self._grouped.view(np.int32).reshape(-1, 2)
            tests = attribute.tests(descent.splits)
            count = kernels.list_updates(
                attribute.entries, records, attribute.packing, tests, descent.slot_pairs, room
            )
            parts.append(room[:count].copy())
        return np.concatenate(parts)
