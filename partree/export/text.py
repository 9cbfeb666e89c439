"""The tree as indented text, one line for each branch."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.conditions import branch_condition, quoted
from partree.tree.tree import Tree


def text_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    """A leaf shows its class, its training rows, and how many of those it gets wrong."""
    predicted = tree.deciding_counts.argmax(axis=1)

    def outcome(node: int) -> str:
        rows = int(tree.rows[node])
        wrong = rows - int(tree.counts[node, predicted[node]])
        label = quoted(schema.target.classes[predicted[node]])
        notes = f", {wrong:,} wrong" * (wrong > 0) + ", removed" * bool(tree.removed[node])
        return f"{label} ({rows:,} row{'s' * (rows != 1)}{notes})"

    if len(tree) == 1:
        yield outcome(0)
    pending = [(child, 0) for child in _children_last_first(tree, 0)]
    while pending:
        node, depth = pending.pop()
        parent = int(tree.parent[node])
        condition = branch_condition(tree, schema, parent, node - int(tree.first_child[parent]))
        yield "|   " * depth + condition + (f": {outcome(node)}" if tree.is_leaf[node] else "")
        pending += [(child, depth + 1) for child in _children_last_first(tree, node)]


def _children_last_first(tree: Tree, node: int) -> range:
    return range(tree.first_child[node], tree.first_child[node + 1])[::-1]
