"""How much of a tree's impurity each node holds, and each column removes."""

import numpy as np
from numpy.typing import NDArray

from partree.options import Criterion
from partree.tree.tree import Tree


def impurities(tree: Tree, criterion: Criterion | None) -> NDArray[np.float64]:
    """Return each node's impurity, as scikit-learn has it, times its share of the training weight.

    That is Gini's index, the entropy in bits, the variance, or half the mean Poisson deviance.
    """
    if tree.numbers:
        return np.asarray(tree.risks() / tree.weights[0] / (2 if criterion == "poisson" else 1))
    weights = tree.weighted(tree.counts).astype(np.float64)
    totals = weights.sum(axis=1, keepdims=True)
    shares = np.divide(weights, totals, out=np.ones_like(weights), where=weights > 0)
    surprise = 1 - shares if criterion == "gini" else -np.log2(shares)
    return np.asarray((weights * surprise).sum(axis=1) / totals[0])


def importances(tree: Tree, columns: int, criterion: Criterion | None) -> NDArray[np.float64]:
    """Return each column's share of the impurity that splits remove, or zeros if they remove none.

    In a rule set, splits that no rule uses do not count.
    """
    own, splitting = impurities(tree, criterion), np.flatnonzero(~tree.is_leaf)
    if tree.rules:
        branches = [node for conditions in tree.rules.conditions for node in conditions]
        splitting = np.unique(tree.parent[branches])
    gains = np.maximum(own - tree.summed_over_children(own), 0)
    sums = np.bincount(tree.splits.column[splitting], gains[splitting], columns)
    return np.asarray(sums / (sums.sum() or 1))
