"""`max_leaves`: the tree that best-first growth would give, cut from one grown level by level.

Best-first growth always splits the leaf whose split gains most. So it reaches a node only after
every split whose path from the root has no gain as low as the lowest on that node's own path.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Floats, Places
from partree.options import Criterion
from partree.tree.importance import impurities
from partree.tree.tree import Tree

_SAME = 1e-11  # as a share of the root's impurity: gains this close differ only by rounding


def with_most_leaves(tree: Tree, most: int, criterion: Criterion | None) -> Tree:
    """For a binary tree. Of two splits that gain alike, that of the lower node goes first."""
    if tree.is_leaf.sum() <= most:
        return tree
    gains, is_closed = _gains(tree, impurities(tree, criterion)), np.ones(len(tree), bool)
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
    """Of these leaves of a growing tree, those that best-first growth is sure not to split.

    `is_undone` marks the splits that early stopping will take back.
    """
    own = impurities(tree, criterion)
    lowest_on_path = np.where(is_undone, -np.inf, _gains(tree, own))
    for level in tree.levels[1:]:
        above = lowest_on_path[tree.parent[level]]
        lowest_on_path[level] = np.minimum(lowest_on_path[level], above)
    is_too_deep = tree.depths[leaves] >= most - 1
    if len(tree) < most:
        return np.asarray(is_too_deep)
    last_taken = np.partition(lowest_on_path, 1 - most)[1 - most]
    at_best = lowest_on_path[tree.parent[leaves]]
    if criterion != "poisson":  # where a node's own impurity is not known
        at_best = np.minimum(at_best, own[leaves] + 2 * _SAME * own[0])
    return np.asarray(is_too_deep | (at_best < last_taken))


def _gains(tree: Tree, own: Floats) -> Floats:
    """Of each node's split, from the nodes' impurities. A leaf's is minus infinity."""
    gains = own - tree.summed_over_children(own)
    if not tree.numbers:  # whose outliers can make the root's impurity dwarf true differences
        step = _SAME * own[0] or 1
        gains = np.rint(gains / step) * step
    return np.where(tree.is_leaf, -np.inf, gains)
