"""Undo weak splits: early stopping, and C4.5's collapse. Both need only counts."""

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Floats
from partree.options import Options
from partree.pruning.best_first import with_most_leaves
from partree.tree.importance import impurities
from partree.tree.tree import Tree


def weak_splits(tree: Tree, options: Options) -> NDArray[np.bool_]:
    """Mark the splits that fail the options' `chi_square` or `min_impurity_decrease`."""
    weak = np.zeros(len(tree), bool)
    if options.chi_square:
        weak |= _p_values(tree) > options.chi_square
    if options.min_impurity_decrease:
        own = impurities(tree, options.criterion)
        rounding = 1e-14 * np.abs(own) if tree.numbers else 1e-15
        weak |= own - tree.summed_over_children(own) + rounding < options.min_impurity_decrease
    return weak & ~tree.is_leaf


def stop_early(tree: Tree, options: Options) -> Tree:
    """Cut a grown tree back to where the stopping rules and `max_leaves` would have ended it."""
    if (weak := weak_splits(tree, options)).any():
        tree = tree.pruned(weak)
    if options.max_leaves:
        tree = with_most_leaves(tree, options.max_leaves, options.criterion)
    return tree


def collapsed(tree: Tree) -> Tree:
    """As C4.5 does, make a leaf of each node whose subtree saves no training error."""
    as_leaves = tree.mistakes()
    as_grown = tree.summed_over_subtrees(np.where(tree.is_leaf, as_leaves, 0))
    return tree.pruned(as_grown >= as_leaves - 1e-3)


def _p_values(tree: Tree) -> Floats:
    """The p-value of Pearson's test, uncorrected, of each split's rows by branch and class."""
    from scipy.special import chdtrc

    expected = tree.counts[tree.parent] * (tree.weights / tree.weights[tree.parent])[:, np.newaxis]
    terms = (tree.counts - expected) ** 2 / np.where(expected > 0, expected, 1)
    branches, classes = tree.summed_over_children(tree.rows > 0), (tree.counts > 0).sum(axis=1)
    freedom = np.maximum((branches - 1) * (classes - 1), 1)
    return np.asarray(chdtrc(freedom, tree.summed_over_children(terms.sum(axis=1))))
