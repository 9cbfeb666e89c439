"""Folds that keep the rows of a group together, in memory that does not grow with the groups.

A group is known by a hash of its value. The 65,536 groups with the least hashes have their rows
counted, and are dealt out so that the folds are even. Any other group goes to the fold that its
hash names: so many even out by themselves.
"""

import heapq
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from partree.api.folds.partitions import Numbers, Partition, scrambled, stored_partition
from partree.comm.communicator import Communicator
from partree.comm.merging import merge_onto_rank_0
from partree.data.shard import Shard
from partree.errors import InputError

Hashes = NDArray[np.uint64]

_MOST_COUNTED = 2**16


def by_group(
    shard: Shard, column: str, n_folds: int, seed: int | None, comm: Communicator
) -> Partition:
    """Collective. Part the rows by the groups in `column`, which the shard has as `fold_keys`."""

    def own_hashes() -> Iterator[Hashes]:
        return (scrambled(block.read(0), seed or 0) for block in shard.fold_keys)

    counted, sizes = _count_least(own_hashes(), comm)
    if len(counted) < n_folds:
        raise InputError(
            f"--folds is {n_folds}, and the group column {column!r} has only {len(counted)} "
            f"group{'s' if len(counted) > 1 else ''}. Each fold needs one of its own"
        )
    # Largest first gives the most even folds, but would leave a seed nothing to draw.
    order = np.argsort(-sizes, kind="stable") if seed is None else np.arange(len(sizes))
    counted_folds = np.empty(len(counted), np.int64)
    counted_folds[order] = _each_to_the_smallest_fold(sizes[order].tolist(), n_folds)

    def folds_of_rows(hashes: Hashes) -> Numbers:
        folds, is_counted = (hashes % n_folds).astype(np.int64), hashes <= counted[-1]
        folds[is_counted] = counted_folds[counted.searchsorted(hashes[is_counted])]
        return folds

    return stored_partition(shard, n_folds, map(folds_of_rows, own_hashes()))


def _count_least(parts: Iterator[Hashes], comm: Communicator) -> tuple[Hashes, NDArray[np.int64]]:
    """Collective. Return the least distinct hashes of all ranks, in order, and the rows of each.

    One that is among the least of all is among the least of any part, so no row of it is missed.
    """
    least = np.empty((0, 2), np.uint64)  # a hash, and its rows

    def absorb(more: Hashes) -> None:
        nonlocal least
        both = np.concatenate([least, more])
        hashes, places = np.unique(both[:, 0], return_inverse=True)
        rows = np.bincount(places, both[:, 1].astype(np.float64)).astype(np.uint64)
        least = np.column_stack([hashes, rows])[:_MOST_COUNTED]

    for part in parts:
        wanted = part[part <= least[-1, 0]] if len(least) == _MOST_COUNTED else part
        absorb(np.column_stack([wanted, np.ones_like(wanted)]))
    merge_onto_rank_0(
        comm,
        lambda: least.tobytes(),
        lambda content: absorb(np.frombuffer(content, np.uint64).reshape(-1, 2)),
        bytes,
    )
    hashes, rows = comm.broadcast(least).T
    return hashes.copy(), rows.astype(np.int64)


def _each_to_the_smallest_fold(sizes: list[int], n_folds: int) -> list[int]:
    """Return a fold for each group in turn: the one that has the fewest rows so far."""
    by_size, folds = [(0, fold) for fold in range(n_folds)], []
    for size in sizes:
        rows, fold = by_size[0]
        heapq.heapreplace(by_size, (rows + size, fold))
        folds.append(fold)
    return folds
