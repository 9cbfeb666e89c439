"""Sort a rank's (value, row id, label) records into list entries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels import sorting
from partree.kernels.entries import Packing

Section = tuple[NDArray[np.int64], NDArray[np.float64]]  # entries, and the values by key
Ints = NDArray[np.int32]


class LocalSorter:
    """A radix sort that keeps its working memory from one column to the next."""

    def __init__(self, packing: Packing) -> None:
        self._packing = packing
        self._spare = np.empty(0, np.int64)

    def sort(self, values: NDArray[Any], rows: Ints, labels: Ints) -> Section:
        """Equal values keep their order, and NaN comes last. `labels` may be empty."""
        size, packing = len(values), self._packing
        if len(self._spare) < size:
            self._spare = np.empty(size + size // 16, np.int64)
        entries = np.empty(size, np.int64)
        if values.dtype == np.float32 and packing.key_shift <= 32:
            # The value fits the key field, so whole entries can be sorted.
            varying = sorting.pack_float32(values.view(np.int32), rows, labels, packing, entries)
            in_order, bits = self._radix(entries, varying, packing.key_shift), np.empty_like(rows)
            count = sorting.number_float32(in_order, packing, entries, bits)
            return entries, bits[:count].view(np.float32).astype(np.float64)
        order, sorted_values = self._argsort(values.astype(np.float64, copy=False), entries)
        distinct = np.empty(size)
        count = sorting.number_values(
            sorted_values, order, rows, labels, packing, entries, distinct
        )
        return entries, distinct[:count].copy()

    def _argsort(self, values: NDArray[np.float64], room: NDArray[np.int64]) -> Section:
        """Sort each value's leading bits with its place below them, then mend what that misses."""
        place_bits = len(values).bit_length()
        varying = sorting.pack_float64(values.view(np.int64), place_bits, room)
        order = self._radix(room, varying, place_bits) & ((1 << place_bits) - 1)
        in_order = values.take(order)
        if (in_order[1:] < in_order[:-1]).any():
            mending = np.argsort(in_order, kind="stable")  # linear time on nearly sorted values
            return order.take(mending), in_order.take(mending)
        return order, in_order

    def _radix(self, words: NDArray[np.int64], varying: int, shift: int) -> NDArray[np.int64]:
        """Sort by the `varying` bits of the field at `shift`, into `words` or the spare."""
        source, target = words, self._spare[: len(words)]
        for digit_shift, width in _digits(varying if len(words) else 0):
            sorting.radix_pass(source, shift + digit_shift, np.empty(2**width, np.int64), target)
            source, target = target, source
        return source


def _digits(varying: int) -> list[tuple[int, int]]:
    """The (shift, width) of the fewest digits that cover the bits which vary, lowest first."""
    if not varying:
        return []
    low, high = (varying & -varying).bit_length() - 1, varying.bit_length()
    passes = -((low - high) // sorting.DIGIT_BITS)
    width = -((low - high) // passes)
    return [(shift, min(width, high - shift)) for shift in range(low, high, width)]
