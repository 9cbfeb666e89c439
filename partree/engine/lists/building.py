"""Build the attribute lists of a shard: in either layout, in memory or on disk.

attribute_list.py defines entries, tags, sections and stretches.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import LABELS, OPEN_NODES, Shard
from partree.engine.lists.attribute_list import (
    NO_LIST,
    AttributeList,
    Stretch,
    check_key_room,
    tags_of,
    tags_with,
)
from partree.engine.lists.external_sort import deal_stretches, row_runs
from partree.engine.lists.local_sort import LocalSorter, SortedList
from partree.engine.lists.sample_sort import Dealer
from partree.kernels.entries import packing_for
from partree.options import Layout

# What an entry has beside its key. SLIQ's need no label. RainForest's have the row's open node in
# place of its id.
Tag = Literal["row", "row and label", "node and label"]


def build_lists(
    shard: Shard, comm: Communicator, layout: Layout, tag: Tag, columns: Sequence[int] | None = None
) -> list[AttributeList]:
    """Collective. Build this rank's lists of these columns, or of all, with one node in each.

    In the columns layout, empty lists are added so that every rank has equally many.
    """
    columns = range(len(shard.schema.columns)) if columns is None else columns
    builder = _Builder(shard, comm, tag, is_whole=layout == "columns" or comm.size == 1)
    lists = list(builder.lists(columns))
    # By column: the most keys in any stretch, and whether any value is missing.
    facts = np.zeros((len(shard.schema.columns), 2), np.int64)
    for each in (each for each in lists if each.column != NO_LIST):
        most_keys = max(stretch.values.lengths[0] for stretch in each.stretches)
        facts[each.column] = most_keys, any(stretch.has_missing for stretch in each.stretches)
    keys, have_missing = comm.allreduce(facts, "max").T.tolist()
    for column, count in zip(shard.schema.columns, keys, strict=True):
        check_key_room(column, count, builder.packing)
    for each in lists:
        each.has_missing = each.column != NO_LIST and bool(have_missing[each.column])
    return lists


class _Builder:
    """Has a method for each way to build lists: cut into sections or whole, in memory or on disk.

    Each of the four is collective, and yields this rank's lists.
    """

    def __init__(self, shard: Shard, comm: Communicator, tag: Tag, is_whole: bool) -> None:
        self._shard = shard
        self._comm = comm
        self._tag = tag
        self._is_whole = is_whole
        self.packing = packing_for(shard.total_rows, shard.n_classes)
        self._sorter = LocalSorter(self.packing)

    def lists(self, columns: Sequence[int]) -> Iterator[AttributeList]:
        if self._shard.store.on_disk:
            if self._is_whole:
                return self._whole_on_disk(columns)
            return self._sections_on_disk(columns)
        if self._is_whole and self._comm.size > 1:
            return self._whole_lists(columns)
        return self._sections(columns)

    def _sections(self, columns: Sequence[int]) -> Iterator[AttributeList]:
        """Sample-sort each numeric column across the ranks. A lone rank just sorts it."""
        shard, tags = self._shard, self._tags(0, self._shard.own_rows)
        dealer = Dealer(shard, self._comm) if self._comm.size > 1 else None
        for index in columns:
            local = shard.read(index)
            if dealer and not shard.schema.columns[index].is_categorical:
                dealer.plan(local)
                yield self._list(index, [self._sorter.sort(local, tags, dealer.deal)])
            else:
                yield self._list(index, [self._section(index, local, tags)])

    def _whole_lists(self, columns: Sequence[int]) -> Iterator[AttributeList]:
        """Deal the columns to the ranks in turn.

        In each round every rank gathers one column, and then all sort theirs at the same time.
        """
        shard, comm = self._shard, self._comm
        tags = self._tags_of_all_rows(owners=range(min(len(columns), comm.size)))
        for start in range(0, len(columns), comm.size):
            dealt = columns[start : start + comm.size]
            gathered = [comm.gather(shard.read(i), owner)[0] for owner, i in enumerate(dealt)]
            if comm.rank < len(dealt):
                index = dealt[comm.rank]
                yield self._list(index, [self._section(index, gathered[comm.rank], tags)])
            else:
                yield self._empty_list(1)

    def _tags_of_all_rows(self, owners: range) -> NDArray[np.int64]:
        """Collective. Give the ranks that will hold lists the whole table's tags."""
        shard, comm = self._shard, self._comm
        if self._tag == "row":
            return np.arange(shard.total_rows if comm.rank in owners else 0)
        labels = np.concatenate([comm.gather(shard.read(LABELS), each)[0] for each in owners])
        return tags_of(labels, 0, self.packing)

    def _sections_on_disk(self, columns: Sequence[int]) -> Iterator[AttributeList]:
        """Sort each numeric column across the ranks, one stretch at a time."""
        shard, comm = self._shard, self._comm
        for index in columns:
            if shard.schema.columns[index].is_categorical:
                runs = shard.store.in_step(row_runs(shard), (0, 0), comm)
                parts: Any = ((shard.read(index, *run), self._tags(*run)) for run in runs)
            else:
                parts = deal_stretches(shard, index, self._tags, range(comm.size), comm)
            yield self._list(index, (self._section(index, *part) for part in parts))

    def _whole_on_disk(self, columns: Sequence[int]) -> Iterator[AttributeList]:
        """Deal the columns to the ranks in turn, and send each to its rank stretch by stretch."""
        comm = self._comm
        for start in range(0, len(columns), comm.size):
            own = None
            for owner, index in enumerate(columns[start : start + comm.size]):
                parts = deal_stretches(self._shard, index, self._tags, [owner], comm)
                if owner == comm.rank:
                    own = self._list(index, (self._section(index, *part) for part in parts))
                else:
                    turns = sum(1 for _ in parts)  # this rank must still send its rows
            yield own or self._empty_list(turns)

    def _tags(self, start: int, stop: int) -> NDArray[np.int64]:
        """Make the tags of this rank's rows `start` to `stop`."""
        shard = self._shard
        if self._tag == "row":
            return np.arange(shard.first_row + start, shard.first_row + stop)
        labels = shard.read(LABELS, start, stop)
        if self._tag == "node and label":
            return tags_with(labels, shard.read(OPEN_NODES, start, stop), self.packing)
        return tags_of(labels, shard.first_row + start, self.packing)

    def _section(self, index: int, values: NDArray[Any], tags: NDArray[np.int64]) -> SortedList:
        """Turn values and tags of the column `index` into entries, sorted if it is numeric."""
        column = self._shard.schema.columns[index]
        if not column.is_categorical:
            return self._sorter.sort(values, tags)
        entries = values.astype(np.int64) << self.packing.key_shift | tags
        return entries, np.arange(column.n_codes, dtype=np.float64)

    def _list(self, index: int, sections: Iterable[SortedList]) -> AttributeList:
        """Store each of `sections` as a stretch. On disk, a float32 column's values stay narrow."""
        shard = self._shard
        is_narrow = shard.store.on_disk and shard.no_rows.columns[index].dtype == np.float32
        stretches = [
            self._stretch(entries, values.astype(np.float32) if is_narrow else values)
            for entries, values in sections
        ]
        is_categorical = shard.schema.columns[index].is_categorical
        return AttributeList(
            index, is_categorical, self._is_whole, stretches, self.packing, shard.store
        )

    def _empty_list(self, stretches: int) -> AttributeList:
        empty = self._stretch(np.empty(0, np.int64), np.empty(0))
        return AttributeList(
            NO_LIST, False, True, [empty] * stretches, self.packing, self._shard.store
        )

    def _stretch(self, entries: NDArray[np.int64], values: NDArray[Any]) -> Stretch:
        keep, has_missing = self._shard.store.keep, bool(np.isnan(values[-1:]).any())
        return Stretch(keep(entries, np.array([0, len(entries)])), keep(values), has_missing)
