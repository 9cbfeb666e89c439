"""What text for people says about a whole tree: its size, its weights, and its bars."""

from partree.data.schema import Schema
from partree.export.conditions import quoted
from partree.export.estimates import estimate_in_words
from partree.tree.tree import Tree

_MOST_WEIGHTS_LISTED = 8


def counted(amount: int, one: str, many: str) -> str:
    return f"{amount:,} {one if amount == 1 else many}"


def size_in_words(tree: Tree) -> str:
    """Counts every node that is drawn, which `Tree.n_nodes` and `Tree.n_leaves` do not."""
    nodes = counted(len(tree), "node", "nodes")
    leaves = counted(int(tree.is_leaf.sum()), "leaf", "leaves")
    size = f"{nodes}, {leaves}, depth {tree.depth:,}"
    if tree.rules:
        return f"{counted(len(tree.rules.conditions) - 1, 'rule', 'rules')}, from a tree of {size}"
    return size


def weights_note(tree: Tree, schema: Schema) -> list[str]:
    """Lines that say why the predictions do not follow from the rows. Without weights, none."""
    target, notes = schema.target, []
    if target.exposure is not None:
        notes.append(
            f"Predictions are {quoted(target.name)} for each unit of {quoted(target.exposure)}."
        )
    if target.weight is not None:
        weighted = "predictions" if tree.numbers else "predictions and shares"
        notes.append(
            f"Weights apply ({quoted(target.weight)}): {weighted} are weighted, rows are not."
        )
    return notes + _class_weights_note(tree, schema)


def picture_notes(tree: Tree, schema: Schema) -> list[str]:
    """For a picture that has bars."""
    if not tree.numbers or len(tree) == 1:
        return weights_note(tree, schema)
    means = tree.numbers.means
    low, high = (estimate_in_words(tree, int(node)) for node in (means.argmin(), means.argmax()))
    return [
        *weights_note(tree, schema),
        f"A bar shows the prediction, from {low} (empty) to {high} (full).",
    ]


def _class_weights_note(tree: Tree, schema: Schema) -> list[str]:
    if tree.class_weights is None:
        return []
    ratios = (tree.class_weights / tree.class_weights.min()).tolist()
    if len(ratios) > _MOST_WEIGHTS_LISTED:
        listed = f"from 1 to {max(ratios):g}"
    else:
        pairs = zip(schema.target.classes, ratios, strict=True)
        listed = ", ".join(f"{quoted(name)} = {ratio:g}" for name, ratio in pairs)
    return [f"Class weights apply ({listed}): predictions and shares are weighted, rows are not."]
