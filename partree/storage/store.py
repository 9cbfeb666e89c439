"""Keep everything that grows with the number of rows in blocks, in memory or on disk.

A *block* is a few arrays that are kept together. In memory a table or a list is one block, and
reading it copies nothing. On disk it is many, each small enough to work on. So one piece of code
serves both cases.

The *budget* is the bytes that a rank may use. All ranks of a job have the same budget, and go to
disk together. A *step* is the work on one block or batch, and may take a quarter of the budget.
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
    """A few arrays, in memory or in the scratch file. `Store.keep` makes one.

    `read` gives a view in memory, but a copy on disk. So a caller that changes what it has read
    must pass it to `Store.keep` again. The space on disk is freed with the last reference to the
    block.
    """

    def __init__(self, arrays: Iterable[NDArray[Any]]) -> None:
        self._arrays = list(arrays)
        self._file: ScratchFile | None = None
        self.lengths = [len(array) for array in self._arrays]

    def read(self, place: int, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Read items `start` to `stop` of the array at index `place`."""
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
        """Write the arrays to the file, and keep only their dtypes and shapes in memory."""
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
    """Makes one rank's blocks, and says how much a step may work on within the budget."""

    def __init__(self, budget: int | None = None, folder: str | None = None) -> None:
        self.is_limited = budget is not None
        self.budget = budget or 2**62
        self.on_disk = False
        # The size of a structure that `require` will be asked about later. The budget that a
        # refusal advises covers it too, so that a run which follows the advice is not refused.
        self.required_later = 0
        self._file = ScratchFile(folder) if folder else None  # a bad folder shows at once
        self._in_memory: weakref.WeakSet[Block] = weakref.WeakSet()

    def keep(self, *arrays: NDArray[Any]) -> Block:
        """Make a block of these arrays. Once the store has spilled, it goes straight to disk."""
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
        """Return how many items of this size one step may work on."""
        return max(int(self.step_bytes / item_bytes), _LEAST_ITEMS)

    def block_length(self, item_bytes: float) -> int:
        """Return how many items to put in a block: `room_for`, capped to stay in cache.

        `item_bytes` must count all the memory that working on one item takes.
        """
        return min(self.room_for(item_bytes), _MOST_ITEMS)

    def can_hold(self, size: int) -> bool:
        """Tell whether a structure of `size` bytes can stay in memory and leave room for a step."""
        return _budget_to_hold(size) <= self.budget

    def require(self, size: int, what: str, instead: str) -> None:
        """Raise InputError if a structure of `size` bytes cannot stay in memory.

        The message names it as `what`, advises a budget, and offers `instead`. So `size` must be
        that of the whole structure on the fullest rank, and not of the part that has been built so
        far.
        """
        if not self.can_hold(size):
            needed = _budget_to_hold(max(size, self.required_later))
            raise InputError(
                f"{what} stays in memory, so this run needs --memory {format_size(needed)}, and "
                f"a rank has {format_size(self.budget)}. {instead}"
            )

    def transfers(self, since: Transfers | None = None) -> Transfers:
        """Return the bytes read from and written to disk, in all or `since` an earlier reading."""
        if self._file is None:
            return Transfers()
        read, written = since or Transfers()
        return Transfers(self._file.bytes_read - read, self._file.bytes_written - written)

    def in_step(self, items: Iterable[Item], filler: Item, comm: Communicator) -> Iterator[Item]:
        """Collective. Yield `items`, and then `filler` until every rank has run out of its own.

        All ranks then loop equally often, so the loop's body may make collective calls. In memory
        nothing is added, so every rank must have the same number of items.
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
        """Collective. Regroup arrays into batches to send, with equally many on every rank.

        In memory there is one batch. On disk a batch is so small that a rank can receive one from
        every rank at once. There must be a first part, if only an empty one, to give the dtype and
        shape.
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
    """Return the least budget that leaves a quarter for steps beside `size` bytes."""
    return math.ceil(size * 4 / 3)


@functools.cache
def _no_items(dtype: np.dtype[Any], item_shape: tuple[int, ...]) -> NDArray[Any]:
    """Return an empty array. Blocks share it, since a wide table has millions of stored arrays."""
    return np.empty((0, *item_shape), dtype)
