"""What a model predicts, in the target's own type. Prediction and every export ask here."""

import pyarrow as pa

from partree.data.inference.categories import typed_classes
from partree.data.schema import Target
from partree.tree.tree import Tree


def answers_of(tree: Tree, target: Target) -> pa.Array:
    """All that it can predict: its classes, or its nodes' means. See `Tree.outcome_answers`."""
    return pa.array(tree.numbers.means) if tree.numbers else typed_classes(target)


def predictions_of(tree: Tree, target: Target) -> pa.Array:
    """By node, or in a rule set by rule."""
    return answers_of(tree, target).take(tree.outcome_answers)
