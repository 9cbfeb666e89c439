"""Rows that a tree was not grown on, counted at its nodes, and reduced-error pruning by them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.pruning.cheapest import closed_nodes
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree

Floats = NDArray[np.float64]
Labelled = Iterable[tuple[Floats, NDArray[np.int32]]]  # a predictor's values, and labels

_GRAIN = 2.0**-22  # shares of 2^31 rows add up exactly, so in any order


class HeldOut(NamedTuple):
    """(nodes, classes)."""

    reaching: Floats
    ending: Floats  # in an inner node: the rows that stay there


def count_held_out(
    tree: Tree, predictor: Predictor, batches: Labelled, comm: Communicator
) -> HeldOut:
    """Collective."""
    ending = np.zeros(tree.counts.shape)
    with comm.sharing_input_errors():
        for values, labels in batches:
            for rows, nodes, shares in predictor.ends(values):
                np.add.at(ending, (nodes, labels[rows]), np.round(shares / _GRAIN) * _GRAIN)
    ending = comm.allreduce(ending, "sum")
    return HeldOut(tree.summed_over_subtrees(ending), ending)


def prune_reduced_error(tree: Tree, held_out: HeldOut) -> Tree:
    as_leaf, staying = map(tree.mistakes, held_out)
    return tree.pruned(closed_nodes(tree, as_leaf, staying))
