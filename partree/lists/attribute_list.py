"""A rank's section of one attribute's list, and the building of all of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.errors import InputError
from partree.kernels.entries import NodeLists, Packing, packing_for
from partree.kernels.routing import ListTests
from partree.lists.local_sort import LocalSorter
from partree.lists.sample_sort import Dealer
from partree.tree.splits import Splits


@dataclass
class AttributeList:
    """A numeric list is sorted, and cut across the ranks. A categorical one stays with its rows."""

    column: int
    is_categorical: bool
    has_missing: bool  # on any rank; numeric lists only
    entries: NDArray[np.int64]  # local
    values: NDArray[np.float64]  # local, by key. A categorical list's keys are its codes
    packing: Packing

    def by_node(self, entries: NDArray[np.int64], starts: NDArray[np.int64]) -> NodeLists:
        return NodeLists(entries, starts, self.values, self.packing)

    def tests(self, splits: Splits) -> ListTests:
        """The splits that this attribute won, with their cuts as keys of this section."""
        won = splits.column == self.column
        first_right_key = np.zeros(len(splits), np.int64)
        first_right_key[won] = np.searchsorted(self.values, splits.cut[won], side="right")
        missing_key = int(np.searchsorted(self.values, np.nan))
        return ListTests(won, first_right_key, missing_key, splits.missing_branch, splits.subsets)


def build_lists(shard: Shard, comm: Communicator, with_labels: bool) -> list[AttributeList]:
    """Collective. SPRINT's entries carry their labels; SLIQ's leave the field empty."""
    packing = packing_for(shard.total_rows, shard.n_classes)
    tags = np.arange(shard.first_row, shard.first_row + len(shard.labels))
    if with_labels:
        tags |= shard.labels.astype(np.int64) << packing.row_bits
    sorter, dealer = LocalSorter(packing), Dealer(shard, comm)
    lists = []
    for index, (column, local) in enumerate(zip(shard.schema.columns, shard.columns, strict=True)):
        if column.is_categorical:
            entries = local.astype(np.int64) << packing.key_shift | tags
            values = np.arange(column.n_codes, dtype=np.float64)
        elif comm.size == 1:
            entries, values = sorter.sort(local, tags)
        else:
            dealer.plan(local)
            entries, values = sorter.sort(local, tags, dealer.deal)
        lists.append(AttributeList(index, column.is_categorical, False, entries, values, packing))

    facts = [(len(each.values), np.isnan(each.values[-1:]).any()) for each in lists]
    agreed = comm.allreduce(np.array(facts, np.int64), "max")
    for each, (keys, has_missing) in zip(lists, agreed.tolist(), strict=True):
        each.has_missing = bool(has_missing)
        if keys > 2 ** (63 - packing.key_shift):
            raise InputError(
                f"column {shard.schema.columns[each.column].name!r} has {keys:,} different values "
                "on one rank, too many for this number of rows and classes. Use more ranks"
            )
    return lists
