"""What one call costs."""

import math
from typing import NamedTuple


class Cost(NamedTuple):
    phase: str
    level: int | None
    bytes: float  # summed over ranks
    steps: float  # messages that a rank must wait for, one after another


class Collectives:
    """Each method returns one call's (bytes, steps), as in `Cost`, with its 8-byte lengths.

    The arguments are bytes. `size` is one rank's buffer, `joined` is all ranks' parts together, and
    `crossing` is all that goes from one rank to another.
    """

    def __init__(self, ranks: int) -> None:
        self.ranks = ranks
        self.peers = ranks - 1
        self.remote = self.peers / ranks  # the chance that a random rank is another
        self._depth = math.ceil(math.log2(ranks))
        self._lengths = 8 * ranks * self.peers

    def allreduce(self, size: float) -> tuple[float, float]:
        return 2 * self.peers * size, self._depth

    def scan(self, size: float) -> tuple[float, float]:
        return self.peers * size, self._depth

    def broadcast(self, size: float) -> tuple[float, float]:
        return self.peers * (8 + size), 2 * self._depth

    def gather(self, joined: float) -> tuple[float, float]:
        return 8 * self.peers + self.remote * joined, self._depth + self.peers

    def allgather(self, joined: float) -> tuple[float, float]:
        return self._lengths + self.peers * joined, self._depth + self.peers

    def alltoall(self, crossing: float, rounds: int = 1) -> tuple[float, float]:
        return self._lengths + crossing, self._depth + rounds * self.peers

    def alltoall_of_known_sizes(self, crossing: float) -> tuple[float, float]:
        return crossing, self.peers
