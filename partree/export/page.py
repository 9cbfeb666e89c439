"""One HTML page that needs no other file. Its script makes a node's elements when it is opened."""

import json
from collections.abc import Iterator
from importlib import resources

from partree.data.schema import Schema
from partree.export.captions import picture_notes, size_in_words
from partree.export.conditions import quoted
from partree.export.outline import COLOURS, outline, percent
from partree.tree.tree import Tree


def page_lines(
    tree: Tree, schema: Schema, depth: int | None, importances: dict[str, float]
) -> Iterator[str]:
    ranked = sorted(importances.items(), key=lambda item: -item[1])
    entries = sorted(outline(tree, schema, depth))
    is_cut = depth is not None and depth < tree.depth
    # Shares come as numbers for the bars and as text, since JavaScript rounds halves differently.
    content = {
        "title": f"A tree for {quoted(schema.target.name)}",
        "summary": size_in_words(tree) + (f", shown to depth {depth:,}" if is_cut else ""),
        "notes": picture_notes(tree, schema),
        "classes": list(map(quoted, schema.target.classes)),
        "colours": COLOURS,
        "importances": [(quoted(name), share, percent(share)) for name, share in ranked if share],
        "nodes": [
            (
                entry.parent,
                entry.condition,
                entry.outcome,
                [(label, round(share, 4)) for label, share in entry.shares],
                entry.hidden,
                entry.details,
            )
            for entry in entries
        ],
    }
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    yield template.replace("{{content}}", data).rstrip()
