"""What every picture of a tree says about each node."""

from collections.abc import Iterator
from typing import NamedTuple

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted, rows_in_words
from partree.tree.tree import Tree

# Okabe and Ito's, which most colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777")
_MOST_SHARES = 4


class Entry(NamedTuple):
    node: int
    parent: int  # the root is its own
    depth: int
    condition: str
    label: int
    outcome: str  # the label and the rows
    shares: list[tuple[int, float]]  # of the commonest classes
    is_end: bool  # a leaf, or at the depth limit
    hidden: int  # the nodes that the depth limit leaves out below it

    def shares_in_words(self, schema: Schema) -> str:
        return ", ".join(f"{quoted(schema.target.classes[c])} {s:.1%}" for c, s in self.shares)


def outline(tree: Tree, schema: Schema, depth: int | None = None) -> Iterator[Entry]:
    """Depth first."""
    for node in tree.depth_first(depth):
        counts, rows, label = (
            tree.counts[node].tolist(),
            tree.rows.item(node),
            tree.predicted.item(node),
        )
        common = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)[:_MOST_SHARES]
        wrong = rows_in_words(rows - counts[label]).split()[0]
        notes = f", {wrong} wrong" * (wrong != "0") + ", removed" * bool(tree.removed[node])
        is_cut = bool(tree.depths[node] == depth)
        yield Entry(
            node,
            int(tree.parent[node]),
            int(tree.depths[node]),
            condition_of(tree, schema, node) if node else "all rows",
            label,
            f"{quoted(schema.target.classes[label])} ({rows_in_words(rows)}{notes})",
            [(each, counts[each] / rows) for each in common if counts[each]],
            is_cut or bool(tree.is_leaf[node]),
            int(tree.sizes[node] - 1) * is_cut,
        )


def colour_of(label: int) -> str:
    return COLOURS[label % len(COLOURS)]


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
