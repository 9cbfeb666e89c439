"""Folds that each have the same share of every class."""

from collections.abc import Iterator

import numpy as np

from partree.api.folds.partitions import (
    ROWS_AT_ONCE,
    Numbers,
    Partition,
    scrambled,
    stored_partition,
)
from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Shard


def by_class(shard: Shard, n_folds: int, seed: int | None, comm: Communicator) -> Partition:
    """Collective. Deal the rows to the folds in turn, one class after another.

    With a seed, the folds within each whole run of k rows of a class are rotated by a random
    amount. Either way the folds' sizes, and their rows of any class, differ by at most one.
    """
    own_sizes = np.zeros(shard.n_classes, np.int64)
    for labels in _labels(shard):
        own_sizes += np.bincount(labels, minlength=shard.n_classes)
    sizes, on_earlier_ranks = comm.allreduce(own_sizes, "sum"), comm.exscan(own_sizes, "sum")
    class_starts = starts_of(sizes)

    def folds() -> Iterator[Numbers]:
        dealt = on_earlier_ranks.copy() if comm.rank else np.zeros_like(sizes)
        for labels in _labels(shard):
            counts = np.bincount(labels, minlength=shard.n_classes)
            sorted_places = np.empty(len(labels), np.int64)
            sorted_places[np.argsort(labels, kind="stable")] = np.arange(len(labels))
            in_class = dealt[labels] + sorted_places - starts_of(counts)[labels]
            dealt += counts
            places = class_starts[labels] + in_class  # if all ranks' rows were sorted by class
            if seed is not None:
                run_starts = places - in_class % n_folds
                is_whole_run = run_starts + n_folds <= class_starts[labels + 1]
                turns = (scrambled(run_starts, seed) % n_folds).astype(np.int64)
                places += np.where(is_whole_run, turns, 0)
            yield places % n_folds

    return stored_partition(shard, n_folds, folds())


def _labels(shard: Shard) -> Iterator[Numbers]:
    return (shard.targets_of(rows)[0] for rows in shard.scan(ROWS_AT_ONCE))
