"""Which nodes are left to single ranks. That costs a second sort, which must pay for itself."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import Shard
from partree.engine.task import Limits
from partree.kernels.counted import Counted
from partree.options import MAX_ROWS
from partree.storage.budget import working_bytes
from partree.tree.grafting import Places
from partree.tree.tree import Tree

Ints = NDArray[np.int32]

_MANY_LEVELS = 12


def rows_that_fit(shard: Shard, counted: Counted) -> int:
    """How many rows one rank can grow subtrees from, within its budget."""
    lists = len(shard.schema.columns) - len(counted.columns)
    row_bytes = shard.row_bytes + 2 * len(counted.columns) + working_bytes(lists)
    return min(shard.store.room_for(row_bytes / 4), MAX_ROWS)


class Handoff(NamedTuple):
    limits: Limits
    small_rows: int  # for such a node the ranks would send more than its rows
    cached_rows: int  # such a node is worth it if many levels are left
    least_levels: int = 2
    most_rows: int = MAX_ROWS  # in all the subtrees that a rank grows at once

    @classmethod
    def for_job(cls, limits: Limits, shard: Shard, counted: Counted, ranks: int) -> "Handoff":
        """Every rank keeps a shared node's count table, so those must not outweigh its rows."""
        if shard.store.on_disk:
            fit = rows_that_fit(shard, counted)
            return cls(limits, min(fit, shard.total_rows // (2 * ranks - 1)), 0, most_rows=fit)
        table_rows = len(counted.values) * shard.n_classes // len(shard.schema.columns)
        small_rows = max(1024, ranks * max(64, table_rows))
        return cls(limits, small_rows, min(2**16, shard.total_rows // (8 * ranks)))

    def takes(self, counts: Ints, depths: Ints) -> NDArray[np.bool_]:
        max_depth = self.limits.max_depth
        levels_left = _MANY_LEVELS if max_depth is None else max_depth - depths
        most = np.maximum(
            self.small_rows * (levels_left >= self.least_levels),
            self.cached_rows * (levels_left >= _MANY_LEVELS),
        )
        return np.asarray(self.limits.may_split(counts, depths) & (counts.sum(axis=1) <= most))

    def leaves_of(self, tree: Tree) -> Places:
        return np.flatnonzero(tree.is_leaf & self.takes(tree.counts, tree.depths))
