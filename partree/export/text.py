"""The tree as indented text, one line for each branch."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.captions import weights_note
from partree.export.outline import outline
from partree.export.rules import rule_lines
from partree.tree.tree import Tree

_LEVELS_INDENTED = 32


def text_lines(
    tree: Tree, schema: Schema, depth: int | None = None, is_brief: bool = False
) -> Iterator[str]:
    """Each node's prediction, rows and details. In brief, only leaves', and no details."""
    if tree.rules:
        yield from rule_lines(tree, schema)
        return
    yield from weights_note(tree, schema)
    for entry in outline(tree, schema, depth):
        indent = _indent(entry.depth, first_depth=1 if is_brief else 0)
        if not is_brief:
            details = f" [{entry.details}]" * bool(tree.numbers or len(entry.shares) > 1)
            below = f" ... {entry.hidden:,} nodes below" * bool(entry.hidden)
            yield f"{indent}{entry.condition}: {entry.outcome}{details}{below}"
        elif entry.node:
            yield indent + entry.condition + f": {entry.outcome}" * entry.is_end
        elif entry.is_end:
            yield entry.outcome


def _indent(depth: int, first_depth: int) -> str:
    """Deep lines name their depth and start again at the margin, so no line grows with the tree."""
    if depth <= _LEVELS_INDENTED:
        return "|   " * (depth - first_depth)
    return f"[depth {depth:,}] " + "|   " * ((depth - 1) % _LEVELS_INDENTED)
