"""The tree as indented text, one line for each branch."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.outline import outline
from partree.export.rules import rule_lines
from partree.tree.tree import Tree


def text_lines(
    tree: Tree, schema: Schema, depth: int | None = None, is_brief: bool = False
) -> Iterator[str]:
    """Each node's class, rows, mistakes and shares. In brief, only leaves', and no shares."""
    if tree.rules:
        yield from rule_lines(tree, schema)
        return
    for entry in outline(tree, schema, depth):
        indent = "|   " * (entry.depth - is_brief)
        if not is_brief:
            shares = f" [{entry.shares_in_words(schema)}]" * (len(entry.shares) > 1)
            below = f" ... {entry.hidden:,} nodes below" * bool(entry.hidden)
            yield f"{indent}{entry.condition}: {entry.outcome}{shares}{below}"
        elif entry.node:
            yield indent + entry.condition + f": {entry.outcome}" * entry.is_end
        elif entry.is_end:
            yield entry.outcome
