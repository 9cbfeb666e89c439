"""A rank's section of one attribute's list, and the words that all of lists/ uses.

- An *attribute list* has an *entry* for each row: an int64 that packs a key, a label and a row id
  (kernels/entries.py). A numeric list is sorted by value, with missing values last.
- A *key* is the index of the entry's value among the sorted distinct values, or a category's code.
- A *tag* is an entry without its key.
- A *section* is the part of a list that one rank holds. In the `rows` layout every rank has a
  section of every list. In the `columns` layout each list is whole, on one rank.
- A *stretch* is the part of a section that is read at once. There is one in memory, and many on
  disk. A stretch has keys of its own, and is scanned and split as if it were one more rank's
  section.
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

NO_LIST = -2  # the column of an empty list, which only lets its rank join in collective calls
ENTRIES, STARTS = 0, 1  # the arrays of `Stretch.entries`


class Stretch(NamedTuple):
    entries: Block  # the entries, grouped by open node, and where each node's start
    values: Block  # the value of each key
    has_missing: bool


@dataclass
class AttributeList:
    """This rank's section of one list.

    In the rows layout, a numeric list is cut among the ranks by value. A categorical one needs no
    sort, so each entry stays on the rank that loaded its row.
    """

    column: int  # or NO_LIST
    is_categorical: bool
    is_whole: bool  # no other rank has a section of it
    stretches: list[Stretch]  # every rank has equally many, so that each can go with a message
    packing: Packing
    store: Store
    has_missing: bool = False  # on any rank; numeric lists only

    @property
    def is_with_its_rows(self) -> bool:
        """Whether the entries are those of the rows that this rank loaded."""
        return self.is_categorical and not self.is_whole

    @property
    def longest_stretch(self) -> int:
        return max(stretch.entries.lengths[ENTRIES] for stretch in self.stretches)

    def read(self, place: int, with_values: bool = True) -> NodeLists:
        """Read the stretch at index `place`. Its `values` are left empty unless `with_values`."""
        entries, values, _ = self.stretches[place]
        wide = values.read(0, 0, None if with_values else 0).astype(np.float64, copy=False)
        return NodeLists(entries.read(ENTRIES), entries.read(STARTS), wide, self.packing)

    def scan(self) -> Iterator[NodeLists]:
        return map(self.read, range(len(self.stretches)))

    def replace(self, place: int, entries: NDArray[np.int64], starts: NDArray[np.int64]) -> None:
        """Store new entries for the stretch at index `place`. Its keys' values stay."""
        block = self.store.keep(entries[: starts[-1]], starts)
        self.stretches[place] = self.stretches[place]._replace(entries=block)


def row_ids_of(lists: NodeLists) -> NDArray[np.int32]:
    return np.asarray(lists.entries & ((1 << lists.packing.row_bits) - 1), np.int32)


def list_tests(column: int, values: NDArray[np.float64], splits: Splits) -> ListTests:
    """Restate the splits that test this column in terms of one stretch's keys.

    `values` has the value of each key.
    """
    won = splits.column == column
    first_right_key = np.zeros(len(splits), np.int64)
    first_right_key[won] = np.searchsorted(values, splits.cut[won], side="right")
    missing_key = int(np.searchsorted(values, np.nan))
    return ListTests(won, first_right_key, missing_key, splits.missing_branch, splits.subsets)


def tags_of(labels: NDArray[np.int32], first_row: int, packing: Packing) -> NDArray[np.int64]:
    """Make the tags of consecutive rows, whose ids start at `first_row`."""
    rows = np.arange(first_row, first_row + len(labels), dtype=np.int32)
    return tags_with(labels, rows, packing)


def tags_with(
    labels: NDArray[np.int32], rows: NDArray[np.int32], packing: Packing
) -> NDArray[np.int64]:
    """Make tags from labels and row ids."""
    tags = labels.astype(np.int64)
    tags <<= packing.row_bits
    tags |= rows
    return tags


def check_key_room(column: Column, keys: int, packing: Packing) -> None:
    """Raise InputError if this many keys do not fit in an entry beside its label and row id."""
    if keys > most_keys(packing):
        raise InputError(
            f"column {column.name!r} has {keys:,} different values on one rank, too many for this "
            "number of rows and classes. Use more ranks, and --layout rows"
        )
