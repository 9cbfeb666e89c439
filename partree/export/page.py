"""One HTML page that needs no other file.

page.html is its template. That takes in page.css, the page_*.js scripts, which share one scope, and
the tree as JSON. The scripts make a node's elements only when its parent is opened.
"""

import json
import re
from collections.abc import Iterator
from importlib import resources
from typing import Any

from partree.data.schema import Schema
from partree.export.captions import picture_notes, size_in_words, title_of
from partree.export.colours import legend_of
from partree.export.conditions import amount_in_words, is_long_list, quoted, summed_up
from partree.export.estimates import estimate_in_words
from partree.export.marks import Marks
from partree.export.outline import Entry, outline, percent
from partree.export.page_routes import routes_of, unlisted_note
from partree.export.paths import Paths
from partree.export.risk import Risk, lift_in_words, rate_in_words
from partree.export.text import LEVELS_INDENTED, after_outcome
from partree.tree.tree import Tree, shares_of

_Cell = tuple[str, float]  # its text, and what it is sorted by


def page_lines(
    tree: Tree,
    schema: Schema,
    depth: int | None,
    importances: dict[str, float],
    marks: Marks,
) -> Iterator[str]:
    """Yield the page. Figures reach its script as text, since JavaScript rounds differently."""
    ranked = sorted(importances.items(), key=lambda item: -item[1])
    entries, paths = list(outline(tree, schema, depth)), Paths(tree, schema)
    is_cut = depth is not None and depth < tree.depth
    content = {
        "title": title_of(tree, schema),
        "summary": size_in_words(tree) + (f", shown to depth {depth:,}" if is_cut else ""),
        "notes": picture_notes(tree, schema),
        "legend": legend_of(tree, schema),
        "importances": [(quoted(name), share, percent(share)) for name, share in ranked if share],
        "levelsIndented": LEVELS_INDENTED,
        "nodes": [_node(tree, schema, paths, entry) for entry in entries],
        "leaves": _leaves(tree, schema, [entry.node for entry in entries if entry.is_end]),
        "routes": routes_of(tree, schema, [e.node for e in entries if not e.is_end], marks),
    }
    data = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    # In one pass, so that users' text is never searched for a placeholder.
    yield re.sub(
        r"\{\{([\w.]+)\}\}",
        lambda found: data if found[1] == "content" else _source(found[1]),
        _source("page.html"),
    )


def _source(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8").rstrip()


def _node(tree: Tree, schema: Schema, paths: Paths, entry: Entry) -> list[Any]:
    """Return a node's fields, as page_tree.js describes and unpacks them.

    Text that repeats an earlier field is left empty, to keep the page small.
    """
    term = brief_term = entry.condition
    if entry.node:
        # A node has its own column's merged condition. The script finds the others above it.
        merged = paths.to(entry.node)[tree.splits.column.item(entry.parent)]
        term = paths.term(merged)
        brief_term = f"({summed_up(merged, schema)})" if is_long_list(merged, schema) else term
    return [
        entry.node,
        entry.parent,
        entry.outcome,
        after_outcome(entry),
        entry.details,
        [(colour, round(length, 4)) for colour, length in entry.bar],
        entry.hidden,
        unlisted_note(tree, schema, entry),
        entry.condition,
        "" if entry.summary == entry.condition else entry.summary,
        "" if term == entry.condition else term,
        "" if brief_term == term else brief_term,
    ]


def _leaves(tree: Tree, schema: Schema, ends: list[int]) -> dict[str, list[_Cell]]:
    """Return the columns of the table of leaves, by heading."""
    columns: dict[str, list[_Cell]] = {"Leaf": [(str(node), node) for node in ends]}
    if tree.numbers:
        means = tree.numbers.means
        columns["Prediction"] = [(estimate_in_words(tree, node), means.item(node)) for node in ends]
    elif tree.positive is not None:
        risk = Risk(tree)
        rates = risk.rates[ends].tolist()
        columns["Rate"] = [(rate_in_words(rate), rate) for rate in rates]
        columns["Lift"] = [(lift_in_words(risk.lift(rate)), rate) for rate in rates]
    else:
        labels = tree.predicted[ends].tolist()
        shares = shares_of(tree.deciding_counts)[ends, labels].tolist()
        columns["Prediction"] = [(quoted(schema.target.classes[each]), each) for each in labels]
        columns["Share"] = [(percent(share), share) for share in shares]
    columns["Rows"] = [(amount_in_words(rows), rows) for rows in tree.rows[ends].tolist()]
    return columns
