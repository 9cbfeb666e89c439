"""Keep a split if it shortens a code for the targets. docs/pruning.md gives the code.

It needs only what the nodes hold, so it works on a saved tree.
"""

import numpy as np

from partree.kernels import code_lengths
from partree.kernels.arrays import Floats
from partree.kernels.jit import in_python
from partree.pruning.cheapest import closed_nodes
from partree.tree.tree import Tree


def prune_likelihood(tree: Tree, columns: int) -> Tree:
    """Keep the subtree of shortest code. `columns` is the number of the table's attributes."""
    categories = tree.splits.n_codes
    as_subset = in_python(code_lengths.subset_nats)(columns, categories)
    as_cut = in_python(code_lengths.cut_nats)(columns, np.maximum(tree.rows, 1))
    split_nats = np.where(categories > 0, as_subset, as_cut)
    return tree.pruned(closed_nodes(tree, _leaf_nats(tree), split_nats))


def _leaf_nats(tree: Tree) -> Floats:
    """The length of the code for each node's targets, in nats, if the node were a leaf."""
    if (numbers := tree.numbers) is None:
        return _class_nats(tree.weighted(tree.counts))
    weights = tree.weights
    if numbers.poisson_deviance is not None:
        return np.asarray(in_python(code_lengths.poisson_nats)(numbers.means * weights, weights))
    # A leaf's code uses its parent's variance. That is zero only if the root is the whole tree.
    variances = np.maximum(numbers.squared_errors / weights, 1e-300)[tree.parent]
    nats = in_python(code_lengths.squared_error_nats)(weights, numbers.squared_errors, variances)
    return np.asarray(nats)


def _class_nats(weights: Floats) -> Floats:
    """The length of Krichevsky and Trofimov's code for labels with these class weights."""
    from scipy.special import gammaln

    half = weights.shape[1] / 2
    by_class = (gammaln(weights + 0.5) - gammaln(0.5)).sum(axis=1)
    return np.asarray(gammaln(weights.sum(axis=1) + half) - gammaln(half) - by_class)
