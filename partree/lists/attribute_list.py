"""A rank's section of one attribute's list, and the building of all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.schema import Column
from partree.data.shard import Shard
from partree.errors import InputError
from partree.kernels.entries import NodeLists, Packing, most_keys, packing_for
from partree.kernels.routing import ListTests
from partree.lists.local_sort import LocalSorter, Section
from partree.lists.sample_sort import Dealer
from partree.options import Layout
from partree.tree.splits import Splits

_NO_LIST = -2


@dataclass
class AttributeList:
    """In the rows layout a numeric list is cut across the ranks, and a categorical one stays put.

    In the columns layout a list is whole, on one rank.
    """

    column: int  # _NO_LIST in an empty one, which only lets its rank take part in a round
    is_categorical: bool
    is_whole: bool
    entries: NDArray[np.int64]  # local
    values: NDArray[np.float64]  # local, by key. A categorical list's keys are its codes
    packing: Packing
    has_missing: bool = False  # on any rank; numeric lists only

    @property
    def is_with_its_rows(self) -> bool:
        return self.is_categorical and not self.is_whole

    def by_node(self, entries: NDArray[np.int64], starts: NDArray[np.int64]) -> NodeLists:
        return NodeLists(entries, starts, self.values, self.packing)

    def tests(self, splits: Splits) -> ListTests:
        return list_tests(self.column, self.values, splits)


def list_tests(column: int, values: NDArray[np.float64], splits: Splits) -> ListTests:
    """The splits that a column won, with their cuts as places among its `values`."""
    won = splits.column == column
    first_right_key = np.zeros(len(splits), np.int64)
    first_right_key[won] = np.searchsorted(values, splits.cut[won], side="right")
    missing_key = int(np.searchsorted(values, np.nan))
    return ListTests(won, first_right_key, missing_key, splits.missing_branch, splits.subsets)


def tags_of(labels: NDArray[np.int32], first_row: int, packing: Packing) -> NDArray[np.int64]:
    """Entries with no keys, for a run of rows."""
    tags = labels.astype(np.int64)
    tags <<= packing.row_bits
    tags |= np.arange(first_row, first_row + len(labels), dtype=np.int32)
    return tags


def check_key_room(column: Column, keys: int, packing: Packing) -> None:
    if keys > most_keys(packing):
        raise InputError(
            f"column {column.name!r} has {keys:,} different values on one rank, too many for this "
            "number of rows and classes. Use more ranks, and --layout rows"
        )


def build_lists(
    shard: Shard,
    comm: Communicator,
    layout: Layout,
    with_labels: bool,
    columns: Sequence[int] | None = None,
) -> list[AttributeList]:
    """Collective. Every rank gets as many lists. SPRINT's carry their labels, and SLIQ's do not."""
    columns = range(len(shard.columns)) if columns is None else columns
    labels = shard.labels if with_labels else None
    is_whole = layout == "columns" or comm.size == 1
    lists = list((_whole_lists if is_whole else _sections)(shard, comm, columns, labels))
    facts = np.zeros((len(shard.columns), 2), np.int64)
    for each in (each for each in lists if each.column != _NO_LIST):
        facts[each.column] = len(each.values), np.isnan(each.values[-1:]).any()
    keys, have_missing = comm.allreduce(facts, "max").T.tolist()
    for column, count in zip(shard.schema.columns, keys, strict=True):
        check_key_room(column, count, packing_for(shard.total_rows, shard.n_classes))
    for each in lists:
        each.has_missing = each.column != _NO_LIST and bool(have_missing[each.column])
    return lists


def _sections(
    shard: Shard, comm: Communicator, columns: Sequence[int], labels: NDArray[np.int32] | None
) -> Iterator[AttributeList]:
    packing = packing_for(shard.total_rows, shard.n_classes)
    tags = tags_of(
        np.zeros_like(shard.labels) if labels is None else labels, shard.first_row, packing
    )
    sorter, dealer = LocalSorter(packing), Dealer(shard, comm)
    for index in columns:
        column, local = shard.schema.columns[index], shard.columns[index]
        if column.is_categorical:
            section = _unsorted(column, local, tags, packing)
        else:
            dealer.plan(local)
            section = sorter.sort(local, tags, dealer.deal)
        yield AttributeList(index, column.is_categorical, False, *section, packing)


def _whole_lists(
    shard: Shard, comm: Communicator, columns: Sequence[int], labels: NDArray[np.int32] | None
) -> Iterator[AttributeList]:
    """Columns are dealt like cards. Each round's are gathered first, and then sorted at once."""
    packing = packing_for(shard.total_rows, shard.n_classes)
    sorter, tags = LocalSorter(packing), np.empty(0, np.int64)
    owners = range(min(len(columns), comm.size))
    gathered = [] if labels is None else [comm.gather(labels, owner)[0] for owner in owners]
    if comm.rank in owners:
        whole = gathered[comm.rank] if gathered else np.zeros(shard.total_rows, np.int32)
        tags = tags_of(whole, 0, packing)
    for start in range(0, len(columns), comm.size):
        dealt = columns[start : start + comm.size]
        gathered = [
            comm.gather(shard.columns[index], owner)[0] for owner, index in enumerate(dealt)
        ]
        if comm.rank >= len(dealt):
            yield AttributeList(_NO_LIST, False, True, tags[:0], np.empty(0), packing)
            continue
        column, values = shard.schema.columns[dealt[comm.rank]], gathered[comm.rank]
        if column.is_categorical:
            section = _unsorted(column, values, tags, packing)
        else:
            section = sorter.sort(values, tags)
        yield AttributeList(dealt[comm.rank], column.is_categorical, True, *section, packing)


def _unsorted(
    column: Column, codes: NDArray[Any], tags: NDArray[np.int64], packing: Packing
) -> Section:
    entries = codes.astype(np.int64) << packing.key_shift | tags
    return entries, np.arange(column.n_codes, dtype=np.float64)
