"""Decide which nodes leave the levels that the ranks share, to be finished as subtrees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import Shard
from partree.engine.task import Limits
from partree.kernels.arrays import Ints, Places
from partree.options import MAX_ROWS
from partree.tree.tree import Tree, rows_of


class Handoff(NamedTuple):
    """The rule by which a node that may split is small enough to leave."""

    limits: Limits
    # The most rows of a node that leaves, if it has 1, 2, ... levels left to grow. The last item
    # also serves for any more levels.
    node_rows: tuple[int, ...]
    round_rows: int = MAX_ROWS  # the most rows of subtrees that a rank holds at once

    def takes(self, counts: Ints, depths: Ints) -> NDArray[np.bool_]:
        """Mark the nodes that leave, given their counts and depths."""
        most = np.array(self.node_rows).take(self.limits.levels_left(depths) - 1, mode="clip")
        return np.asarray(self.limits.may_split(counts, depths) & (rows_of(counts) <= most))

    def leaves_of(self, tree: Tree) -> Places:
        """Return the indexes of the tree's leaves that the rule takes."""
        leaves = np.flatnonzero(tree.is_leaf)
        return leaves[self.takes(tree.counts[leaves], tree.depths[leaves])]


def rows_for_even_shares(shard: Shard, workers: int) -> int:
    """Return the most rows of a subtree that still lets `workers` ranks or threads share evenly."""
    return shard.total_rows // (2 * workers - 1)
