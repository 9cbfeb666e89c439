"""The tree as indented text, one line for each branch."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted
from partree.export.rules import rule_lines
from partree.tree.tree import Tree


def text_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    """A leaf shows its class, its training rows, and how many of those it gets wrong."""
    if tree.rules:
        yield from rule_lines(tree, schema)
        return

    def outcome(node: int) -> str:
        rows, predicted = tree.rows[node], tree.predicted[node]
        wrong = _amount(rows - tree.counts[node, predicted])
        notes = f", {wrong} wrong" * (wrong != "0") + ", removed" * bool(tree.removed[node])
        label = quoted(schema.target.classes[predicted])
        return f"{label} ({_amount(rows)} row{'s' * (_amount(rows) != '1')}{notes})"

    if len(tree) == 1:
        yield outcome(0)
    pending = [(child, 0) for child in _children_last_first(tree, 0)]
    while pending:
        node, depth = pending.pop()
        condition = condition_of(tree, schema, node)
        yield "|   " * depth + condition + (f": {outcome(node)}" if tree.is_leaf[node] else "")
        pending += [(child, depth + 1) for child in _children_last_first(tree, node)]


def _amount(rows: float) -> str:
    return f"{rows:,.2f}".rstrip("0").rstrip(".")


def _children_last_first(tree: Tree, node: int) -> range:
    return range(tree.first_child[node], tree.first_child[node + 1])[::-1]
