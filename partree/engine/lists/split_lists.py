"""SPRINT's data structure: attribute lists that carry labels, and are split with their nodes.

How a list learns each entry's branch is up to the strategy.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import SLOTS, Shard
from partree.engine.frontier import Descent
from partree.engine.lists.attribute_list import AttributeList, list_tests, rows_in
from partree.engine.lists.building import build_lists
from partree.engine.lists.search import BATCH_CELLS, Offer
from partree.kernels import dealing, probe
from partree.kernels.arrays import Ints
from partree.kernels.entries import NodeLists
from partree.options import Layout
from partree.storage.store import Block

Bytes = NDArray[np.uint8]
# A run of row ids, and what gives a value for any of them, counted from the run's start.
RowBatch = tuple[range, Callable[[Ints], NDArray[Any]]]


class SplitLists:
    def __init__(
        self, shard: Shard, comm: Communicator, layout: Layout, columns: Sequence[int] | None = None
    ) -> None:
        """Collective."""
        self._has_later_ranks = comm.rank < comm.size - 1
        self.lists = build_lists(shard, comm, layout, "row and label", columns)
        self._counts: list[Ints | None] = [None] * len(self.lists)
        longest = max((each.longest_stretch for each in self.lists), default=0)
        self._spare = np.empty(longest + 1, np.int64)
        if shard.nodes > 1:
            found = self.look_up_in_batches(_batches_of_slots(shard, comm), np.int32)
            for attribute, blocks in zip(self.lists, found, strict=True):
                slots = (block.read(0) for block in blocks)
                group_by_slot(attribute, slots, shard.nodes)

    @property
    def offers(self) -> list[Offer]:
        pairs = zip(self.lists, self._counts, strict=True)
        return [Offer(attribute, attribute.read, counts) for attribute, counts in pairs]

    def rows_of_smaller_children(self, descent: Descent) -> Iterator[Ints]:
        """From this rank's entries of the winning lists."""
        room = self._spare.view(np.int32)
        yield room[:0]
        for attribute in (each for each in self.lists if each.column in descent.winning_columns):
            for lists in attribute.scan():
                tests = list_tests(attribute.column, lists.values, descent.splits)
                yield room[: probe.rows_taking(lists, tests, descent.smaller_child, room)].copy()

    def look_up_in_batches(self, batches: Iterable[RowBatch], dtype: Any) -> list[list[Block]]:
        """A value for each entry, by list and stretch. Each batch costs a pass over the lists."""
        found: list[dict[int, Block]] = [{} for _ in self.lists]
        for batch, values_of in batches:
            for attribute, blocks in zip(self.lists, found, strict=True):
                for place in range(len(attribute.stretches)):
                    rows = rows_in(attribute.read(place, with_values=False)) - batch.start
                    values = (
                        blocks[place].read(0) if place in blocks else np.empty_like(rows, dtype)
                    )
                    inside = np.flatnonzero((rows >= 0) & (rows < len(batch)))
                    values[inside] = values_of(rows[inside])
                    blocks[place] = attribute.store.keep(values)
        return [list(blocks.values()) for blocks in found]

    def split_by_probe(self, marks: Bytes, descent: Descent) -> None:
        """`marks` has a bit for each row, which is set in the smaller children."""
        for index, attribute in enumerate(self.lists):
            places = range(len(attribute.stretches))
            stretches = ((attribute.read(place, with_values=False), marks) for place in places)
            self._split(index, stretches, descent.smaller_child, descent)

    def split_by_branches(
        self, index: int, stretches: Iterable[tuple[NodeLists, Bytes]], descent: Descent
    ) -> None:
        """Split one list, given each of its stretches with a byte for each entry."""
        self._split(index, stretches, descent.smaller_child[:0], descent)

    def _split(
        self,
        index: int,
        stretches: Iterable[tuple[NodeLists, Bytes]],
        marked: Ints,
        descent: Descent,
    ) -> None:
        """As in the paper, the class counts that later ranks need are gathered on the way."""
        attribute, totals = self.lists[index], descent.frontier.counts
        counting = (
            self._has_later_ranks
            and not (attribute.is_whole or attribute.is_categorical or attribute.has_missing)
            and totals.size * len(self.lists) <= BATCH_CELLS
        )
        counts = np.zeros_like(totals) if counting else totals[:0]
        for place, (lists, marks) in enumerate(stretches):
            starts = np.empty(len(totals) + 1, np.int64)
            probe.split_lists(lists, marks, marked, descent.slot_pairs, self._spare, starts, counts)
            attribute.replace(place, lists.entries, starts)
        self._counts[index] = counts if counting else None


def group_by_slot(attribute: AttributeList, slots: Iterable[Ints], nodes: int) -> None:
    """Split a new list among many nodes at once, given the slots of each stretch's entries."""
    for place, own in enumerate(slots):
        starts, order = starts_of(np.bincount(own, minlength=nodes)), np.empty(len(own), np.int64)
        dealing.dealing_order(own, starts.copy(), order)
        entries = attribute.read(place, with_values=False).entries
        attribute.replace(place, entries.take(order), starts)


def _batches_of_slots(shard: Shard, comm: Communicator) -> Iterator[RowBatch]:
    step = shard.store.room_for(8)
    for start in range(0, shard.total_rows, step):
        own = np.clip([start - shard.first_row, start + step - shard.first_row], 0, shard.own_rows)
        slots, _ = comm.allgather(shard.read(SLOTS, *own.tolist()))
        yield range(start, start + len(slots)), slots.take
