"""A rank's one scratch file, handed out in extents.

The file has no name, so the system takes it back however the process ends.
"""

import os
import tempfile
import weakref
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.configs import expanded
from partree.errors import InputError

_LEAST_ORDER = 9  # so the smallest extent has 512 bytes


class ScratchFile:
    """Allocates, writes and reads extents of the file.

    An extent has 2^order bytes. The end that is never written is a hole, and takes no disk space.
    """

    def __init__(self, folder: str | None) -> None:
        self._folder = expanded(folder or tempfile.gettempdir())
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self._folder, prefix="partree-") as file:
                self._descriptor = os.dup(file.fileno())
        except OSError as error:
            raise InputError(
                f"cannot write scratch files in {self._folder}: {error.strerror}"
            ) from None
        weakref.finalize(self, os.close, self._descriptor)
        self._free: dict[int, list[int]] = defaultdict(list)  # the free extents' offsets, by order
        self._end = 0
        self.bytes_read = 0
        self.bytes_written = 0

    def allocate(self, size: int) -> int:
        """Return the offset of an extent for `size` bytes.

        The smallest free extent that is large enough is halved until it fits. If there is none, the
        file grows.
        """
        order = _order_of(size)
        larger = min(
            (each for each, free in self._free.items() if each >= order and free), default=0
        )
        if not larger:
            self._end += 1 << order
            return self._end - (1 << order)
        offset = self._free[larger].pop()
        for half in range(order, larger):
            self._free[half].append(offset + (1 << half))
        return offset

    def release(self, offset: int, size: int) -> None:
        self._free[_order_of(size)].append(offset)

    def write(self, offset: int, array: NDArray[Any]) -> None:
        rest = _bytes_of(np.ascontiguousarray(array))
        self.bytes_written += len(rest)
        try:
            while len(rest):
                done = os.pwrite(self._descriptor, rest.data, offset)
                rest, offset = rest[done:], offset + done
        except OSError as error:
            raise OSError(
                f"cannot write scratch files in {self._folder}: {error.strerror}. Name a folder "
                "with more room with --scratch, or raise --memory"
            ) from None

    def read_into(self, offset: int, array: NDArray[Any]) -> None:
        rest = _bytes_of(array)
        self.bytes_read += len(rest)
        while len(rest):
            done = os.preadv(self._descriptor, [rest.data], offset)
            if not done:
                raise OSError(f"a scratch file in {self._folder} was cut short")
            rest, offset = rest[done:], offset + done


def _order_of(size: int) -> int:
    return max((size - 1).bit_length(), _LEAST_ORDER)


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)
