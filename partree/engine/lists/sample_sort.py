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
    """Return a sample size that evens two ranks' parts to about 1%, and many to within a third."""
    return min(rows, max(min(rows // 64, 2**13), 128 * ranks))


def sampled_rows(shard: Shard, samples: int) -> NDArray[np.int64]:
    """Choose one row from each of `samples` equal runs of the whole table.

    Returns the indexes in this rank's shard of those that it has. The rows are chosen at random, so
    that no period in the data matches them, but every rank makes the same choice.
    """
    edges = np.arange(samples + 1) * shard.total_rows // samples
    places = np.random.default_rng(0).integers(edges[:-1], edges[1:]) - shard.first_row
    return np.asarray(places[(places >= 0) & (places < shard.own_rows)])


def choose_splitters(
    values: NDArray[Any], rows: NDArray[np.int64], parts: int, comm: Communicator
) -> dealing.Splitters:
    """Collective. Choose the splitters that cut a column into `parts` of about equal size.

    `values` and `rows` are this rank's sampled values and their row ids. Rank 0 chooses, and tells
    all.
    """
    sample = np.empty(len(rows), _SAMPLE)
    sample["value"], sample["row"] = values, rows
    sample, _ = comm.gather(sample)
    if comm.rank == 0:
        order = np.argsort(sample["value"], kind="stable")
        sample = sample[order[even_blocks(len(sample), parts)[1:-1]]]
    chosen = comm.broadcast(sample)
    return dealing.Splitters(chosen["value"].copy(), chosen["row"].copy())


class Dealer:
    """Deals one column at a time, in the same working memory: call `plan`, and then `deal`."""

    def __init__(self, shard: Shard, comm: Communicator) -> None:
        self._comm = comm
        self._first_row = shard.first_row
        self._owners = np.empty(shard.own_rows, np.int32)
        self._dealt = np.empty(shard.own_rows, np.int64)
        self._sampled = sampled_rows(shard, sample_size(shard.total_rows, comm.size))

    def plan(self, values: NDArray[Any]) -> None:
        """Collective. Choose a column's splitters, and find the rank that each value goes to."""
        comm, sampled = self._comm, self._sampled
        self._sizes = np.zeros(comm.size, np.int64)
        self._incoming: NDArray[np.int64] | None = None
        splitters = choose_splitters(values[sampled], sampled + self._first_row, comm.size, comm)
        dealing.find_sections(values, self._first_row, splitters, self._owners, self._sizes)

    def deal(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        """Collective. Send an int64 for each row as planned. Returns what arrives, in row order."""
        dealing.deal_words(words, self._owners, starts_of(self._sizes), self._dealt)
        own, self._incoming = self._comm.alltoall(self._dealt, self._sizes, self._incoming)
        return own
