"""What text for people says about a whole tree: its size, and its class weights."""

from partree.data.schema import Schema
from partree.export.conditions import quoted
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
    """A line that says why the shares do not follow from the rows, or none without weights."""
    if tree.class_weights is None:
        return []
    ratios = (tree.class_weights / tree.class_weights.min()).tolist()
    if len(ratios) > _MOST_WEIGHTS_LISTED:
        listed = f"from 1 to {max(ratios):g}"
    else:
        pairs = zip(schema.target.classes, ratios, strict=True)
        listed = ", ".join(f"{quoted(name)} = {ratio:g}" for name, ratio in pairs)
    return [f"Class weights apply ({listed}): predictions and shares are weighted, rows are not."]
