"""The tree for Graphviz."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.captions import weights_note
from partree.export.outline import colour_of, outline, shortened
from partree.tree.tree import Tree

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_WIDTH = 120


def dot_lines(tree: Tree, schema: Schema, depth: int | None) -> Iterator[str]:
    yield "digraph tree {"
    yield '  rankdir=LR; node [shape=box, style="rounded,filled", fontname=Helvetica];'
    if notes := " ".join(weights_note(tree, schema)):
        yield f'  label="{notes.translate(_ESCAPES)}"; labelloc=t; labeljust=l; fontname=Helvetica;'
    for entry in outline(tree, schema, depth):
        lines = [entry.condition, entry.outcome, entry.details]
        lines += [f"{entry.hidden:,} nodes below"] * bool(entry.hidden)
        label = "\\n".join(shortened(line, _WIDTH).translate(_ESCAPES) for line in lines)
        opacity = 0x50 if entry.is_end else 0x18
        opacity = round(0x90 * entry.shares[0][1]) if tree.numbers else opacity  # darker is more
        fill = f"{colour_of(entry.label)}{opacity:02x}"
        yield f'  {entry.node} [label="{label}", fillcolor="{fill}"];'
        if entry.node:
            yield f"  {entry.parent} -> {entry.node};"
    yield "}"
