"""A rank's rows, ready to train on."""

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
from partree.kernels.sums.words import Layout
from partree.options import MAX_ROWS
from partree.storage.runs import read_run
from partree.storage.store import Block, Store

LABELS, SLOTS = -2, -1  # their places in a block, after the columns
NO_SLOTS = np.empty(0, np.int32)


class Rows(NamedTuple):
    """Some rows, in memory."""

    columns: list[NDArray[Any]]  # int32 codes, or floats of one width on all ranks
    labels: NDArray[Any]  # int32, or if the shard has a rounding, each row's amounts
    slots: Ints = NO_SLOTS  # each row's open node, or none if all are in one

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, chosen: NDArray[np.integer]) -> "Rows":
        *columns, labels, slots = (a.take(chosen) if len(a) else a for a in self.arrays)
        return Rows(columns, labels, slots)

    def with_a_value(self, schema: Schema) -> "Rows":
        return self.where(~reduce(np.logical_and, self.gaps(schema)))

    def gaps(self, schema: Schema) -> Iterator[NDArray[np.bool_]]:
        """Which cells are missing, by column."""
        for column, cells in zip(schema.columns, self.columns, strict=True):
            yield cells == column.missing_code if column.is_categorical else np.isnan(cells)

    @property
    def arrays(self) -> list[NDArray[Any]]:
        return [*self.columns, self.labels, self.slots]

    @classmethod
    def of(cls, arrays: list[NDArray[Any]]) -> "Rows":
        return cls(arrays[:LABELS], arrays[LABELS], arrays[SLOTS])

    def as_table(self) -> NDArray[np.float64]:
        """(rows, columns)."""
        return np.stack(self.columns, axis=1, dtype=np.float64)


@dataclass(frozen=True)
class Shard:
    """The part of the table that this rank holds. Row ids run through the parts in rank order."""

    schema: Schema
    store: Store
    blocks: list[Block]  # of `Rows.arrays`. There is at least one, and in memory no more
    first_rows: NDArray[np.int64]  # (ranks + 1,): where each rank's part starts
    rank: int
    nodes: int = 1  # the open nodes that the rows start in
    spellings: dict[str, str] = field(default_factory=dict)  # in text, by folded column name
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
    def layout(self) -> Layout | None:
        return self.rounding.layout if self.rounding else None

    @property
    def n_amounts(self) -> int:
        """Of each row."""
        return 1 + self.layout.weight if self.layout else 0

    @property
    def count_cells(self) -> int:
        """The size of one node's counts or sums, in cells of 4 bytes."""
        return 2 * self.layout.width if self.layout else self.n_classes

    def zero_counts(self, size: int) -> NDArray[Any]:
        """Class counts, or sums, for so many nodes or buckets."""
        if self.layout:
            return np.zeros((size, self.layout.width), np.int64)
        return np.zeros((size, self.n_classes), np.int32)

    def targets_of(self, rows: Rows) -> tuple[NDArray[Any], NDArray[np.float64] | None]:
        """Their labels, numbers or rates, and their weights, if they have any."""
        return self.rounding.observations(rows.labels) if self.rounding else (rows.labels, None)

    @cached_property
    def no_rows(self) -> Rows:
        return Rows.of(self.blocks[0].read_all(0, 0))

    @property
    def row_bytes(self) -> int:
        return sum(array.itemsize for array in self.no_rows.arrays[:SLOTS])

    def whole(self) -> Rows:
        """For a shard that is in memory."""
        (rows,) = self.scan()
        return rows

    def scan(self, most_rows: int = MAX_ROWS) -> Iterator[Rows]:
        for block in self.blocks:
            for start in range(0, max(block.lengths[LABELS], 1), most_rows):
                yield Rows.of(block.read_all(start, start + most_rows))

    def numbered(self, most_rows: int = MAX_ROWS) -> Iterator[tuple[NDArray[np.int64], Rows]]:
        """As `scan`, with the rows' numbers among those of all ranks."""
        first = self.first_row
        for rows in self.scan(most_rows):
            yield np.arange(first, first + len(rows.labels)), rows
            first += len(rows.labels)

    def read(self, place: int, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """One column, LABELS or SLOTS, for a run of this rank's rows."""
        stop = self.own_rows if stop is None else stop
        return read_run(self.blocks, self._starts, place, start, stop)

    def with_rows(self, parts: Iterable[Rows], nodes: int, comm: Communicator) -> "Shard":
        """Collective. A shard of other rows with the same columns, from at least one part."""
        blocks = [self.store.keep(*rows.arrays) for rows in parts]
        if not self.store.on_disk and len(blocks) > 1:
            by_array = zip(*(block.read_all() for block in blocks), strict=True)
            blocks = [self.store.keep(*map(np.concatenate, by_array))]
        own_rows = sum(block.lengths[LABELS] for block in blocks)
        first_rows = starts_of(comm.allgather(np.array([own_rows]))[0])
        return replace(self, blocks=blocks, first_rows=first_rows, nodes=nodes, fold_keys=[])

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(self.block_rows, initial=0))
