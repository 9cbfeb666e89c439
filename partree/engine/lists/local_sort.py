"""Sort one rank's values, each with its tag, into the entries of an attribute list.

attribute_list.py defines entries, keys and tags. A *word* is any int64 that is sorted or sent.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels import sorting
from partree.kernels.arrays import Entries
from partree.kernels.entries import Packing

SortedList = tuple[Entries, NDArray[np.float64]]  # the entries, and the value of each key
Exchange = Callable[[NDArray[np.int64]], NDArray[np.int64]]  # as `sample_sort.Dealer.deal`


class LocalSorter:
    """A radix sort that keeps its working memory from one column to the next."""

    def __init__(self, packing: Packing) -> None:
        self._packing = packing
        self._spare = np.empty(0, np.int64)

    def sort(
        self, values: NDArray[Any], tags: Entries, deal: Exchange = lambda own: own
    ) -> SortedList:
        """Sort a numeric column into entries. Equal values keep their order, and NaN comes last.

        In a sort across ranks, `deal` sends one word for each of this rank's rows to the rank that
        is to sort it, and returns the words that arrive. It is called once or twice: see
        `record_bytes`.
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

    def sort_codes(self, codes: NDArray[np.int32], tags: Entries) -> Entries:
        """Sort a categorical column into entries, by code.

        The result may lie in the working memory, which the next sort overwrites.
        """
        shift = self._packing.key_shift
        return self._radix(codes.astype(np.int64) << shift | tags, shift)

    def _argsort(
        self, values: NDArray[np.float64]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the stable order of these values, and the values in that order.

        The radix sort sees each value's leading bits, with its index below them. Values that differ
        only in their last bits are then put right by a second sort.
        """
        place_bits, words = len(values).bit_length(), np.empty(len(values), np.int64)
        sorting.pack_float64(values.view(np.int64), place_bits, words)
        order = self._radix(words, place_bits) & ((1 << place_bits) - 1)
        in_order = values.take(order)
        if (in_order[1:] < in_order[:-1]).any():
            mending = np.argsort(in_order, kind="stable")  # linear time on nearly sorted values
            return order.take(mending), in_order.take(mending)
        return order, in_order

    def _radix(self, words: NDArray[np.int64], shift: int) -> NDArray[np.int64]:
        """Sort words by their bits from `shift` up. The result is `words`, or the spare array."""
        if len(self._spare) < len(words):
            self._spare = np.empty(len(words) + len(words) // 16, np.int64)
        source, target = words, self._spare[: len(words)]
        for digit_shift, width in _digits(sorting.varying_bits(words) % 2**64 >> shift):
            sorting.radix_pass(source, shift + digit_shift, np.empty(2**width, np.int64), target)
            source, target = target, source
        return source


def record_bytes(value_bytes: int, packing: Packing) -> int:
    """Return the bytes in which a value and its tag are sorted and sent.

    A float32 shares one word with its tag, if the tag leaves it 32 bits. Otherwise they take two.
    """
    return 8 if value_bytes == 4 and packing.key_shift <= 32 else 16


def _digits(varying: int) -> list[tuple[int, int]]:
    """Cover the set bits of `varying` with the fewest digits: (shift, width) each, lowest first."""
    if not varying:
        return []
    low, high = (varying & -varying).bit_length() - 1, varying.bit_length()
    passes = -((low - high) // sorting.DIGIT_BITS)
    width = -((low - high) // passes)
    return [(shift, min(width, high - shift)) for shift in range(low, high, width)]
