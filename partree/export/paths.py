"""The conditions on the way from the root to a node, merged into one for each column."""

from collections.abc import Iterable
from functools import lru_cache, partial

from partree.data.schema import Schema
from partree.export.conditions import Condition, branch_condition, in_words
from partree.tree.tree import Tree

_CONDITIONS_CACHED = 4096


class Paths:
    """Finds and words a tree's paths, with caches. Asking for nodes depth first is quickest.

    Conditions come in a dict by column, in the order of each column's first test.
    """

    def __init__(self, tree: Tree, schema: Schema) -> None:
        self._tree = tree
        self.branch = lru_cache(_CONDITIONS_CACHED)(partial(branch_condition, tree, schema))
        self.in_words = lru_cache(_CONDITIONS_CACHED)(partial(in_words, tree=tree, schema=schema))
        # The last path asked for: at each depth, its node and that node's conditions by column.
        self._trail: list[tuple[int, dict[int, Condition]]] = [(0, {})]

    def to(self, node: int) -> dict[int, Condition]:
        """Return the merged conditions from the root to a node. The dict is shared: leave it be."""
        below, depth = [], self._tree.depths.item(node)
        while depth >= len(self._trail) or self._trail[depth][0] != node:
            below.append(node)
            node, depth = self._tree.parent.item(node), depth - 1
        del self._trail[depth + 1 :]
        for child in reversed(below):
            self._trail.append((child, self.merged([child], self._trail[-1][1])))
        return self._trail[-1][1]

    def merged(
        self, nodes: Iterable[int], earlier: dict[int, Condition] | None = None
    ) -> dict[int, Condition]:
        """Merge the branches that lead to these nodes, into a copy of `earlier` if it is given."""
        merged = dict(earlier or {})
        for own in map(self.branch, nodes):
            merged[own.column] = merged[own.column] & own if own.column in merged else own
        return merged

    def term(self, condition: Condition) -> str:
        """Word a condition as one side of an AND.

        It gets brackets if it has an "or", or a leading minus, which a spreadsheet would take for a
        formula.
        """
        words = self.in_words(condition)
        return f"({words})" if " or " in words or words.startswith("-") else words

    def conjunction(self, conditions: dict[int, Condition]) -> str:
        return " AND ".join(map(self.term, conditions.values()))
