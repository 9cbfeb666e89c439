"""Sort a rank's (value, row id, label) records into list entries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels import sorting
from partree.kernels.entries import Packing

Words = NDArray[np.int64]
Section = tuple[Words, NDArray[np.float64]]  # entries, and the values by key


class LocalSorter:
    """A radix sort that keeps its working memory from one column to the next."""

    def __init__(self, packing: Packing) -> None:
        self._packing = packing
        self._spare = np.empty(0, np.int64)

    def sort(
        self, values: NDArray[Any], tags: Words, deal: Callable[[Words], Words] = lambda own: own
    ) -> Section:
        """Equal values keep their order, and NaN comes last. A tag is an entry without its key.

        `deal` trades one word of each record for those of the records that this rank is to sort.
        """
        packing = self._packing
        if record_bytes(values.itemsize, packing) == 8:
            entries = np.empty(len(values), np.int64)
            sorting.pack_float32(values.view(np.int32), tags, packing, entries)
            entries = deal(entries)
            in_order = self._radix(entries, packing.key_shift)
            bits = np.empty(len(entries), np.int32)
            count = sorting.number_float32(in_order, packing, entries, bits)
            return entries, bits[:count].view(np.float32).astype(np.float64)
        wide = deal(values.astype(np.float64, copy=False).view(np.int64)).view(np.float64)
        order, sorted_values = self._argsort(wide)
        entries, distinct = deal(tags).take(order), np.empty(len(order))
        count = sorting.number_values(sorted_values, packing, entries, distinct)
        return entries, distinct[:count].copy()

    def sort_codes(self, codes: NDArray[np.int32], tags: Words) -> Words:
        """The result may be the working memory, which the next sort overwrites."""
        shift = self._packing.key_shift
        return self._radix(codes.astype(np.int64) << shift | tags, shift)

    def _argsort(self, values: NDArray[np.float64]) -> Section:
        """Sort each value's leading bits with its place below them, then mend what that misses."""
        place_bits, words = len(values).bit_length(), np.empty(len(values), np.int64)
        sorting.pack_float64(values.view(np.int64), place_bits, words)
        order = self._radix(words, place_bits) & ((1 << place_bits) - 1)
        in_order = values.take(order)
        if (in_order[1:] < in_order[:-1]).any():
            mending = np.argsort(in_order, kind="stable")  # linear time on nearly sorted values
            return order.take(mending), in_order.take(mending)
        return order, in_order

    def _radix(self, words: Words, shift: int) -> Words:
        """Sort by the bits from `shift` up, into `words` or the spare."""
        if len(self._spare) < len(words):
            self._spare = np.empty(len(words) + len(words) // 16, np.int64)
        source, target = words, self._spare[: len(words)]
        for digit_shift, width in _digits(sorting.varying_bits(words) % 2**64 >> shift):
            sorting.radix_pass(source, shift + digit_shift, np.empty(2**width, np.int64), target)
            source, target = target, source
        return source


def record_bytes(value_bytes: int, packing: Packing) -> int:
    """A float32 fits in its entry's key field, as a rule. Other values travel beside their tags."""
    return 8 if value_bytes == 4 and packing.key_shift <= 32 else 16


def _digits(varying: int) -> list[tuple[int, int]]:
    """The (shift, width) of the fewest digits that cover the bits which vary, lowest first."""
    if not varying:
        return []
    low, high = (varying & -varying).bit_length() - 1, varying.bit_length()
    passes = -((low - high) // sorting.DIGIT_BITS)
    width = -((low - high) // passes)
    return [(shift, min(width, high - shift)) for shift in range(low, high, width)]
