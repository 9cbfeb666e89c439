"""Send the rows of unfinished leaves to single ranks, and graft on the subtrees that they grow."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Shard
from partree.growth.loop import Limits
from partree.kernels.counted import Counted
from partree.kernels.depth_first import Nodes
from partree.subtrees.builder import Batch
from partree.tree.splits import Splits, expand_runs
from partree.tree.tree import Tree, from_links

Ints = NDArray[np.int32]

_MANY_LEVELS = 12


class Handoff(NamedTuple):
    """Which nodes are left to single ranks. That costs a second sort, which must pay for itself."""

    limits: Limits
    small_rows: int  # for such a node the ranks would send more than its rows
    cached_rows: int  # such a node is worth it if many levels are left
    least_levels: int = 2

    @classmethod
    def for_job(cls, limits: Limits, shard: Shard, counted: Counted, ranks: int) -> "Handoff":
        """Every rank keeps a shared node's count table, so those must not outweigh its rows."""
        table_rows = len(counted.values) * shard.n_classes // len(shard.columns)
        small_rows = max(1024, ranks * max(64, table_rows))
        return cls(limits, small_rows, min(2**16, shard.total_rows // (8 * ranks)))

    def takes(self, counts: Ints, depth: int) -> NDArray[np.bool_]:
        max_depth = self.limits.max_depth
        levels_left = _MANY_LEVELS if max_depth is None else max_depth - depth
        most = max(
            self.small_rows * (levels_left >= self.least_levels),
            self.cached_rows * (levels_left >= _MANY_LEVELS),
        )
        return np.asarray(self.limits.may_split(counts, depth) & (counts.sum(axis=1) <= most))

    def leaves_of(self, top: Tree) -> tuple[NDArray[np.int64], Ints]:
        """The nodes that it took from a tree, and their depths."""
        levels = list(enumerate(top.levels))
        taken = np.concatenate([self.takes(top.counts[level], depth) for depth, level in levels])
        depths = np.repeat(np.arange(len(levels)), [each.stop - each.start for each in top.levels])
        return np.flatnonzero(taken), depths[taken].astype(np.int32)


def deal_subtrees(
    shard: Shard, subtree_of_row: Ints, counts: Ints, depths: Ints, comm: Communicator
) -> Batch:
    """Collective. Each rank gets a run of the subtrees, with about as many rows as the others."""
    sizes = counts.sum(axis=1)
    owners = (np.cumsum(sizes) - sizes // 2 - 1) * comm.size // sizes.sum()
    first, stop = np.searchsorted(owners, [comm.rank, comm.rank + 1])
    rows = np.flatnonzero(subtree_of_row >= 0)
    targets = owners.astype(np.uint16 if comm.size <= 2**16 else np.int32)[subtree_of_row[rows]]
    rows, outgoing = (
        rows[np.argsort(targets, kind="stable")],
        np.bincount(targets, minlength=comm.size),
    )
    subtrees, incoming = comm.alltoall(subtree_of_row[rows], outgoing)

    def dealt(local: NDArray[Any]) -> NDArray[Any]:
        return comm.alltoall(local.take(rows), outgoing, incoming)[0]

    columns, own = list(map(dealt, shard.columns)), slice(first, stop)
    return Batch(columns, dealt(shard.labels), subtrees - int(first), counts[own], depths[own])


def graft(
    top: Tree, leaves: NDArray[np.int64], own: Nodes, own_roots: int, comm: Communicator
) -> Tree:
    """Collective. The ranks' roots, in rank order, take the places of `leaves`."""
    n_roots, _ = comm.allgather(np.array([own_roots]))
    offsets = starts_of(comm.allgather(np.array([len(own.column)]))[0])
    members = own.members + np.array([offsets[comm.rank], 0, 0], np.int32)
    own = own._replace(first_child=own.first_child + int(offsets[comm.rank]), members=members)
    nodes = Nodes._make(comm.allgather(array)[0] for array in own)

    splits = Splits.binary(nodes.column, nodes.cut, nodes.missing_branch, nodes.members)
    stand_in = np.arange(len(top) + len(splits))
    stand_in[leaves] = len(top) + expand_runs(offsets[:-1], n_roots)
    first_child = np.concatenate([top.first_child[:-1], len(top) + nodes.first_child])
    joined = Splits.join([top.splits, splits]), np.concatenate([top.counts, nodes.counts])
    return from_links(*joined, first_child, stand_in)
