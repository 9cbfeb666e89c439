"""Formulas for each algorithm's traffic, from a run's shape alone. docs/costs.md derives them."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from partree.kernels.entries import packing_for
from partree.lab.shape import ColumnShape, LevelShape, Shape
from partree.lists.local_sort import record_bytes
from partree.lists.sample_sort import sample_size


class Cost(NamedTuple):
    phase: str
    level: int | None
    bytes: float  # summed over ranks
    steps: float  # messages that a rank must wait for, one after another


class _Collectives:
    """The (bytes, steps) of each operation on p ranks, with its 8-byte lengths."""

    def __init__(self, ranks: int) -> None:
        self.ranks = ranks
        self.peers = ranks - 1
        self.remote = self.peers / ranks  # the chance that a random rank is another
        self._depth = math.ceil(math.log2(ranks))
        self._lengths = 8 * ranks * self.peers

    def allreduce(self, size: float) -> tuple[float, float]:
        return 2 * self.peers * size, self._depth

    def scan(self, size: float) -> tuple[float, float]:
        return self.peers * size, self._depth

    def broadcast(self, size: float) -> tuple[float, float]:
        return self.peers * (8 + size), 2 * self._depth

    def gather(self, joined: float) -> tuple[float, float]:
        return 8 * self.peers + self.remote * joined, 2 * self._depth

    def allgather(self, joined: float) -> tuple[float, float]:
        return self._lengths + self.peers * joined, 2 * self._depth

    def alltoall(self, crossing: float, rounds: int = 1) -> tuple[float, float]:
        return self._lengths + crossing, self._depth + rounds * self.peers


def predict(algorithm: str, shape: Shape, ranks: int) -> list[Cost]:
    return list(FORMULAS[algorithm](shape, _Collectives(ranks))) if ranks > 1 else []


def predicted_bytes(algorithm: str, shape: Shape, ranks: int) -> float:
    return sum(cost.bytes for cost in predict(algorithm, shape, ranks))


def crossing_share(column: ColumnShape, ranks: int) -> float:
    """The share of a list's entries that lie on another rank than their row.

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


