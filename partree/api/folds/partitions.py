"""Part a shard's rows into folds.

A row's *number* is its place among the rows of all ranks, so its fold does not depend on the ranks.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Rows, Shard
from partree.engine.task import Subset
from partree.storage.runs import read_run

Numbers = NDArray[np.signedinteger[Any]]
Chooser = Callable[
    [range], NDArray[np.bool_]
]  # gives a mask for a range of this rank's row numbers

ROWS_AT_ONCE = 2**17


class Partition(NamedTuple):
    """Says which fold each row is in."""

    n_folds: int
    fold_of: Callable[[range], Numbers]  # gives the folds of a range of this rank's row numbers
    is_ordered: bool = False  # a fold trains only on lower ones, and fold -1 is never held out

    def holds_out(self, fold: int, rows: range) -> NDArray[np.bool_]:
        return np.asarray(self.fold_of(rows) == fold)

    def trains_on(self, fold: int, rows: range) -> NDArray[np.bool_]:
        folds = self.fold_of(rows)
        return np.asarray(folds < fold if self.is_ordered else folds != fold)


class Fold(NamedTuple):
    rest: Shard  # the rows to train on
    subset: Subset  # ties `rest` to the whole shard, so that an algorithm can reuse its work
    held: Iterator[Rows]  # this rank's held-out rows


def folds_of(shard: Shard, partition: Partition, comm: Communicator) -> Iterator[Fold]:
    """Collective. Yield each fold, but for one that would train on no rows or on all."""
    prepared: dict[type, Any] = {}
    for fold in range(partition.n_folds):
        is_kept = partial(partition.trains_on, fold)
        rest = shard.with_rows(_chosen(shard, is_kept), 1, comm)
        if 0 < rest.total_rows < shard.total_rows:
            held = _chosen(shard, partial(partition.holds_out, fold))
            yield Fold(rest, Subset(shard, is_kept, prepared), held)


def _chosen(shard: Shard, is_chosen: Chooser) -> Iterator[Rows]:
    start = shard.first_row
    for rows in shard.scan(ROWS_AT_ONCE):
        yield rows.where(is_chosen(range(start, start + len(rows.labels))))
        start += len(rows.labels)


def by_row_number(n_folds: int, seed: int | None) -> Partition:
    """Put each row in the fold of its number mod k.

    With a seed, the folds within each run of k rows are rotated by a random amount.
    """

    def fold_of(rows: range) -> Numbers:
        runs, folds = np.divmod(np.arange(rows.start, rows.stop), n_folds)
        if seed is not None and len(runs):
            bits = np.random.PCG64([seed, n_folds]).advance(int(runs[0]))
            turns = bits.random_raw(int(runs[-1] - runs[0]) + 1) % n_folds
            folds = (folds + turns.astype(np.int64)[runs - runs[0]]) % n_folds
        return np.asarray(folds)

    return Partition(n_folds, fold_of)


def stored_partition(
    shard: Shard, n_folds: int, parts: Iterable[Numbers], is_ordered: bool = False
) -> Partition:
    """Make a partition from `parts`, which have the fold of each of this rank's rows, in order.

    The folds are kept in the shard's store, and so go to disk if the shard is there.
    """
    blocks = [shard.store.keep(part.astype(np.int16)) for part in parts]
    blocks = blocks or [shard.store.keep(np.empty(0, np.int16))]
    starts = list(accumulate((block.lengths[0] for block in blocks), initial=shard.first_row))
    return Partition(
        n_folds, lambda rows: read_run(blocks, starts, 0, rows.start, rows.stop), is_ordered
    )


def scrambled(keys: NDArray[np.int64], seed: int) -> NDArray[np.uint64]:
    """Hash integers one to one, in another way for each seed. It is the last step of SplitMix64."""
    bits = keys.view(np.uint64) + np.random.PCG64(seed).random_raw(1)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
