"""Deal a column's values to ranks by range, so that sorting each rank's part sorts the whole.

This is DeWitt, Naughton and Schneider's probabilistic splitting, as SPRINT uses it. Splitters are
(value, row id) pairs, so the parts stay even when a column has few distinct values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, even_blocks, starts_of
from partree.data.shard import Shard
from partree.kernels import dealing

_SAMPLE = np.dtype([("value", np.float64), ("row", np.int32)])


def sample_size(rows: int, ranks: int) -> int:
    """Enough to even out two ranks to about 1%, and to keep many within a third."""
    return min(rows, max(min(rows // 64, 2**13), 128 * ranks))


class Dealer:
    """Deals one column at a time, in the same working memory. Its methods are collective."""

    def __init__(self, shard: Shard, comm: Communicator) -> None:
        self._comm = comm
        self._first_row = shard.first_row
        self._owners = np.empty(len(shard.labels), np.int32)
        self._dealt = np.empty(len(shard.labels), np.int64)
        # One row from each of many equal runs, at a place that no period in the data will match.
        self._n_samples = sample_size(shard.total_rows, comm.size)
        edges = np.arange(self._n_samples + 1) * shard.total_rows // self._n_samples
        places = np.random.default_rng(0).integers(edges[:-1], edges[1:]) - shard.first_row
        self._sampled = places[(places >= 0) & (places < len(shard.labels))]

    def plan(self, values: NDArray[Any]) -> None:
        """Find the rank whose section holds each of these values."""
        self._sizes = np.zeros(self._comm.size, np.int64)
        self._incoming: NDArray[np.int64] | None = None
        splitters = self._choose_splitters(values)
        dealing.find_sections(values, self._first_row, splitters, self._owners, self._sizes)

    def deal(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        """Send one word for each row as planned. What comes back is in row order."""
        dealing.deal_words(words, self._owners, starts_of(self._sizes), self._dealt)
        own, self._incoming = self._comm.alltoall(self._dealt, self._sizes, self._incoming)
        return own

    def _choose_splitters(self, values: NDArray[Any]) -> dealing.Splitters:
        comm, sample = self._comm, np.empty(len(self._sampled), _SAMPLE)
        sample["value"], sample["row"] = values[self._sampled], self._sampled + self._first_row
        sample, _ = comm.gather(sample)
        if comm.rank == 0:
            order = np.argsort(sample["value"], kind="stable")
            sample = sample[order[even_blocks(self._n_samples, comm.size)[1:-1]]]
        chosen = comm.broadcast(sample)
        return dealing.Splitters(chosen["value"].copy(), chosen["row"].copy())
