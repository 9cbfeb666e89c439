"""Part a shard's rows into folds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Rows, Shard

_ROWS_AT_ONCE = 2**17


class Fold(NamedTuple):
    rest: Shard
    held: Iterator[Rows]  # this rank's


def folds_of(shard: Shard, count: int, seed: int | None, comm: Communicator) -> Iterator[Fold]:
    """Collective. A fold that has no rows, or all, is left out."""
    for fold in range(count):
        parts = (rows.where(own != fold) for rows, own in _numbered(shard, count, seed))
        rest = shard.with_rows(parts, 1, comm)
        if 0 < rest.total_rows < shard.total_rows:
            yield Fold(
                rest, (rows.where(own == fold) for rows, own in _numbered(shard, count, seed))
            )


def _numbered(
    shard: Shard, count: int, seed: int | None
) -> Iterator[tuple[Rows, NDArray[np.int64]]]:
    """A row's fold is its number mod k. A seed turns each run of k rows by a random amount."""
    start = shard.first_row
    for rows in shard.scan(_ROWS_AT_ONCE):
        runs, folds = np.divmod(np.arange(start, start + len(rows.labels)), count)
        if seed is not None and len(runs):
            bits = np.random.PCG64([seed, count]).advance(int(runs[0]))
            turns = bits.random_raw(int(runs[-1] - runs[0]) + 1) % count
            folds = (folds + turns.astype(np.int64)[runs - runs[0]]) % count
        yield rows, folds
        start += len(rows.labels)
