"""The columns that `predict` writes and the exported SQL selects, so that the two agree."""

from partree.data.schema import Target
from partree.errors import InputError
from partree.tree.tree import Tree

LEAF = "leaf"
PREDICTION = "prediction"


def share_columns(tree: Tree, target: Target, proba: bool) -> dict[str, int]:
    """Return the columns of class shares to add: from each one's name to its class's number.

    `proba` asks for every class. A tree with a positive class always gives that one's share, since
    all its leaves may predict the same class.
    """
    if proba and tree.numbers:
        raise InputError("this model is a regression, which has no class shares for --proba")
    return {
        f"p_{name}": label
        for label, name in enumerate(target.classes)
        if proba or label == tree.positive
    }
