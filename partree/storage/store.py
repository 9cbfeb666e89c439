"""The seam under the strategies: all that grows with the rows is kept in blocks of a store.

In memory a table or a list is one block, and reading it copies nothing. On disk it is many, each
small enough to work on. All ranks of a job have the same budget, and go to disk together.
"""

import functools
import math
import weakref
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.errors import InputError
from partree.sizes import format_size
from partree.storage.scratch import ScratchFile

Item = TypeVar("Item")

_LEAST_ITEMS = 256  # at a time, however small the budget
_MOST_ITEMS = 2**19  # more would only leave the caches


class Transfers(NamedTuple):
    bytes_read: int = 0
    bytes_written: int = 0


class Block:
    """Some arrays. Whoever changes one that was read must keep it anew."""

    def __init__(self, arrays: Iterable[NDArray[Any]]) -> None:
        self._arrays = list(arrays)
        self._file: ScratchFile | None = None
        self.lengths = [len(array) for array in self._arrays]

    def read(self, place: int, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        like = self._arrays[place]
        if self._file is None:
            return like[start:stop]
        items = range(self.lengths[place])[start:stop]
        array = np.empty((len(items), *like.shape[1:]), like.dtype)
        item_bytes = like.itemsize * math.prod(like.shape[1:])
        self._file.read_into(self._offsets[place] + items.start * item_bytes, array)
        return array

    def read_all(self, start: int = 0, stop: int | None = None) -> list[NDArray[Any]]:
        return [self.read(place, start, stop) for place in range(len(self.lengths))]

    def move_to(self, file: ScratchFile) -> None:
        sizes = [array.nbytes for array in self._arrays]
        self._offsets = list(accumulate(sizes[:-1], initial=file.allocate(sum(sizes))))
        self._file, self._size = file, sum(sizes)
        for offset, array in zip(self._offsets, self._arrays, strict=True):
            file.write(offset, array)
        self._arrays = [_no_items(array.dtype, array.shape[1:]) for array in self._arrays]

    def __del__(self) -> None:
        if self._file:
            self._file.release(self._offsets[0], self._size)


class Store:
    def __init__(self, budget: int | None = None, folder: str | None = None) -> None:
        self.is_limited = budget is not None
        self.budget = budget or 2**62
        self.on_disk = False
        self.required_later = 0  # bytes. Advice covers them too, so that no second refusal follows
        self._file = ScratchFile(folder) if folder else None  # a bad folder shows at once
        self._in_memory: weakref.WeakSet[Block] = weakref.WeakSet()

    def keep(self, *arrays: NDArray[Any]) -> Block:
        block = Block(arrays)
        if self.on_disk and self._file:
            block.move_to(self._file)
        else:
            self._in_memory.add(block)
        return block

    def spill(self) -> None:
        """Move every block to disk, and keep later ones there."""
        self._file = self._file or ScratchFile(None)
        self.on_disk = True
        while self._in_memory:
            self._in_memory.pop().move_to(self._file)

    @property
    def step_bytes(self) -> float:
        """The part of the budget that one step may work in."""
        return self.budget / 4

    def room_for(self, item_bytes: float) -> int:
        """How many items one step may work on."""
        return max(int(self.step_bytes / item_bytes), _LEAST_ITEMS)

    def block_length(self, item_bytes: float) -> int:
        """`item_bytes` counts all that working on an item takes."""
        return min(self.room_for(item_bytes), _MOST_ITEMS)

    def can_hold(self, size: int) -> bool:
        """Whether a structure that must stay in memory would leave room to work in."""
        return _budget_to_hold(size) <= self.budget

    def require(self, size: int, what: str, instead: str) -> None:
        """Refuse a structure that the budget cannot hold.

        The message advises a budget, so `size` must be that of the whole structure on the fullest
        rank, and not of the part that has been built so far.
        """
        if not self.can_hold(size):
            needed = _budget_to_hold(max(size, self.required_later))
            raise InputError(
                f"{what} stays in memory, so this run needs --memory {format_size(needed)}, and "
                f"a rank has {format_size(self.budget)}. {instead}"
            )

    def transfers(self, since: Transfers | None = None) -> Transfers:
        if self._file is None:
            return Transfers()
        read, written = since or Transfers()
        return Transfers(self._file.bytes_read - read, self._file.bytes_written - written)

    def in_step(self, items: Iterable[Item], filler: Item, comm: Communicator) -> Iterator[Item]:
        """Collective. Every rank gets as many items, so that each may go with a message.

        In memory they must be as many already.
        """
        if not self.on_disk:
            yield from items
            return
        own = iter(items)
        while True:
            item = next(own, filler)
            if not comm.allreduce(np.array([item is not filler], np.int32), "max")[0]:
                return
            yield item

    def in_batches(
        self, parts: Iterable[NDArray[Any]], comm: Communicator
    ) -> Iterator[NDArray[Any]]:
        """Collective. One batch in memory, and otherwise batches that all ranks may be sent.

        The first part gives the shape of an item.
        """
        own = iter(parts)
        first = next(own)
        if not self.on_disk:
            yield np.concatenate([first, *own])
            return
        step = self.block_length(32 * comm.size)
        batches = (
            part[start : start + step]
            for part in chain([first], own)
            for start in range(0, len(part), step)
        )
        yield from self.in_step(batches, first[:0], comm)


def _budget_to_hold(size: int) -> int:
    return math.ceil(size * 4 / 3)


@functools.cache
def _no_items(dtype: np.dtype[Any], item_shape: tuple[int, ...]) -> NDArray[Any]:
    """Shared, since a wide table has millions of stored arrays."""
    return np.empty((0, *item_shape), dtype)
