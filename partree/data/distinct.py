"""Count distinct words in little memory, by keeping only the least of their hashes.

If n words hash evenly over a range, the k-th least hash lies about k/n of the way up it. This is
the "k minimum values" sketch. Two sketches merge into that of the union of their words.
"""

import hashlib
import math
from collections.abc import Iterable

import msgspec
import numpy as np

_KEPT = 2**14
_MARGIN = 6 / math.sqrt(_KEPT)  # six standard errors, which is 4.7%


class DistinctCount(msgspec.Struct):
    """Exact for fewer than 16,384 words."""

    least_hashes: bytes = b""  # sorted uint64

    def add(self, words: Iterable[str]) -> None:
        # Python's own hash differs from rank to rank.
        hashes = (hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words)
        self.absorb(DistinctCount(b"".join(hashes)))

    def absorb(self, other: "DistinctCount") -> None:
        hashes = np.frombuffer(self.least_hashes + other.least_hashes, "<u8")
        self.least_hashes = np.unique(hashes)[:_KEPT].tobytes()

    def bounds(self) -> tuple[int, int]:
        """The count is all but certain to lie between these two."""
        hashes = np.frombuffer(self.least_hashes, "<u8")
        if len(hashes) < _KEPT:
            return len(hashes), len(hashes)
        estimate = (_KEPT - 1) * 2**64 / int(hashes[-1])
        return math.floor(estimate / (1 + _MARGIN)), math.ceil(estimate / (1 - _MARGIN))
