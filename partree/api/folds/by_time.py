"""Folds that test on later rows only: k + 1 windows of time, each predicted from those before it.

No rank holds all the times. The windows' edges come from counts of the rows up to some time.
"""

import numpy as np

from partree.api.folds.partitions import Partition, stored_partition
from partree.comm.communicator import Communicator
from partree.data.bins import order_statistics
from partree.data.keys import INFINITY, Keys
from partree.data.shard import Shard
from partree.errors import InputError

_NEVER = INFINITY + 1


def by_time(shard: Shard, column: str, n_folds: int, comm: Communicator) -> Partition:
    """Collective. Part the rows by the times in `column`.

    The shard's `fold_keys` have them as *keys*: integers in the order of the times.
    """
    times = _Times(shard, comm)
    last = times.last_distinct(n_folds + 1)
    if len(last) <= n_folds:
        values = "values" if len(last) > 1 else "value"
        raise InputError(
            f"the time column {column!r} has only {len(last)} different "
            f"{values}, and --folds {n_folds} needs {n_folds + 1}: one for "
            "each fold to test on, and an earlier one to train on"
        )
    starts = _even_starts(times, shard.total_rows, n_folds)
    # Where many rows share a time, starts coincide. Move them, so that every window has a time.
    previous = times.first_from(np.array([-INFINITY]))[0]
    for fold, latest in enumerate(last[1:]):
        if starts[fold] <= previous:
            starts[fold] = times.first_from(np.array([previous + 1]))[0]
        previous = starts[fold] = min(starts[fold], latest)
    folds = (starts.searchsorted(block.read(0), "right") - 1 for block in shard.fold_keys)
    return stored_partition(shard, n_folds, folds, is_ordered=True)


class _Times:
    """The keys of all ranks' times. Every method is collective."""

    def __init__(self, shard: Shard, comm: Communicator) -> None:
        self._sorted = [shard.store.keep(np.sort(block.read(0))) for block in shard.fold_keys]
        self._comm = comm

    def rows_up_to(self, limits: Keys) -> Keys:
        """Count the rows whose time is at most each limit."""
        rows = np.zeros(limits.shape, np.int64)
        for block in self._sorted:
            rows += block.read(0).searchsorted(limits, "right")
        return self._comm.allreduce(rows, "sum")

    def first_from(self, limits: Keys) -> Keys:
        """Return, for each limit, the earliest time that is not before it, or else _NEVER."""
        found = np.full(limits.shape, _NEVER)
        for block in self._sorted:
            keys = np.append(block.read(0), _NEVER)
            found = np.minimum(found, keys[keys.searchsorted(limits)])
        return -self._comm.allreduce(-found, "max")

    def last_distinct(self, most: int) -> Keys:
        """Return the latest distinct times, in order: at most `most` of them."""
        last = np.empty(0, np.int64)
        for block in self._sorted:
            last = np.union1d(last, block.read(0))[-most:]
        return np.unique(self._comm.allgather(last)[0])[-most:]


def _even_starts(times: _Times, rows: int, n_folds: int) -> Keys:
    """Return each held-out window's first time, as in scikit-learn's TimeSeriesSplit.

    An edge that would part equal times goes to the nearer end of their run.
    """
    wanted = rows - rows // (n_folds + 1) * np.arange(n_folds, 0, -1)  # rows before each window
    at_edge = order_statistics(times.rows_up_to, wanted)
    before, through = times.rows_up_to(at_edge - 1), times.rows_up_to(at_edge)
    return times.first_from(np.where(wanted - before < through - wanted, at_edge, at_edge + 1))
