"""What text for people says about a whole tree: its size, its rates, its weights and its bars."""

from partree.data.schema import Schema
from partree.export.conditions import quoted
from partree.export.estimates import estimate_in_words
from partree.export.risk import Risk, rate_in_words
from partree.tree.tree import Tree

_MOST_WEIGHTS_LISTED = 8


def counted(amount: int, one: str, many: str | None = None) -> str:
    """Write "1 leaf" or "1,200 leaves". The plural is by default the singular with an s."""
    return f"{amount:,} {one if amount == 1 else many or one + 's'}"


def size_in_words(tree: Tree) -> str:
    """Describe a tree's size. Unlike `Tree.n_nodes`, this counts every node that is drawn."""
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
    """Return lines that explain any rates, exposure or weights behind the predictions."""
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
    """Return the `prediction_notes`, and for a regression a line that explains the bars."""
    if not tree.numbers or len(tree) == 1:
        return prediction_notes(tree, schema)
    means = tree.numbers.means
    low, high = (estimate_in_words(tree, int(node)) for node in (means.argmin(), means.argmax()))
    return [
        *prediction_notes(tree, schema),
        f"A bar shows the prediction, from {low} (empty) to {high} (full).",
    ]


def _event(schema: Schema, label: int) -> str:
    """Write "target = class"."""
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
