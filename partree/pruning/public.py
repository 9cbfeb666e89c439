"""PUBLIC (Rastogi and Shim, 1998): MDL pruning that closes nodes while the tree still grows.

A leaf that may yet split stands in the pruning with a lower bound on its cost. A node that is
pruned even so would be pruned whatever grew below it.

Costs are in bits. docs/pruning.md lists them, and the three bounds: 1, s and v.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema
from partree.kernels.arrays import Floats, Ints, Places
from partree.options import PublicBound
from partree.pruning.cheapest import TIE, closed_nodes
from partree.tree.tree import Tree


def prune_public(tree: Tree, schema: Schema) -> Tree:
    return tree.pruned(closed_nodes(tree, _leaf_bits(tree.counts), _split_bits(tree, schema)))


def closed_early(
    tree: Tree, schema: Schema, waiting: Places, first_value_bits: Floats, bound: PublicBound
) -> NDArray[np.bool_]:
    """Mark the nodes of a growing tree below which the pruned tree will have nothing.

    `waiting` are the leaves that may yet split. `first_value_bits` is from `least_value_bits`.
    """
    bits = _leaf_bits(tree.counts)
    least = np.ones(len(waiting))  # that each waiting leaf could cost if it split
    if bound != "1":
        least = _least_with_splits(tree.counts[waiting], len(schema.columns))
    if bound == "v":
        least += first_value_bits[waiting]
    cannot_pay = waiting[bits[waiting] <= least + TIE]
    bits[waiting] = np.minimum(bits[waiting], least)
    closed = closed_nodes(tree, bits, _split_bits(tree, schema))
    closed[cannot_pay] = True
    return closed


def least_value_bits(tree: Tree, schema: Schema, leaves: Places, parents_values: Ints) -> Floats:
    """By node: the least that naming a cut or subset could cost in these leaves, and else 0.

    `parents_values` has the number of distinct values in each leaf's parent, as (columns, leaves).
    A child can lack at most one of those for each row of its sibling.
    """
    n_values = parents_values - (tree.rows[tree.parent[leaves]] - tree.rows[leaves])
    bits = np.where(parents_values > 1, np.log2(np.maximum(n_values, 2) - 1), np.inf)
    bits[[column.is_categorical for column in schema.columns]] = 1
    least = np.zeros(len(tree))
    least[leaves] = bits.min(axis=0)
    return least


def _leaf_bits(counts: NDArray[Any]) -> Floats:
    """The cost of each node as a leaf, from its class counts.

    Only the classes that the node has are charged for, or the cost could fall below the bounds.
    """
    rows, classes = counts.sum(axis=1), (counts > 0).sum(axis=1)
    labels = (counts * np.log2(rows[:, np.newaxis] / np.maximum(counts, 1))).sum(axis=1)
    halves = np.arange(1, counts.shape[1] + 1) / 2
    constants = halves * math.log2(math.pi) - np.array(list(map(math.lgamma, halves))) / math.log(2)
    return np.asarray(1 + labels + (classes - 1) / 2 * np.log2(rows / 2) + constants[classes - 1])


def _split_bits(tree: Tree, schema: Schema) -> Floats:
    """The cost of each node's test: a bit for the node's kind, its column, its cut or subset."""
    n_values = np.maximum(tree.splits.n_values, 2)
    as_subset = n_values + np.log2(1 - 2.0 ** (1 - n_values))  # log(2^v - 2), without overflow
    value_bits = np.where(tree.splits.n_codes > 0, as_subset, np.log2(n_values - 1))
    return np.asarray(1 + math.log2(len(schema.columns)) + value_bits)


def _least_with_splits(counts: NDArray[Any], columns: int) -> Floats:
    """The least cost of any subtree with a split, for nodes with these class counts.

    s splits make s + 1 leaves, so each row outside the s + 1 largest classes costs at least a bit.
    """
    in_largest = np.sort(counts, axis=1)[:, ::-1].cumsum(axis=1)
    splits = np.arange(1, counts.shape[1])
    bits = 1 + splits * (2 + math.log2(columns)) + in_largest[:, -1:] - in_largest[:, 1:]
    return np.asarray(bits.min(axis=1, initial=np.inf))
