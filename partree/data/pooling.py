"""Find facts about the numbers of all parties together, such as their range.

A *party* is a rank or a site, and every party learns the result. Ranks use `RanksPool`. Sites,
which may send only sums, use sites/pooling.py.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.comm.float_sums import Reducer
from partree.comm.transport import Array, Reduction
from partree.kernels.arrays import Floats

Parts = Callable[[], Iterable[NDArray[Any]]]  # this party's numbers, in parts that are not empty


class Pool(Reducer, Protocol):
    """What rounding needs to know of all parties' numbers. Every method is collective."""

    gives_warnings: bool  # whether this party does

    def ends(self, numbers: Parts) -> tuple[float, float]:
        """Return the least and the greatest of the numbers."""

    def common_divisor(self, whole: Parts) -> int:
        """Return the greatest common divisor of positive integers."""

    def unused_bits(self, whole: Parts) -> int:
        """Return how many trailing zero bits all the integers have, or 0 if all are zero."""

    def sample(self, own: Floats, most: int) -> Floats:
        """Return about `most` of the sampled numbers that this party may see, for a warning."""


def total_of(own: int, pool: Pool) -> int:
    """Collective. Add up one integer from each party."""
    return int(pool.allreduce(np.array([own], np.int64), "sum")[0])


class RanksPool:
    """The `Pool` of MPI ranks, which uses plain reductions."""

    def __init__(self, comm: Communicator) -> None:
        self._comm = comm
        self.gives_warnings = comm.rank == 0

    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        return self._comm.allreduce(local, reduction)

    def ends(self, numbers: Parts) -> tuple[float, float]:
        own = np.max([[-np.inf] * 2, *([-part.min(), part.max()] for part in numbers())], axis=0)
        lowered, greatest = self._comm.allreduce(own, "max").tolist()
        return -lowered, greatest

    def common_divisor(self, whole: Parts) -> int:
        common = 0
        for part in whole():
            common = common if common == 1 else int(np.gcd.reduce(part, initial=common))
        return math.gcd(*self._comm.allgather_messages(common, int))

    def unused_bits(self, whole: Parts) -> int:
        own = np.bitwise_or.reduce([0, *map(np.bitwise_or.reduce, whole())])
        set_bits = int(np.bitwise_or.reduce(self._comm.allgather(np.array([own]))[0])) or 1
        return (set_bits & -set_bits).bit_length() - 1

    def sample(self, own: Floats, most: int) -> Floats:
        return self._comm.gather(own[:: len(own) * self._comm.size // most + 1].copy())[0]
