"""A rank's section of one attribute's list, and the building of all of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.errors import InputError
from partree.kernels.entries import NodeLists, Packing
from partree.kernels.routing import ListTests
from partree.lists.local_sort import LocalSorter
from partree.lists.sample_sort import deal_by_value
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
    row_bits = (shard.total_rows - 1).bit_length()
    packing = Packing(row_bits, row_bits + (shard.n_classes - 1).bit_length())
    rows = shard.row_ids()
    labels = shard.labels if with_labels else shard.labels[:0]
    sorter = LocalSorter(packing)
    lists = []
    for index, (column, local) in enumerate(zip(shard.schema.columns, shard.columns, strict=True)):
        if column.is_categorical:
            entries = local.astype(np.int64) << packing.key_shift | rows
            if with_labels:
                entries |= labels.astype(np.int64) << row_bits
            values = np.arange(column.n_codes, dtype=np.float64)
        else:
            entries, values = sorter.sort(*deal_by_value(local, rows, labels, shard, comm))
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
