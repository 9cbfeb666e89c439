"""What every picture of a tree says about each node."""

from collections.abc import Iterator
from typing import NamedTuple

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted, rows_in_words
from partree.tree.tree import Tree, shares_of

# Okabe and Ito's, which most colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777")
DEFERS = "predicts as its parent"
_MOST_SHARES = 4


class Entry(NamedTuple):
    node: int
    parent: int  # the root is its own
    depth: int
    condition: str
    label: int
    outcome: str  # the label and the rows
    shares: list[tuple[int, float]]  # as predicted, for the likeliest classes
    is_end: bool  # a leaf, or at the depth limit
    hidden: int  # the nodes that the depth limit leaves out below it

    def shares_in_words(self, schema: Schema) -> str:
        classes = schema.target.classes
        return ", ".join(f"{quoted(classes[c])} {percent(share)}" for c, share in self.shares)


def outline(tree: Tree, schema: Schema, depth: int | None = None) -> Iterator[Entry]:
    """Depth first."""
    for node in tree.depth_first(depth):
        rows, label = tree.rows.item(node), tree.predicted.item(node)
        shares = shares_of(tree.deciding_counts[node]).tolist()
        ranked = sorted(range(len(shares)), key=shares.__getitem__, reverse=True)
        ranked.remove(label)  # it goes first, even if rounding lifts an equal share above it
        notes = [rows_in_words(rows)]
        if (wrong := rows_in_words(rows - tree.counts.item(node, label)).split()[0]) != "0":
            notes.append(f"{wrong} wrong")
        if tree.defers[node]:
            notes.append(DEFERS)
        is_cut = bool(tree.depths[node] == depth)
        yield Entry(
            node,
            int(tree.parent[node]),
            int(tree.depths[node]),
            condition_of(tree, schema, node) if node else "all rows",
            label,
            f"{quoted(schema.target.classes[label])} ({', '.join(notes)})",
            [(each, shares[each]) for each in [label, *ranked][:_MOST_SHARES] if shares[each]],
            is_cut or bool(tree.is_leaf[node]),
            int(tree.sizes[node] - 1) * is_cut,
        )


def percent(share: float) -> str:
    """The one place where a share is rounded, so that all views print the same digits."""
    return f"{share:.1%}"


def colour_of(label: int) -> str:
    return COLOURS[label % len(COLOURS)]


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
