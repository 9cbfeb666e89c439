"""The conditions on the way from the root to a node, as a rule or an explanation lists them."""

from partree.data.schema import Schema
from partree.export.conditions import condition_of
from partree.tree.tree import Tree

_LONGEST_LISTED_WHOLE = 32


class Paths:
    """A long path leaves out each condition that a later one implies, as x > 2 implies x > 1.

    Its length is then bounded by the columns. Otherwise the rules of a deep tree would take space
    in proportion to the square of its depth.
    """

    def __init__(self, tree: Tree, schema: Schema) -> None:
        self._tree, self._schema = tree, schema
        self._parent: list[int] = tree.parent.tolist()
        self._column: list[int] = tree.splits.column[tree.parent].tolist()  # tested on the way in
        self._words: dict[int, str] = {}
        self._shortened: dict[int, list[int]] = {0: []}

    def to(self, node: int) -> str:
        is_long = self._tree.depths[node] > _LONGEST_LISTED_WHOLE
        return self.conjunction(self._shortened_path(node) if is_long else self._tree.path_to(node))

    def conjunction(self, nodes: list[int]) -> str:
        """Each node stands for the branch that leads to it."""
        for node in nodes:
            if node not in self._words:
                words = condition_of(self._tree, self._schema, node)
                self._words[node] = f"({words})" if " or " in words else words
        return " AND ".join(self._words[node] for node in nodes)

    def _shortened_path(self, node: int) -> list[int]:
        below = []
        while node not in self._shortened:
            below.append(node)
            node = self._parent[node]
        path = self._shortened[node]
        for later in reversed(below):
            path = [*(earlier for earlier in path if not self._implies(later, earlier)), later]
            self._shortened[later] = path
        return path

    def _implies(self, later: int, earlier: int) -> bool:
        if self._column[later] != self._column[earlier]:
            return False
        if self._schema.columns[self._column[later]].has_codes:
            return self._codes(later) <= self._codes(earlier)
        splits, side = self._tree.splits, self._branch(later)
        tests = [self._parent[later], self._parent[earlier]]
        later_cut, earlier_cut = splits.cut[tests].tolist()
        later_takes_missing, earlier_takes_missing = splits.missing_branch[tests] == side
        if side != self._branch(earlier) or (later_takes_missing and not earlier_takes_missing):
            return False
        return bool(later_cut >= earlier_cut if side else later_cut <= earlier_cut)

    def _branch(self, node: int) -> int:
        return node - int(self._tree.first_child[self._parent[node]])

    def _codes(self, node: int) -> set[int]:
        splits, test = self._tree.splits, self._parent[node]
        members = slice(*splits.subsets.starts[test : test + 2])
        leads_here = splits.code_branches[members] == self._branch(node)
        return set(splits.codes[members][leads_here].tolist())
