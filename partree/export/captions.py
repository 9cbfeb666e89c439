"""What text for people says about a whole tree: its size, its rates, its weights and its bars."""

from partree.data.schema import Schema
from partree.export.conditions import quoted
from partree.export.estimates import estimate_in_words
from partree.export.risk import Risk, rate_in_words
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


def title_of(tree: Tree, schema: Schema) -> str:
    if tree.positive is None:
        return f"A tree for {quoted(schema.target.name)}"
    return f"The rate of {_event(schema, tree.positive)}"


def prediction_notes(tree: Tree, schema: Schema) -> list[str]:
    """Lines that say what the predictions are, unless they plainly follow from the rows."""
    target, notes = schema.target, []
    if tree.positive is not None:
        notes.append(
            f"Rates are of {_event(schema, tree.positive)}. Lift is a rate divided by that of all "
            f"rows, {rate_in_words(Risk(tree).base_rate)}."
        )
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
        return prediction_notes(tree, schema)
    means = tree.numbers.means
    low, high = (estimate_in_words(tree, int(node)) for node in (means.argmin(), means.argmax()))
    return [
        *prediction_notes(tree, schema),
        f"A bar shows the prediction, from {low} (empty) to {high} (full).",
    ]


def _event(schema: Schema, label: int) -> str:
    return f"{quoted(schema.target.name)} = {quoted(schema.target.classes[label])}"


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