def _sorting(shape: Shape, mpi: _Collectives) -> Iterator[Cost]:
    yield Cost("setup", None, *mpi.allreduce(4 * shape.classes))
    yield Cost("setup", None, *mpi.allreduce(16 * len(shape.columns)))
    for column in shape.columns:
        if not column.n_codes:
            size = record_bytes(column.value_bytes, packing_for(shape.rows, shape.classes))
            moved = size * shape.rows * crossing_share(column, mpi.ranks)
            yield Cost("setup", None, *mpi.gather(12 * sample_size(shape.rows, mpi.ranks)))
            yield Cost("setup", None, *mpi.broadcast(12 * mpi.peers))
            yield Cost("setup", None, *mpi.alltoall(moved, size // 8))


def _finding(shape: Shape, mpi: _Collectives, shares_scans: bool) -> Iterator[Cost]:
    numeric = [column for column in shape.columns if not column.n_codes]
    with_missing = sum(column.has_missing for column in numeric)
    for depth, level in enumerate(shape.levels):
        counts = 4 * shape.classes * level.nodes
        for lists, (size, steps) in (
            (len(numeric), mpi.scan(counts)),
            (len(numeric), mpi.scan(8 * level.nodes)),
            (with_missing, mpi.allreduce(counts)),
        ):
            yield Cost("find", depth, lists * size, steps * (lists > 0 if shares_scans else lists))
        for column in shape.columns:
            if column.n_codes:
                words = _table_words(level, column.n_codes * shape.classes, mpi.ranks)
                yield Cost("find", depth, *mpi.alltoall(4 * words * mpi.remote))
        yield from _electing(shape, depth, mpi)


def _table_words(level: LevelShape, cells: int, ranks: int) -> float:
    return sum(
        nodes * cells * ranks if rows >= nodes * cells * ranks else nodes * ranks + rows
        for nodes, rows in level.node_sizes
    )


def _electing(shape: Shape, depth: int, mpi: _Collectives) -> Iterator[Cost]:
    level = shape.levels[depth]
    yield from 2 * [Cost("find", depth, *mpi.allreduce(8 * level.nodes))]
    yield Cost("find", depth, *mpi.allgather((12 + 4 * shape.classes) * level.splits))
    if level.subset_codes:
        yield Cost("find", depth, *mpi.allgather(12 * level.subset_codes))


def _sprint(shape: Shape, mpi: _Collectives) -> Iterator[Cost]:
    yield from _sorting(shape, mpi)
    yield from _finding(shape, mpi, shares_scans=True)
    for depth, level in enumerate(shape.levels[:-1]):
        yield Cost("apply", depth, *mpi.allgather(4 * level.smaller_rows))


def _sliq_r(shape: Shape, mpi: _Collectives) -> Iterator[Cost]:
    yield from _sorting(shape, mpi)
    yield Cost("setup", None, *mpi.allgather(4 * shape.rows))
    yield from _finding(shape, mpi, shares_scans=False)
    for depth, level in enumerate(shape.levels[:-1]):
        yield Cost("apply", depth, *mpi.allgather(8 * sum(rows for _, rows in level.split_rows)))


def _sliq_d(shape: Shape, mpi: _Collectives) -> Iterator[Cost]:
    yield from _sorting(shape, mpi)
    yield from _finding(shape, mpi, shares_scans=False)
    crossing = [crossing_share(column, mpi.ranks) for column in shape.columns]
    for depth in range(len(shape.levels)):
        listed = shape.levels[max(depth - 1, 0)].rows  # an entry goes once it is found closed
        for column, share in zip(shape.columns, crossing, strict=True):
            if not column.n_codes:
                yield Cost("lookup", depth, *mpi.alltoall(8 * listed * share, rounds=2))
    for depth, level in enumerate(shape.levels[:-1]):
        updates = sum(rows * crossing[column] for column, rows in level.split_rows)
        yield Cost("apply", depth, *mpi.alltoall(8 * updates))


def _id3(shape: Shape, mpi: _Collectives) -> Iterator[Cost]:
    """A bound: every table dense, and every bisection as long as it can be."""
    binned = [column.n_codes for column in shape.columns if column.is_binned]
    if binned:
        questions = len(binned) * (shape.bins - 1)
        for size, steps in (mpi.broadcast(8 * questions), mpi.gather(4 * questions * mpi.ranks)):
            yield Cost("setup", None, _BISECTION_ROUNDS * size, _BISECTION_ROUNDS * steps)
        yield Cost("setup", None, *mpi.broadcast(9 * questions + 3 * len(binned) + 3))
    yield Cost("setup", None, *mpi.gather(4 * shape.classes * mpi.ranks))
    yield Cost("setup", None, *mpi.broadcast(4))
    cells = shape.classes * sum(column.n_codes for column in shape.columns)
    for depth, level in enumerate(shape.levels):
        yield Cost("find", depth, *mpi.gather(4 * (1 + cells) * level.nodes * mpi.ranks))
        yield Cost("apply", depth, *mpi.broadcast(8 * level.nodes + 4 * level.subset_codes))
    branches = sum(level.subset_codes for level in shape.levels)
    tree_bytes = (25 + 4 * shape.classes) * (1 + branches) + 8 * branches
    yield Cost("share", None, *mpi.broadcast(tree_bytes + 80))


_BISECTION_ROUNDS = 2 * 64 + 4
BOUNDS = {"id3"}  # whose formulas give the most that can be sent
FORMULAS: dict[str, Callable[[Shape, _Collectives], Iterator[Cost]]] = {
    "auto": _sprint,
    "sliq-r": _sliq_r,
    "sliq-d": _sliq_d,
    "sprint": _sprint,
    "id3": _id3,
}
