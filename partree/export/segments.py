"""A CSV table with a row for each leaf."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.tree.tree import Tree


def segment_lines(tree: Tree, schema: Schema, raw_text: bool = False) -> Iterator[str]:
    yield "leaf"
    yield from map(str, tree.is_leaf.nonzero()[0])
