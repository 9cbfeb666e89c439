"""Count distinct words in little memory, by keeping only the least of their hashes.

If n words hash evenly over a range, the k-th least hash lies about k/n of the way up it. This is
the "k minimum values" sketch. Two sketches merge into that of the union of their words.
"""

import hashlib
import math
from collections.abc import Iterable

import msgspec
import numpy as np

_STANDARD_ERRORS = 6  # between an estimate and its bounds


def hashes_of(words: Iterable[str]) -> bytes:
    """Return eight bytes of hash for each word. Python's own hash differs from rank to rank."""
    return b"".join(hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words)


class DistinctCount(msgspec.Struct, omit_defaults=True):
    """An estimate of the number of distinct words, which is exact for fewer than `kept`.

    Past that, the relative error is about 1 / sqrt(kept).
    """

    least_hashes: bytes = b""  # sorted uint64
    kept: int = 2**14

    def add(self, words: Iterable[str]) -> None:
        self.absorb(DistinctCount(hashes_of(words)))

    def absorb(self, other: "DistinctCount") -> None:
        hashes = np.sort(np.frombuffer(self.least_hashes + other.least_hashes, "<u8"))
        is_first = np.ones(len(hashes), bool)  # sorting and comparing is far quicker than np.unique
        is_first[1:] = hashes[1:] != hashes[:-1]
        self.least_hashes = hashes[is_first][: self.kept].tobytes()

    def estimate(self) -> float:
        hashes = np.frombuffer(self.least_hashes, "<u8")
        return len(hashes) if self._is_exact else (self.kept - 1) * 2**64 / int(hashes[-1])

    def bounds(self) -> tuple[int, int]:
        """Return two numbers between which the count is all but certain to lie."""
        margin = 0 if self._is_exact else _STANDARD_ERRORS / math.sqrt(self.kept)
        return math.floor(self.estimate() / (1 + margin)), math.ceil(self.estimate() / (1 - margin))

    @property
    def _is_exact(self) -> bool:
        return len(self.least_hashes) // 8 < self.kept
