"""Rows that a tree was not grown on, scored at its nodes, and reduced-error pruning by them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.comm.float_sums import FloatSums
from partree.data.shard import Rows, Shard
from partree.kernels.arrays import Floats
from partree.pruning.cheapest import TIE, closed_nodes
from partree.tree.prediction import Predictor, Predicts
from partree.tree.tree import Tree

_GRAIN = 2.0**-22  # shares of 2^31 rows add up exactly, so in any order
LOSSES, SQUARES = 0, 1


class Labelled(NamedTuple):
    """Some rows with their targets."""

    values: Floats  # as a predictor takes them
    targets: NDArray[Any]  # labels, numbers or rates
    weights: Floats | None = None


def labelled_for(predictor: Predicts, parts: Iterable[Rows], shard: Shard) -> Iterator[Labelled]:
    """From rows that are encoded as the shard's are."""
    return (Labelled(predictor.values_of(rows), *shard.targets_of(rows)) for rows in parts)


class HeldOut(NamedTuple):
    """The first two are (2, nodes): the sum of the rows' weighted LOSSES, and of their SQUARES."""

    as_leaf: Floats  # of the rows that reach the node, if it predicted for them
    staying: Floats  # of those that end there even if it is an inner node
    weight: float
    rows: float


def count_held_out(
    tree: Tree, predictor: Predictor, batches: Iterable[Labelled], comm: Communicator
) -> HeldOut:
    """Collective. The result does not depend on which rank has a row."""
    if tree.numbers:
        return _of_numbers(tree, predictor, batches, comm)
    is_weighted, classes = tree.row_counts is not None, tree.counts.shape[1]
    ending: Any = np.zeros(tree.counts.shape)
    sums = FloatSums(2 * tree.counts.size * is_weighted)
    with comm.sharing_input_errors():
        for values, labels, weights in batches:
            for rows, nodes, shares in predictor.ends(values):
                np.add.at(ending, (nodes, labels[rows]), np.round(shares / _GRAIN) * _GRAIN)
                if is_weighted:  # such a tree does not spread its rows
                    own, cells = shares if weights is None else weights, nodes * classes + labels
                    sums.add(np.append(cells, cells + ending.size), np.append(own, own**2))
    by_weight = by_square = ending = comm.allreduce(ending, "sum")
    if is_weighted:
        by_weight, by_square = sums.totals(comm).reshape(2, -1, classes)
    stay = (by_weight, tree.weighted(by_square))  # `mistakes` applies the class weights once more
    reach = [tree.summed_over_subtrees(each) for each in stay]
    as_leaf, staying = (np.array([tree.mistakes(each) for each in pair]) for pair in (reach, stay))
    return HeldOut(as_leaf, staying, tree.weighted(reach[LOSSES][0]).sum(), ending.sum())


def _of_numbers(
    tree: Tree, predictor: Predictor, batches: Iterable[Labelled], comm: Communicator
) -> HeldOut:
    """Each row is scored at its leaf, and then at each node above it."""
    assert tree.numbers
    sums, totals = FloatSums(2 * len(tree)), FloatSums(2)
    with comm.sharing_input_errors():
        for values, targets, given in batches:
            nodes, weights = (
                predictor.nodes(values),
                np.ones(len(targets)) if given is None else given,
            )
            totals.add(0, weights)
            totals.add(1, np.array([float(len(targets))]))
            while len(nodes):
                losses = weights * tree.numbers.losses(targets, nodes)
                sums.add(np.append(nodes, nodes + len(tree)), np.append(losses, losses**2))
                below = np.flatnonzero(nodes)
                nodes, targets, weights = tree.parent[nodes[below]], targets[below], weights[below]
    as_leaf = sums.totals(comm).reshape(2, -1)
    return HeldOut(as_leaf, as_leaf * tree.is_leaf, *totals.totals(comm))


def prune_reduced_error(tree: Tree, held_out: HeldOut) -> Tree:
    as_leaf, staying = held_out.as_leaf[LOSSES], held_out.staying[LOSSES]
    if tree.row_counts is None:
        return tree.pruned(closed_nodes(tree, as_leaf, staying))
    # Weights and numbers come in any unit, so a tie is judged by the node's own loss.
    return tree.pruned(closed_nodes(tree, as_leaf, staying + TIE * as_leaf, slack=0))
