"""A rank's rows, encoded and ready to train on.

A plain classification gives each row a label, and each node class counts. With row weights or a
numeric target, a row has *amounts* in place of a label: its target and weight, rounded to integers
(targets/rounding.py). A node then has *sums* of those in place of class counts.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.data.targets.rounding import Rounding
from partree.kernels.arrays import Ints
from partree.kernels.sums.words import SumLayout
from partree.options import MAX_ROWS
from partree.storage.runs import read_run
from partree.storage.store import Block, Store

LABELS, OPEN_NODES = -2, -1  # the indexes of these two arrays in a block, after the columns
ALL_IN_ONE_NODE = np.empty(0, np.int32)  # as `Rows.open_nodes`


class Rows(NamedTuple):
    """Some rows, in memory."""

    columns: list[NDArray[Any]]  # int32 codes, or floats of one width on all ranks
    labels: NDArray[Any]  # int32, or if the shard has a rounding, each row's amounts
    # The number of each row's node among those that are being grown, or -1 if it is in none.
    open_nodes: Ints = ALL_IN_ONE_NODE

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, chosen: NDArray[np.integer]) -> "Rows":
        """Copy the rows at these indexes. An empty array, such as a dropped column, stays empty."""
        return Rows.of([array.take(chosen) if len(array) else array for array in self.arrays])

    def with_a_value(self, schema: Schema) -> "Rows":
        """Drop the rows in which every cell is missing."""
        return self.where(~reduce(np.logical_and, self.gaps(schema)))

    def gaps(self, schema: Schema) -> Iterator[NDArray[np.bool_]]:
        """Yield, for each column, which of its cells are missing."""
        for column, cells in zip(schema.columns, self.columns, strict=True):
            yield cells == column.missing_code if column.is_categorical else np.isnan(cells)

    @property
    def arrays(self) -> list[NDArray[Any]]:
        """All the arrays, in the order in which a block keeps them. `of` is the inverse."""
        return [*self.columns, self.labels, self.open_nodes]

    @classmethod
    def of(cls, arrays: list[NDArray[Any]]) -> "Rows":
        return cls(arrays[:LABELS], arrays[LABELS], arrays[OPEN_NODES])

    def as_table(self) -> NDArray[np.float64]:
        """Copy the columns into one array of shape (rows, columns)."""
        return np.stack(self.columns, axis=1, dtype=np.float64)


@dataclass(frozen=True)
class Shard:
    """The part of the table that this rank holds. Row ids run through the parts in rank order."""

    schema: Schema
    store: Store
    blocks: list[Block]  # each holds `Rows.arrays`. One in memory, and one or more on disk
    first_rows: NDArray[np.int64]  # (ranks + 1,): where each rank's part starts
    rank: int
    n_open_nodes: int = 1  # that the rows start in: more than one if a partial tree is resumed
    # How text files spell each column's values (see inference/spellings.py), by its folded name.
    spellings: dict[str, str] = field(default_factory=dict)
    rounding: Rounding | None = None  # if nodes have sums in place of class counts
    # If a column decides the folds: its keys, in the rows' order, but in blocks of their own.
    fold_keys: list[Block] = field(default_factory=list)

    @property
    def first_row(self) -> int:
        return int(self.first_rows[self.rank])

    @property
    def total_rows(self) -> int:
        return int(self.first_rows[-1])

    @property
    def own_rows(self) -> int:
        return self._starts[-1]

    @property
    def block_rows(self) -> list[int]:
        return [block.lengths[LABELS] for block in self.blocks]

    @property
    def n_classes(self) -> int:
        return len(self.schema.target.classes)

    @property
    def sum_layout(self) -> SumLayout | None:
        """What each word of a node's sums holds, or None if nodes have class counts."""
        return self.rounding.layout if self.rounding else None

    @property
    def n_amounts(self) -> int:
        """How many amounts a row has: 0 with a plain label, 1 for a target, 2 with a weight."""
        return 1 + self.sum_layout.weight if self.sum_layout else 0

    @property
    def count_cells(self) -> int:
        """The size of one node's counts or sums, in cells of 4 bytes."""
        return 2 * self.sum_layout.width if self.sum_layout else self.n_classes

    def zero_counts(self, size: int) -> NDArray[Any]:
        """Make a table of zeros that holds the class counts, or sums, of `size` nodes or slots."""
        if self.sum_layout:
            return np.zeros((size, self.sum_layout.width), np.int64)
        return np.zeros((size, self.n_classes), np.int32)

    def targets_of(self, rows: Rows) -> tuple[NDArray[Any], NDArray[np.float64] | None]:
        """Return the rows' labels, numbers or rates, and their weights, or None if unweighted."""
        return self.rounding.observations(rows.labels) if self.rounding else (rows.labels, None)

    @cached_property
    def no_rows(self) -> Rows:
        """Empty `Rows` that have this shard's dtypes."""
        return Rows.of(self.blocks[0].read_all(0, 0))

    @property
    def row_bytes(self) -> int:
        """The size of one row's cells and its label or amounts."""
        return sum(array.itemsize for array in self.no_rows.arrays[:OPEN_NODES])

    def whole(self) -> Rows:
        """Return all of this rank's rows, without a copy. The shard must be in memory."""
        (rows,) = self.scan()
        return rows

    def scan(self, most_rows: int = MAX_ROWS) -> Iterator[Rows]:
        """Yield this rank's rows in parts of at most `most_rows`. There is at least one part."""
        for block in self.blocks:
            for start in range(0, max(block.lengths[LABELS], 1), most_rows):
                yield Rows.of(block.read_all(start, start + most_rows))

    def numbered(self, most_rows: int = MAX_ROWS) -> Iterator[tuple[NDArray[np.int64], Rows]]:
        """Yield the parts of `scan`, each after its rows' ids in the whole table."""
        first = self.first_row
        for rows in self.scan(most_rows):
            yield np.arange(first, first + len(rows.labels)), rows
            first += len(rows.labels)

    def read(self, place: int, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Read a column, or LABELS or OPEN_NODES, for this rank's rows `start` to `stop`."""
        stop = self.own_rows if stop is None else stop
        return read_run(self.blocks, self._starts, place, start, stop)

    def with_rows(self, parts: Iterable[Rows], n_open_nodes: int, comm: Communicator) -> "Shard":
        """Collective. Make a shard like this one from other rows. `parts` must not be empty."""
        blocks = [self.store.keep(*rows.arrays) for rows in parts]
        if not self.store.on_disk and len(blocks) > 1:
            by_array = zip(*(block.read_all() for block in blocks), strict=True)
            blocks = [self.store.keep(*map(np.concatenate, by_array))]
        own_rows = sum(block.lengths[LABELS] for block in blocks)
        first_rows = starts_of(comm.allgather(np.array([own_rows]))[0])
        return replace(
            self, blocks=blocks, first_rows=first_rows, n_open_nodes=n_open_nodes, fold_keys=[]
        )

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(self.block_rows, initial=0))
