"""What attribute lists cost to deal out and to search, whichever algorithm holds them."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from partree.engine.lists.local_sort import record_bytes
from partree.engine.lists.sample_sort import sample_size
from partree.kernels.entries import packing_for
from partree.lab.costs.collectives import Collectives, Cost
from partree.lab.shape import ColumnShape, LevelShape, Shape
from partree.options import Layout


def crossing_share(column: ColumnShape, ranks: int) -> float:
    """Return the share of a list's entries that lie on another rank than their row.

    Equal values stay in row order: of a run at [start, start + length) of the list, the row at
    place u of the table lies at start + length * u.
    """
    if column.n_codes:
        return 0.0
    staying = (1 - sum(length for _, length in column.ties)) / ranks
    low, high = np.arange(ranks) / ranks, np.arange(1, ranks + 1) / ranks
    for start, length in column.ties:
        first, last = (low - start) / length, (high - start) / length
        staying += length * (np.minimum(high, last) - np.maximum(low, first)).clip(0).sum()
    return float(1 - staying)


class Lists:
    """The attribute lists of the columns at `indices`.

    In the layout "rows" every rank has a *section* of each list. In "columns" a list is whole on
    one rank. `crossing` has each list's share of entries that are not on their row's rank, and
    `rounds` is how many exchanges it takes to go through all the lists.
    """

    def __init__(
        self, shape: Shape, mpi: Collectives, layout: Layout, indices: Iterable[int]
    ) -> None:
        self.shape = shape
        self.mpi = mpi
        self.are_whole = layout == "columns"
        self.columns = {index: shape.columns[index] for index in indices}
        self.crossing = {
            index: mpi.remote if self.are_whole else crossing_share(column, mpi.ranks)
            for index, column in self.columns.items()
        }
        self._numeric = [column for column in self.columns.values() if not column.n_codes]
        # Ranks that hold whole lists take them side by side.
        self.rounds = (
            math.ceil(len(self.columns) / mpi.ranks) if self.are_whole else len(self._numeric)
        )

    def dealing(self, with_labels: bool) -> Iterator[Cost]:
        """Return the costs of building the lists: the parallel sort, or gathering whole columns."""
        shape, mpi = self.shape, self.mpi
        calls = [mpi.allreduce(4 * shape.classes), mpi.allreduce(16 * len(shape.columns))]
        if self.are_whole and with_labels:
            calls += [mpi.gather(4 * shape.rows)] * min(len(self.columns), mpi.ranks)
        for index, column in self.columns.items():
            if self.are_whole:
                calls.append(mpi.gather(column.value_bytes * shape.rows))
            elif not column.n_codes:
                size = record_bytes(column.value_bytes, packing_for(shape.rows, shape.classes))
                calls.append(mpi.gather(12 * sample_size(shape.rows, mpi.ranks)))
                calls.append(mpi.broadcast(12 * mpi.peers))
                calls.append(mpi.alltoall(size * shape.rows * self.crossing[index], size // 8))
        return (Cost("setup", None, *call) for call in calls)

    def finding(self) -> Iterator[Cost]:
        """Yield each level's costs of searching the lists and electing each node's split."""
        mpi, classes = self.mpi, self.shape.classes
        for depth, level in enumerate(self.shape.levels):
            calls = [] if self.are_whole else list(self._across_sections(level))
            calls += [mpi.allreduce(8 * level.nodes)] * 2
            calls.append(mpi.allgather((12 + 4 * classes) * level.splits))
            if level.subset_codes:
                calls.append(mpi.allgather(12 * level.subset_codes))
            yield from (Cost("find", depth, *call) for call in calls)

    def in_rounds(self, crossing_bytes: float, rounds: int, trips: int) -> tuple[float, float]:
        """Return the cost of all-to-alls that move these bytes in all. A reply makes `trips` 2."""
        size, steps = self.mpi.alltoall(0, trips)
        return rounds * size + crossing_bytes, rounds * steps

    def _across_sections(self, level: LevelShape) -> Iterator[tuple[float, float]]:
        """Yield the calls that let ranks search lists of which each has only a section."""
        mpi, classes = self.mpi, self.shape.classes
        counts = 4 * classes * level.nodes
        for lists, (size, steps) in (
            (len(self._numeric), mpi.scan(counts)),
            (len(self._numeric), mpi.scan(8 * level.nodes)),
            (sum(column.has_missing for column in self._numeric), mpi.allreduce(counts)),
        ):
            yield lists * size, steps if lists else 0
        for column in self.columns.values():
            if column.n_codes:
                words = _table_words(level, column.n_codes * classes, mpi.ranks)
                yield mpi.alltoall(4 * words * mpi.remote)


def _table_words(level: LevelShape, cells: int, ranks: int) -> float:
    """Return the 4-byte words in which all ranks send one categorical column's counts at a level.

    A large node sends a dense table of `cells` from each rank, and a small one a word for each row.
    """
    return sum(
        nodes * cells * ranks if rows >= nodes * cells * ranks else nodes * ranks + rows
        for nodes, rows in level.node_sizes
    )
