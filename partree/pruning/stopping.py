"""Undo weak splits: early stopping, and C4.5's collapse. Both need only counts."""

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Floats
from partree.options import Options
from partree.pruning.best_first import with_most_leaves
from partree.tree.importance import impurities
from partree.tree.tree import Tree


def weak_splits(tree: Tree, options: Options) -> NDArray[np.bool_]:
    weak = np.zeros(len(tree), bool)
    if options.chi_square:
        weak |= _p_values(tree) > options.chi_square
    if options.min_impurity_decrease:
        own = impurities(tree, options.criterion)
        rounding = 1e-14 * np.abs(own) if tree.numbers else 1e-15
        weak |= own - tree.summed_over_children(own) + rounding < options.min_impurity_decrease
    return weak & ~tree.is_leaf


def stop_early(tree: Tree, options: Options) -> Tree:
    weak = weak_splits(tree, options)
    tree = tree.pruned(weak) if weak.any() else tree
    return (
        with_most_leaves(tree, options.max_leaves, options.criterion)
        if options.max_leaves
        else tree
    )


def collapsed(tree: Tree) -> Tree:
    """As in C4.5: without the subtrees that make no fewer training errors than their roots."""
    as_leaves = tree.mistakes()
    as_grown = tree.summed_over_subtrees(np.where(tree.is_leaf, as_leaves, 0))
    return tree.pruned(as_grown >= as_leaves - 1e-3)


def _p_values(tree: Tree) -> Floats:
    """Of Pearson's test on each split's rows by branch and class, with no correction."""
    from scipy.special import chdtrc

    expected = tree.counts[tree.parent] * (tree.weights / tree.weights[tree.parent])[:, np.newaxis]
    terms = (tree.counts - expected) ** 2 / np.where(expected > 0, expected, 1)
    branches, classes = tree.summed_over_children(tree.rows > 0), (tree.counts > 0).sum(axis=1)
    freedom = np.maximum((branches - 1) * (classes - 1), 1)
    return np.asarray(chdtrc(freedom, tree.summed_over_children(terms.sum(axis=1))))
