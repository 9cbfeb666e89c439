"""A rank's section of one attribute's list.

A section is kept as stretches: one in memory, and many on disk. A stretch has keys of its own, and
is scanned and split as if it were the section of one more rank.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Column
from partree.errors import InputError
from partree.kernels.entries import NodeLists, Packing, most_keys
from partree.kernels.routing import ListTests
from partree.storage.store import Block, Store
from partree.tree.splits import Splits

NO_LIST = -2
ENTRIES, STARTS = 0, 1


class Stretch(NamedTuple):
    entries: Block  # of ENTRIES and STARTS, as `NodeLists` has them
    values: Block  # by key. A categorical list's keys are its codes
    has_missing: bool


@dataclass
class AttributeList:
    """In the rows layout a numeric list is cut across the ranks, and a categorical one stays put.

    In the columns layout a list is whole, on one rank.
    """

    column: int  # NO_LIST in an empty one, which only lets its rank take part in a round
    is_categorical: bool
    is_whole: bool
    stretches: list[Stretch]  # as many on every rank
    packing: Packing
    store: Store
    has_missing: bool = False  # on any rank; numeric lists only

    @property
    def is_with_its_rows(self) -> bool:
        return self.is_categorical and not self.is_whole

    @property
    def longest_stretch(self) -> int:
        return max(stretch.entries.lengths[ENTRIES] for stretch in self.stretches)

    def read(self, place: int, with_values: bool = True) -> NodeLists:
        entries, values, _ = self.stretches[place]
        wide = values.read(0, 0, None if with_values else 0).astype(np.float64, copy=False)
        return NodeLists(entries.read(ENTRIES), entries.read(STARTS), wide, self.packing)

    def scan(self) -> Iterator[NodeLists]:
        return map(self.read, range(len(self.stretches)))

    def replace(self, place: int, entries: NDArray[np.int64], starts: NDArray[np.int64]) -> None:
        block = self.store.keep(entries[: starts[-1]], starts)
        self.stretches[place] = self.stretches[place]._replace(entries=block)


def rows_in(lists: NodeLists) -> NDArray[np.int32]:
    return np.asarray(lists.entries & ((1 << lists.packing.row_bits) - 1), np.int32)


def list_tests(column: int, values: NDArray[np.float64], splits: Splits) -> ListTests:
    """The splits that a column won, with their cuts as places among its `values`."""
    won = splits.column == column
    first_right_key = np.zeros(len(splits), np.int64)
    first_right_key[won] = np.searchsorted(values, splits.cut[won], side="right")
    missing_key = int(np.searchsorted(values, np.nan))
    return ListTests(won, first_right_key, missing_key, splits.missing_branch, splits.subsets)


def tags_of(labels: NDArray[np.int32], first_row: int, packing: Packing) -> NDArray[np.int64]:
    """Entries with no keys, for a run of rows."""
    rows = np.arange(first_row, first_row + len(labels), dtype=np.int32)
    return tags_with(labels, rows, packing)


def tags_with(
    labels: NDArray[np.int32], rows: NDArray[np.int32], packing: Packing
) -> NDArray[np.int64]:
    tags = labels.astype(np.int64)
    tags <<= packing.row_bits
    tags |= rows
    return tags


def check_key_room(column: Column, keys: int, packing: Packing) -> None:
    if keys > most_keys(packing):
        raise InputError(
            f"column {column.name!r} has {keys:,} different values on one rank, too many for this "
            "number of rows and classes. Use more ranks, and --layout rows"
        )
