"""SPRINT's data structure: attribute lists that carry labels, and are split with their nodes.

A list *wins* a node if the node's split tests its column. How the other lists learn each entry's
branch is up to the strategy. attribute_list.py defines entries, sections and stretches.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import OPEN_NODES, Shard
from partree.engine.frontier import Descent
from partree.engine.lists.attribute_list import AttributeList, list_tests, row_ids_of
from partree.engine.lists.building import build_lists
from partree.engine.lists.search import BATCH_CELLS, Offer
from partree.kernels import dealing, probe
from partree.kernels.arrays import Ints
from partree.kernels.entries import NodeLists
from partree.options import Layout
from partree.storage.store import Block

Bytes = NDArray[np.uint8]
# A run of row ids, and a function that gives a value for any of them. It counts them from 0.
RowBatch = tuple[range, Callable[[Ints], NDArray[Any]]]


class SplitLists:
    """This rank's section of every attribute's list, each grouped by open node."""

    def __init__(self, shard: Shard, comm: Communicator, layout: Layout) -> None:
        """Collective. Sort the lists. If a partial tree is resumed, group them by its leaves."""
        self._has_later_ranks = comm.rank < comm.size - 1
        self.lists = build_lists(shard, comm, layout, "row and label")
        # By list: this rank's class counts in each open node, if the last split gathered them.
        self._counts: list[Ints | None] = [None] * len(self.lists)
        self._spare = np.empty(max(each.longest_stretch for each in self.lists) + 1, np.int64)
        if shard.n_open_nodes > 1:
            found = self.look_up_in_batches(_batches_of_open_nodes(shard, comm), np.int32)
            for attribute, blocks in zip(self.lists, found, strict=True):
                group_by_node(attribute, (block.read(0) for block in blocks), shard.n_open_nodes)

    @property
    def offers(self) -> list[Offer]:
        """The lists, in the form that `SplitSearch.scan` takes."""
        pairs = zip(self.lists, self._counts, strict=True)
        return [Offer(attribute, attribute.read, counts) for attribute, counts in pairs]

    def rows_of_smaller_children(self, descent: Descent) -> Iterator[Ints]:
        """Yield the ids of the rows that go to the smaller child of each node.

        They come from this rank's entries of the winning lists. The first part is always empty.
        """
        room = self._spare.view(np.int32)
        yield room[:0]
        for attribute in (each for each in self.lists if each.column in descent.winning_columns):
            for lists in attribute.scan():
                tests = list_tests(attribute.column, lists.values, descent.splits)
                yield room[: probe.rows_taking(lists, tests, descent.smaller_child, room)].copy()

    def look_up_in_batches(self, batches: Iterable[RowBatch], dtype: Any) -> list[list[Block]]:
        """Fetch a value for each entry by its row id, where not all rows' values fit in memory.

        Returns a block of values for each list and stretch. Each batch costs a pass over the lists.
        """
        found: list[dict[int, Block]] = [{} for _ in self.lists]
        for batch, values_of in batches:
            for attribute, blocks in zip(self.lists, found, strict=True):
                for place in range(len(attribute.stretches)):
                    rows = row_ids_of(attribute.read(place, with_values=False)) - batch.start
                    values = (
                        blocks[place].read(0) if place in blocks else np.empty_like(rows, dtype)
                    )
                    inside = np.flatnonzero((rows >= 0) & (rows < len(batch)))
                    values[inside] = values_of(rows[inside])
                    blocks[place] = attribute.store.keep(values)
        return [list(blocks.values()) for blocks in found]

    def split_by_probe(self, marks: Bytes, descent: Descent) -> None:
        """Split every list. `marks` has a bit for each row, set if it goes to a smaller child."""
        for index, attribute in enumerate(self.lists):
            places = range(len(attribute.stretches))
            stretches = ((attribute.read(place, with_values=False), marks) for place in places)
            self._split(index, stretches, descent, marks_are="bits by row")

    def split_by_branches(
        self, index: int, stretches: Iterable[tuple[NodeLists, Bytes]], descent: Descent
    ) -> None:
        """Split the list at `index`, given each of its stretches with each entry's branch."""
        self._split(index, stretches, descent, marks_are="branches by entry")

    def _split(
        self,
        index: int,
        stretches: Iterable[tuple[NodeLists, Bytes]],
        descent: Descent,
        marks_are: Literal["bits by row", "branches by entry"],
    ) -> None:
        """Split one list among the open children, and drop the entries of the closed ones.

        As in the paper, the class counts that later ranks will need are gathered on the way. That
        is skipped if they would include missing values, or take too much memory.
        """
        attribute, totals = self.lists[index], descent.frontier.counts
        counting = (
            self._has_later_ranks
            and not (attribute.is_whole or attribute.is_categorical or attribute.has_missing)
            and totals.size * len(self.lists) <= BATCH_CELLS
        )
        # The kernel tells its modes apart by which of these two arrays are empty.
        counts = np.zeros_like(totals) if counting else totals[:0]
        marked = descent.smaller_child if marks_are == "bits by row" else np.empty(0, np.int32)
        for place, (lists, marks) in enumerate(stretches):
            starts = np.empty(len(totals) + 1, np.int64)
            probe.split_lists(
                lists, marks, marked, descent.child_pairs, self._spare, starts, counts
            )
            attribute.replace(place, lists.entries, starts)
        self._counts[index] = counts if counting else None


def group_by_node(attribute: AttributeList, open_nodes: Iterable[Ints], nodes: int) -> None:
    """Split a new list among many nodes at once. `open_nodes` has each entry's, by stretch."""
    for place, own in enumerate(open_nodes):
        starts, order = starts_of(np.bincount(own, minlength=nodes)), np.empty(len(own), np.int64)
        dealing.dealing_order(own, starts.copy(), order)
        entries = attribute.read(place, with_values=False).entries
        attribute.replace(place, entries.take(order), starts)


def _batches_of_open_nodes(shard: Shard, comm: Communicator) -> Iterator[RowBatch]:
    """Collective. Give every rank the open node of every row, for one run of rows at a time."""
    step = shard.store.room_for(8)
    for start in range(0, shard.total_rows, step):
        own = np.clip([start - shard.first_row, start + step - shard.first_row], 0, shard.own_rows)
        open_nodes, _ = comm.allgather(shard.read(OPEN_NODES, *own.tolist()))
        yield range(start, start + len(open_nodes)), open_nodes.take
