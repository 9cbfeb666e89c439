"""Find the least, the greatest and the common divisor of all sites' numbers, from counts alone.

The parties need these to agree on how weights and targets are rounded. A site may send only what
can be added up, so each is found by a search in which the sites count their numbers.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from partree.comm.transport import Array, Reduction
from partree.data.keys import keys_of, values_of
from partree.data.pooling import Parts
from partree.kernels.arrays import Floats
from partree.options import MAX_ROWS
from partree.sites.channel import Channel, refusal, wrong_sums
from partree.sites.questions import Pooled

_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS
_NONE = -1  # in place of a digit, when no site has a number


class SitesPool:
    """The `Pool` of data/pooling.py, among sites. Every method but `sample` is collective.

    The coordinator has no numbers. It adds up the sites' counts, and tells them the outcome.
    """

    gives_warnings = True

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        """Reduce a few whole numbers. A least or greatest one takes a search for each item."""
        own = local.astype(np.int64).ravel()
        if reduction == "sum":
            found = self._announce(self._channel.add_up("rounding", own).tolist(), len(own))
        else:
            sign = 1 if reduction == "min" else -1
            found = []
            for i in range(len(own)):
                parts = [] if self._channel.is_coordinator else [sign * own[[i]]]
                found.append(sign * (self._least(parts) or 0))
        return np.array(found).astype(local.dtype).reshape(local.shape)  # type: ignore[return-value]

    def ends(self, numbers: Parts) -> tuple[float, float]:
        """The least and the greatest number, found by their keys, which are in the same order."""
        keys = list(map(keys_of, numbers()))
        least = self._least(keys) or 0
        greatest = -(self._least(-part for part in keys) or 0)
        low, high = values_of(np.array([least, greatest])).tolist()
        return low, high

    def common_divisor(self, whole: Parts) -> int:
        """The greatest common divisor, as Euclid finds it: it divides every remainder too."""
        common = self._least(whole()) or 1
        while common > 1:
            remainders = (part % common for part in whole())
            remainder = self._least(part[part > 0] for part in remainders)
            if remainder is None:
                break
            common = math.gcd(common, remainder % common or 1)
        return common

    def unused_bits(self, whole: Parts) -> int:
        """The trailing zero bits that all the integers have, or 0 if all are zero."""
        lowest_bits = (np.bitwise_and(part, -part) for part in whole())
        return (self._least(part[part > 0] for part in lowest_bits) or 1).bit_length() - 1

    def sample(self, own: Floats, most: int) -> Floats:
        """Return this party's own numbers, since it may see no others."""
        return own

    def _least(self, parts: Iterable[NDArray[np.int64]]) -> int | None:
        """The least of all sites' integers, or None if they have none.

        It is found a byte at a time, from the top. The sites count their numbers that start with
        the bytes so far by their next byte, and the coordinator announces the lowest that occurs.
        """
        signed = np.concatenate([np.empty(0, np.int64), *parts])
        own: NDArray[np.uint64] = signed.view(np.uint64) ^ np.uint64(2**63)  # in the same order
        found = 0
        for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
            digits = (own >> np.uint64(shift)).astype(np.uint8)
            counts = self._channel.add_up("rounding", np.bincount(digits, minlength=_DIGITS))
            if ((counts < 0) | (counts > MAX_ROWS)).any():
                raise wrong_sums()
            lowest = int(np.flatnonzero(counts)[0]) if counts.any() else _NONE
            (digit,) = self._announce([lowest], 1)
            if not 0 <= digit < _DIGITS:
                return None
            own = own[digits == digit]
            found = found << _DIGIT_BITS | digit
        return found - 2**63

    def _announce(self, words: list[int], size: int) -> list[int]:
        """Give every party the coordinator's `words`, which must number `size`."""
        if self._channel.is_coordinator:
            self._channel.tell(Pooled(words))
            return words
        if len(words := self._channel.expect(Pooled).words) != size:
            raise refusal(f"{len(words)} pooled numbers in place of {size}")
        return words
