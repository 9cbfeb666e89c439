"""Which nodes leave the levels that the ranks share, to be finished as subtrees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import Shard
from partree.engine.task import Limits
from partree.kernels.arrays import Ints, Places
from partree.options import MAX_ROWS
from partree.tree.tree import Tree, rows_of


class Handoff(NamedTuple):
    limits: Limits
    # The most rows of a node that leaves, if it has 1, 2, ... levels to go. The last is for more.
    node_rows: tuple[int, ...]
    round_rows: int = MAX_ROWS  # in all the subtrees that a rank holds at once

    def takes(self, counts: Ints, depths: Ints) -> NDArray[np.bool_]:
        most = np.array(self.node_rows).take(self.limits.levels_left(depths) - 1, mode="clip")
        return np.asarray(self.limits.may_split(counts, depths) & (rows_of(counts) <= most))

    def leaves_of(self, tree: Tree) -> Places:
        leaves = np.flatnonzero(tree.is_leaf)
        return leaves[self.takes(tree.counts[leaves], tree.depths[leaves])]


def rows_of_a_worker(shard: Shard, workers: int) -> int:
    """The most rows in a subtree that still let so many ranks, or threads, share work evenly."""
    return shard.total_rows // (2 * workers - 1)
