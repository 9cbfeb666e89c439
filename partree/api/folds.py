"""Part a shard's rows into folds."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Rows, Shard
from partree.engine.task import Subset

_ROWS_AT_ONCE = 2**17


class Fold(NamedTuple):
    rest: Shard
    subset: Subset  # which says where `rest` is from
    held: Iterator[Rows]  # this rank's


def folds_of(shard: Shard, count: int, seed: int | None, comm: Communicator) -> Iterator[Fold]:
    """Collective. A fold that has no rows, or all, is left out."""
    prepared: dict[type, Any] = {}
    for fold in range(count):
        is_kept = partial(_is_outside, fold, count, seed)
        rest = shard.with_rows(_chosen(shard, is_kept, True), 1, comm)
        if 0 < rest.total_rows < shard.total_rows:
            yield Fold(rest, Subset(shard, is_kept, prepared), _chosen(shard, is_kept, False))


def _is_outside(fold: int, count: int, seed: int | None, rows: range) -> NDArray[np.bool_]:
    """A row's fold is its number mod k. A seed turns each run of k rows by a random amount."""
    runs, folds = np.divmod(np.arange(rows.start, rows.stop), count)
    if seed is not None and len(runs):
        bits = np.random.PCG64([seed, count]).advance(int(runs[0]))
        turns = bits.random_raw(int(runs[-1] - runs[0]) + 1) % count
        folds = (folds + turns.astype(np.int64)[runs - runs[0]]) % count
    return np.asarray(folds != fold)


def _chosen(
    shard: Shard, is_kept: Callable[[range], NDArray[np.bool_]], wanted: bool
) -> Iterator[Rows]:
    start = shard.first_row
    for rows in shard.scan(_ROWS_AT_ONCE):
        yield rows.where(is_kept(range(start, start + len(rows.labels))) == wanted)
        start += len(rows.labels)
