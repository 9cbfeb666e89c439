"""Deal items onto numbered piles in a store, and read each pile back in the order of adding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.kernels.dealing import dealing_order
from partree.storage.store import Block, Store

Arrays = list[NDArray[Any]]
_Run = tuple[Block, int, int]  # a block, and where one pile's items start and stop in it


class Piles:
    """`count` piles of items. An item is what several parallel arrays have at one index.

    Each call of `add` writes one block, sorted by pile. So a pile is one run of each block.
    """

    def __init__(self, store: Store, count: int) -> None:
        self._store = store
        self._count = count
        self._blocks: list[tuple[Block, NDArray[np.int64]]] = []

    def add(self, piles: NDArray[np.int32], *arrays: NDArray[Any]) -> None:
        """Put item i of the `arrays` on the pile `piles[i]`."""
        starts = np.array([0, len(piles)])
        if self._count > 1:
            starts = starts_of(np.bincount(piles, minlength=self._count))
            order = np.empty(len(piles), np.int64)
            dealing_order(piles, starts.copy(), order)
            arrays = tuple(array.take(order, axis=0) for array in arrays)
        self._blocks.append((self._store.keep(*arrays), starts))

    def size(self, pile: int) -> int:
        return sum(int(starts[pile + 1] - starts[pile]) for _, starts in self._blocks)

    def take(self, pile: int) -> Arrays:
        """Read all of a pile. `add` must have been called, if only with empty arrays."""
        return _joined(self._runs(pile) or [(self._blocks[0][0], 0, 0)])

    def parts(self, pile: int, least_items: int) -> Iterator[Arrays]:
        """Read a pile in parts. Each but the last has at least `least_items`."""
        runs, items = [], 0
        for block, start, stop in self._runs(pile):
            runs.append((block, start, stop))
            items += stop - start
            if items >= least_items:
                yield _joined(runs)
                runs, items = [], 0
        if runs:
            yield _joined(runs)

    def _runs(self, pile: int) -> list[_Run]:
        runs = ((block, int(at[pile]), int(at[pile + 1])) for block, at in self._blocks)
        return [(block, start, stop) for block, start, stop in runs if start < stop]


def _joined(runs: list[_Run]) -> Arrays:
    places = range(len(runs[0][0].lengths))
    return [join([block.read(i, start, stop) for block, start, stop in runs]) for i in places]


def join(parts: Arrays) -> NDArray[Any]:
    """Concatenate arrays. A lone one is returned without a copy."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
