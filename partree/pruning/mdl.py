"""SLIQ's pruning by minimum description length (Mehta, Agrawal and Rissanen, 1996, section 4.4).

A subtree costs the bits for its shape and tests, plus one for each training row that it gets wrong.
A node may keep just one child. The other is *removed*: it becomes a leaf with its parent's class,
and costs only its errors. docs/pruning.md gives the readings taken where the paper is silent.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.pruning.cheapest import TIE
from partree.tree.tree import Tree


class _Code(NamedTuple):
    """How node shapes are encoded, and so which shapes a pass may choose."""

    inner_bits: float
    leaf_bits: float
    may_make_leaves: bool
    least_saving_to_remove: float  # infinite if one child cannot be removed alone


_FULL = _Code(inner_bits=1, leaf_bits=1, may_make_leaves=True, least_saving_to_remove=math.inf)
_PARTIAL = _Code(inner_bits=2, leaf_bits=2, may_make_leaves=True, least_saving_to_remove=TIE)
_HYBRID_SECOND_PASS = _Code(
    inner_bits=math.log2(3), leaf_bits=0, may_make_leaves=False, least_saving_to_remove=-TIE
)


def prune_full(tree: Tree) -> Tree:
    """Let each node keep both its children or neither."""
    return _prune(tree, _FULL)


def prune_partial(tree: Tree) -> Tree:
    """Let each node keep both its children, either one, or neither."""
    return _prune(tree, _PARTIAL)


def prune_hybrid(tree: Tree) -> Tree:
    """Prune as `prune_full` does, and then let each inner node remove one child."""
    return _prune(prune_full(tree), _HYBRID_SECOND_PASS)


def _prune(tree: Tree, code: _Code) -> Tree:
    """Give each node its cheapest shape, from the bottom up. cheapest.py cannot remove a child."""
    nodes, weights = np.arange(len(tree)), tree.weighted(tree.counts)
    cost = code.leaf_bits + tree.mistakes()  # as a leaf, and then of the node's best subtree
    cost_if_removed = weights.sum(axis=1) - weights[nodes, tree.predicted[tree.parent]]
    test_bits = _test_bits(tree)
    to_leaf, to_remove = np.zeros((2, len(tree)), bool)

    for level in reversed(tree.levels):
        inner = nodes[level][~tree.is_leaf[level]]
        left = tree.first_child[inner]
        savings = np.stack([cost[child] - cost_if_removed[child] for child in (left, left + 1)])
        dearer = np.where(savings[0] > savings[1] + TIE, left, left + 1)
        saving = savings.max(axis=0)
        removes = saving >= code.least_saving_to_remove
        as_inner = code.inner_bits + test_bits[inner] + cost[left] + cost[left + 1]
        as_inner -= np.where(removes, saving, 0)
        becomes_leaf = (cost[inner] < as_inner - TIE) & code.may_make_leaves
        to_remove[dearer[removes]] = True
        to_leaf[inner[becomes_leaf]] = True
        cost[inner] = np.where(becomes_leaf, cost[inner], as_inner)
    return tree.pruned(to_leaf, to_remove)


def _test_bits(tree: Tree) -> NDArray[np.float64]:
    """The cost of each test: 1 for a cut, and for a subset ln of the tree's tests on its column."""
    is_subset = tree.splits.n_codes > 0
    columns = tree.splits.column[is_subset]
    bits = np.ones(len(tree))
    bits[is_subset] = np.log(np.bincount(columns)[columns])
    return bits
