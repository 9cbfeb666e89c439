"""The tree as indented text, one line for each branch."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.captions import prediction_notes
from partree.export.outline import Entry, outline
from partree.export.rules import rule_lines
from partree.tree.tree import Tree

LEVELS_INDENTED = 32


def text_lines(
    tree: Tree, schema: Schema, depth: int | None = None, is_brief: bool = False
) -> Iterator[str]:
    """Yield a line for each node. If `is_brief`, only leaves have a prediction, with no details."""
    if tree.rules:
        yield from rule_lines(tree, schema)
        return
    yield from prediction_notes(tree, schema)
    for entry in outline(tree, schema, depth):
        indent = _indent(entry.depth, first_depth=1 if is_brief else 0)
        if not is_brief:
            yield f"{indent}{entry.condition}: {entry.outcome}{after_outcome(entry)}"
        elif entry.node:
            yield indent + entry.condition + (f": {entry.outcome}" if entry.is_end else "")
        elif entry.is_end:
            yield entry.outcome


def after_outcome(entry: Entry) -> str:
    """Return the end of a node's line: its details, and how many nodes are left out below it."""
    details = f" [{entry.details}]" if entry.details and not entry.is_pure else ""
    return details + (f" ... {entry.hidden:,} nodes below" if entry.hidden else "")


def _indent(depth: int, first_depth: int) -> str:
    """Indent a line.

    A deep one names its depth and starts again, so no line grows with the tree.
    """
    if depth <= LEVELS_INDENTED:
        return "|   " * (depth - first_depth)
    return f"[depth {depth:,}] " + "|   " * ((depth - 1) % LEVELS_INDENTED)
