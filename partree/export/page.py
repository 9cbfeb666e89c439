"""One HTML page that needs no other file. Its script makes a node's elements when it is opened."""

import json
from collections.abc import Iterator
from importlib import resources

from partree.data.schema import Schema
from partree.export.conditions import quoted
from partree.export.outline import COLOURS, outline
from partree.tree.tree import Tree


def page_lines(
    tree: Tree, schema: Schema, depth: int | None, importances: dict[str, float]
) -> Iterator[str]:
    ranked = sorted(importances.items(), key=lambda item: -item[1])
    entries = sorted(outline(tree, schema, depth))
    content = {
        "title": f"A tree for {quoted(schema.target.name)}",
        "summary": f"{tree.n_nodes:,} nodes, {tree.n_leaves:,} leaves, depth {tree.depth}",
        "classes": list(map(quoted, schema.target.classes)),
        "colours": COLOURS,
        "importances": [(quoted(name), share) for name, share in ranked if share],
        "nodes": [
            (e.parent, e.condition, e.outcome, [(c, round(s, 4)) for c, s in e.shares], e.hidden)
            for e in entries
        ],
    }
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    yield template.replace("{{content}}", data).rstrip()
