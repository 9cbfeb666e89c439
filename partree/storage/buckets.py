"""Distribute items among numbered buckets, and read each bucket back in the order of adding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.kernels.dealing import dealing_order
from partree.storage.store import Block, Store

Arrays = list[NDArray[Any]]


class Buckets:
    """An item is one place in each of several arrays. Each call of `add` writes one block."""

    def __init__(self, store: Store, count: int) -> None:
        self._store = store
        self._count = count
        self._blocks: list[tuple[Block, NDArray[np.int64]]] = []

    def add(self, buckets: NDArray[np.int32], *arrays: NDArray[Any]) -> None:
        starts = np.array([0, len(buckets)])
        if self._count > 1:
            starts = starts_of(np.bincount(buckets, minlength=self._count))
            order = np.empty(len(buckets), np.int64)
            dealing_order(buckets, starts.copy(), order)
            arrays = tuple(array.take(order, axis=0) for array in arrays)
        self._blocks.append((self._store.keep(*arrays), starts))

    def size(self, bucket: int) -> int:
        return sum(int(starts[bucket + 1] - starts[bucket]) for _, starts in self._blocks)

    def take(self, bucket: int) -> Arrays:
        """All of a bucket. Something must have been added, if only arrays of no items."""
        return _joined(self._runs(bucket) or [(self._blocks[0][0], 0, 0)])

    def parts(self, bucket: int, least_items: int) -> Iterator[Arrays]:
        runs, items = [], 0
        for block, start, stop in self._runs(bucket):
            runs.append((block, start, stop))
            items += stop - start
            if items >= least_items:
                yield _joined(runs)
                runs, items = [], 0
        if runs:
            yield _joined(runs)

    def _runs(self, bucket: int) -> list[tuple[Block, int, int]]:
        runs = ((block, int(at[bucket]), int(at[bucket + 1])) for block, at in self._blocks)
        return [(block, start, stop) for block, start, stop in runs if start < stop]


def _joined(runs: list[tuple[Block, int, int]]) -> Arrays:
    places = range(len(runs[0][0].lengths))
    return [join([block.read(i, start, stop) for block, start, stop in runs]) for i in places]


def join(parts: Arrays) -> NDArray[Any]:
    """A lone part is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
