"""The columns that `predict` writes and the exported SQL selects, so that the two agree."""

from partree.data.schema import Target
from partree.errors import InputError
from partree.tree.tree import Tree

LEAF = "leaf"
PREDICTION = "prediction"


def share_columns(tree: Tree, target: Target, proba: bool) -> dict[str, int]:
    """Each column's name, and its class's label.

    A tree that scores a risk gives it unasked, since all its leaves may predict one class.
    """
    if proba and tree.numbers:
        raise InputError("this model is a regression, which has no class shares for --proba")
    return {
        f"p_{name}": label
        for label, name in enumerate(target.classes)
        if proba or label == tree.positive
    }
