"""Score held-out rows at every node of a tree, and prune by them: reduced-error pruning.

A row's *loss* is whether its class is mistaken, or its squared error or deviance, times its weight.
"""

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

# C4.5 spreads a row over several nodes. Its shares are rounded to this, so that those of 2^31 rows
# add up exactly, in any order.
_SHARE_UNIT = 2.0**-22
LOSSES, SQUARES = 0, 1


class Labelled(NamedTuple):
    """Some rows with their targets."""

    values: Floats  # as a predictor takes them
    targets: NDArray[Any]  # labels, numbers or rates
    weights: Floats | None = None


def labelled_for(predictor: Predicts, parts: Iterable[Rows], shard: Shard) -> Iterator[Labelled]:
    """Convert parts of rows, which are encoded as the shard's are, for the predictor."""
    return (Labelled(predictor.values_of(rows), *shard.targets_of(rows)) for rows in parts)


class HeldOut(NamedTuple):
    """The held-out rows' losses at each node.

    Both arrays are (2, nodes). Row LOSSES has the sum of the losses, and row SQUARES that of their
    squares.
    """

    as_leaf: Floats  # of the rows that reach the node, if it predicted for them
    staying: Floats  # of those that end there even if it is an inner node
    weight: float  # of all held-out rows
    rows: float


def count_held_out(
    tree: Tree, predictor: Predictor, batches: Iterable[Labelled], comm: Communicator
) -> HeldOut:
    """Collective. Add up the losses of all ranks' rows, whichever rank has each."""
    if tree.numbers:
        return _count_for_regression(tree, predictor, batches, comm)
    is_weighted, classes = tree.row_counts is not None, tree.counts.shape[1]
    ending: Any = np.zeros(tree.counts.shape)  # the rows that end at each node, by class
    sums = FloatSums(2 * ending.size if is_weighted else 0)  # their weights, and then the squares
    with comm.sharing_input_errors():
        for values, labels, weights in batches:
            for rows, nodes, shares in predictor.ends(values):
                np.add.at(
                    ending, (nodes, labels[rows]), np.round(shares / _SHARE_UNIT) * _SHARE_UNIT
                )
                if is_weighted:  # such a tree does not spread its rows
                    own = shares if weights is None else weights
                    cells = nodes * classes + labels
                    sums.add(np.append(cells, cells + ending.size), np.append(own, own**2))
    by_weight = by_square = ending = comm.allreduce(ending, "sum")
    if is_weighted:
        by_weight, by_square = sums.totals(comm).reshape(2, -1, classes)
    # `mistakes` applies the class weights once. The squares need them twice.
    stay = (by_weight, tree.weighted(by_square))
    reach = [tree.summed_over_subtrees(each) for each in stay]
    as_leaf = np.array([tree.mistakes(each) for each in reach])
    staying = np.array([tree.mistakes(each) for each in stay])
    return HeldOut(as_leaf, staying, tree.weighted(reach[LOSSES][0]).sum(), ending.sum())


def _count_for_regression(
    tree: Tree, predictor: Predictor, batches: Iterable[Labelled], comm: Communicator
) -> HeldOut:
    """Collective. Score each row at its leaf, and then at each node above that."""
    assert tree.numbers
    sums, totals = FloatSums(2 * len(tree)), FloatSums(2)
    with comm.sharing_input_errors():
        for values, targets, given in batches:
            nodes = predictor.nodes(values)
            weights = np.ones(len(targets)) if given is None else given
            totals.add(0, weights)
            totals.add(1, np.array([float(len(targets))]))
            while len(nodes):
                losses = weights * tree.numbers.losses(targets, nodes)
                sums.add(np.append(nodes, nodes + len(tree)), np.append(losses, losses**2))
                below = np.flatnonzero(nodes)  # the rows that have not reached the root
                nodes, targets, weights = tree.parent[nodes[below]], targets[below], weights[below]
    as_leaf = sums.totals(comm).reshape(2, -1)
    return HeldOut(as_leaf, as_leaf * tree.is_leaf, *totals.totals(comm))


def prune_reduced_error(tree: Tree, held_out: HeldOut) -> Tree:
    """Keep the smallest subtree with the least loss on the held-out rows."""
    as_leaf, staying = held_out.as_leaf[LOSSES], held_out.staying[LOSSES]
    if tree.row_counts is None:
        return tree.pruned(closed_nodes(tree, as_leaf, staying))
    # Weights and numbers come in any unit, so a tie is judged by the node's own loss.
    return tree.pruned(closed_nodes(tree, as_leaf, staying + TIE * as_leaf, slack=0))
