"""What a model predicts, in the target's own type. Prediction and every export ask here."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.inference.categories import typed_classes
from partree.data.schema import Target
from partree.tree.tree import Tree, shares_of


def answers_of(tree: Tree, target: Target) -> pa.Array:
    """Return all that the tree can predict: its classes, or its nodes' means.

    `Tree.outcome_answers` has each node's or rule's index into this array.
    """
    return pa.array(tree.numbers.means) if tree.numbers else typed_classes(target)


def predictions_of(tree: Tree, target: Target) -> pa.Array:
    """Return the prediction of each node, or in a rule set of each rule."""
    return answers_of(tree, target).take(tree.outcome_answers)


def votes_by_node(tree: Tree) -> NDArray[np.float64]:
    """Return what a forest averages: (nodes, classes) of shares, or (nodes, 1) of means."""
    return tree.numbers.means[:, np.newaxis] if tree.numbers else shares_of(tree.deciding_counts)
