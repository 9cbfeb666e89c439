"""Sums of floats that depend neither on the order of their terms nor on which rank adds them.

Each term is cut into digits at fixed powers of two. A sum keeps the totals of a few digits, from
the highest that any of its terms has. So only the set of terms decides which digits are dropped.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from partree.comm.transport import Array, Reduction
from partree.kernels.arrays import Floats

_DIGIT_BITS = 22  # the digits of 2^31 terms add up exactly
_DIGITS = 4  # so at least 66 bits of the largest term's scale are kept
_NO_DIGIT = -100


class Reducer(Protocol):
    def allreduce(self, local: Array, reduction: Reduction) -> Array: ...


class FloatSums:
    """An array of `size` sums, each starting at zero."""

    def __init__(self, size: int) -> None:
        self._top = np.full(size, _NO_DIGIT, np.int32)  # the number of each sum's highest digit
        self._digits = np.zeros((_DIGITS, size))  # each digit's total, from the highest down

    def add(self, places: NDArray[Any] | int, terms: Floats) -> None:
        """Add each term to the sum at its place. Terms must be finite, and not negative."""
        places = np.broadcast_to(places, terms.shape)
        tops = np.where(terms > 0, (np.frexp(terms)[1] - 1) // _DIGIT_BITS, _NO_DIGIT)
        new_top = self._top.copy()
        np.maximum.at(new_top, places, tops.astype(np.int32))
        self._raise_to(new_top)
        rest = np.ldexp(terms, -_DIGIT_BITS * new_top[places])
        for totals in self._digits:
            digits = np.floor(rest)
            np.add.at(totals, places, digits)
            rest = (rest - digits) * 2.0**_DIGIT_BITS

    def totals(self, comm: Reducer) -> Floats:
        """Collective. Return each sum over all ranks."""
        self._raise_to(comm.allreduce(self._top, "max"))
        totals = np.zeros(len(self._top))
        for digits in comm.allreduce(self._digits, "sum")[::-1]:
            totals = totals * 2.0**-_DIGIT_BITS + digits
        return np.ldexp(totals, _DIGIT_BITS * self._top)

    def _raise_to(self, new_top: NDArray[np.int32]) -> None:
        """Move each sum's highest digit up to `new_top`, dropping the digits that fall off."""
        raised = np.flatnonzero(new_top > self._top)
        sources = np.arange(_DIGITS)[:, None] - (new_top - self._top)[raised]
        self._digits[:, raised] = np.where(sources < 0, 0, self._digits[sources.clip(0), raised])
        self._top = new_top.copy()
