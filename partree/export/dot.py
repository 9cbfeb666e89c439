"""The tree for Graphviz."""

from collections.abc import Iterator
from html import escape

from partree.data.schema import Schema
from partree.export.captions import prediction_notes
from partree.export.colours import ink_on, legend_of
from partree.export.outline import Entry, outline, shortened
from partree.tree.tree import Tree

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_WIDTH = 120
_KEYS_IN_A_ROW = 5


def dot_lines(tree: Tree, schema: Schema, depth: int | None) -> Iterator[str]:
    yield "digraph tree {"
    yield '  rankdir=LR; node [shape=box, style="rounded,filled", fontname=Helvetica];'
    if rows := list(_caption_rows(tree, schema)):
        yield '  labelloc=t; labeljust=l; fontname=Helvetica; label=<<table border="0">'
        yield from (f"    <tr>{row}</tr>" for row in rows)
        yield "  </table>>;"
    for entry in outline(tree, schema, depth):
        lines = [entry.summary, entry.outcome, entry.details]
        if entry.hidden:
            lines.append(f"{entry.hidden:,} nodes below")
        label = "\\n".join(shortened(line, _WIDTH).translate(_ESCAPES) for line in lines if line)
        yield f'  {entry.node} [label="{label}", {_colouring(tree, entry)}];'
        if entry.node:
            yield f"  {entry.parent} -> {entry.node};"
    yield "}"


def _colouring(tree: Tree, entry: Entry) -> str:
    """Return the attributes that colour a node. Two digits after a colour are its opacity."""
    if tree.positive is not None:
        return f'fillcolor="{entry.colour}", fontcolor={ink_on(entry.colour)}'
    if tree.numbers:
        return f'fillcolor="{entry.colour}{round(0x90 * entry.bar[0][1]):02x}"'  # darker is more
    # The border has the legend's colour, which the fill pales for the sake of the text.
    return f'fillcolor="{entry.colour}{0x50 if entry.is_end else 0x18:02x}", color="{entry.colour}"'


def _caption_rows(tree: Tree, schema: Schema) -> Iterator[str]:
    """Yield the notes and the legend, as rows of a table in the graph's label."""
    legend = legend_of(tree, schema)
    for line in prediction_notes(tree, schema) + ([f"{legend.heading}:"] if legend else []):
        yield f'<td align="left" colspan="{_KEYS_IN_A_ROW}">{_as_markup(line)}</td>'
    keys = legend.keys if legend else []
    for start in range(0, len(keys), _KEYS_IN_A_ROW):
        yield "".join(
            f'<td bgcolor="{colour}"><font color="{ink_on(colour)}">{_as_markup(words)}</font></td>'
            for colour, words in keys[start : start + _KEYS_IN_A_ROW]
        )


def _as_markup(text: str) -> str:
    return escape(shortened(text, 4 * _WIDTH), quote=False).replace("\\", "\\\\")
