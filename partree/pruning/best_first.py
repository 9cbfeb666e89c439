"""`max_leaves`: the tree that best-first growth would give, cut from one grown level by level.

Best-first growth always splits the leaf whose split gains most. Call the lowest gain on the path
from the root down to a split, itself included, its *bottleneck*. Splits are then made in order of
falling bottleneck, which tells early that some leaves will never be reached.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Floats, Places
from partree.options import Criterion
from partree.tree.importance import impurities
from partree.tree.tree import Tree

_SAME_GAIN = 1e-11  # as a share of the root's impurity: gains this close differ only by rounding


def with_most_leaves(tree: Tree, most: int, criterion: Criterion | None) -> Tree:
    """Keep the first `most` - 1 splits of a binary tree. On a tie, the earlier node goes first."""
    if tree.is_leaf.sum() <= most:
        return tree
    gains = _gains(tree, impurities(tree, criterion))
    is_closed = np.ones(len(tree), bool)
    waiting = [(-gains[0], 0)]
    for _ in range(most - 1):
        _, node = heapq.heappop(waiting)
        is_closed[node] = False
        for child in range(*tree.first_child[node : node + 2]):
            heapq.heappush(waiting, (-gains[child], child))
    return tree.pruned(is_closed)


def never_reached(
    tree: Tree, leaves: Places, most: int, criterion: Criterion | None, is_undone: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Mark which of these leaves of a growing tree cannot split in a tree of `most` leaves.

    `is_undone` marks the splits that early stopping will take back.
    """
    impurity = impurities(tree, criterion)
    bottlenecks = np.where(is_undone, -np.inf, _gains(tree, impurity))
    for level in tree.levels[1:]:
        above = bottlenecks[tree.parent[level]]
        bottlenecks[level] = np.minimum(bottlenecks[level], above)
    is_too_deep = tree.depths[leaves] >= most - 1
    if len(tree) < most:
        return np.asarray(is_too_deep)
    # The tree so far has `most` - 1 splits with at least this bottleneck, unless it is -inf.
    last_taken = np.partition(bottlenecks, 1 - most)[1 - most]
    at_best = bottlenecks[tree.parent[leaves]]
    # No split gains more than its node's impurity, but under Poisson that is not known.
    if criterion != "poisson":
        at_best = np.minimum(at_best, impurity[leaves] + 2 * _SAME_GAIN * impurity[0])
    return np.asarray(is_too_deep | (at_best < last_taken))


def _gains(tree: Tree, impurity: Floats) -> Floats:
    """The gain of each node's split, from the nodes' impurities. A leaf's is minus infinity."""
    gains = impurity - tree.summed_over_children(impurity)
    # Rounding makes true ties equal. A regression goes without, since an outlier can make the
    # root's impurity dwarf true differences.
    if not tree.numbers:
        step = _SAME_GAIN * impurity[0] or 1
        gains = np.rint(gains / step) * step
    return np.where(tree.is_leaf, -np.inf, gains)
