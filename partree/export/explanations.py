"""The tests behind each prediction, in words.

A row's *end* is the node or the rule that decides its prediction. A test on its way is *unanswered*
if it has no branch for the row's value, which is missing or new. The row's *fate* is what happens
to it then, which depends on `Tree.unseen`.
"""

from collections import defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema
from partree.export.conditions import Condition, is_long_list, quoted, summed_up
from partree.export.paths import Paths
from partree.export.risk import Risk
from partree.kernels.scoring import NO_BRANCH
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree

# Words, or a long list of categories, whose words depend on the row's own value.
_Term = str | Condition

_WITHOUT_A_BRANCH = {
    "stay": "so no later test applies",
    "spread": "so every branch below has a part",
}


def explain(
    tree: Tree, schema: Schema, predictor: Predictor, values: NDArray[np.float64]
) -> list[str]:
    """Return a text for each row of `values`, which is (tested columns, rows).

    Each text starts with a fixed word, so that no spreadsheet takes it for a formula.
    """
    if tree.positive is None:
        return _reasons(tree, schema, predictor, values)
    shares, places = predictor.outcomes(values.copy())
    rates = list(map(cache(Risk(tree).in_words), shares[:, tree.positive].tolist()))
    reasons = _reasons(tree, schema, predictor, values)
    return [f"{rates[place]}: {text}" for place, text in zip(places.tolist(), reasons, strict=True)]


def _reasons(
    tree: Tree, schema: Schema, predictor: Predictor, values: NDArray[np.float64]
) -> list[str]:
    """Return "IF ... AND ..." for each row: the conditions that led it to its end."""
    wording = _Wording(tree, schema)
    ends = predictor.deciders(values)
    unanswered = {} if tree.rules else _unanswered(tree, ends, values)
    cells = dict(zip(tree.tested.tolist(), values, strict=True))
    terms_of, own_category = cache(wording.terms), cache(wording.own_category)
    for end in np.unique(ends).tolist():  # in order, so that a deep tree's paths are walked once
        terms_of(end, frozenset())
    without_terms = "no rule applies" if tree.rules else "the tree has no tests"
    texts = []
    distinct: dict[str, str] = {}  # rows with the same text share one string
    for row, end in enumerate(ends.tolist()):
        words = [
            term if isinstance(term, str) else own_category(term, cells[term.column].item(row))
            for term in terms_of(end, frozenset(unanswered.get(row, ())))
        ]
        text = f"IF {' AND '.join(words)}" if words else without_terms
        texts.append(distinct.setdefault(text, text))
    return texts


def _unanswered(
    tree: Tree, ends: NDArray[np.int64], values: NDArray[np.float64]
) -> dict[int, set[int]]:
    """Return, for each row that has any, the nodes on its way whose tests are unanswered."""
    unanswered: dict[int, set[int]] = defaultdict(set)
    rows, nodes = np.arange(len(ends)), np.where(tree.is_leaf[ends], tree.parent[ends], ends)
    while len(rows) and len(tree) > 1:
        own = values[tree.tested.searchsorted(tree.splits.column[nodes]), rows]
        lack_one = tree.splits.branches(nodes, own) == NO_BRANCH
        for row, node in zip(rows[lack_one].tolist(), nodes[lack_one].tolist(), strict=True):
            unanswered[row].add(node)
        rows, nodes = rows[nodes > 0], tree.parent[nodes[nodes > 0]]
    return unanswered


class _Wording:
    def __init__(self, tree: Tree, schema: Schema) -> None:
        self._tree, self._schema, self._paths = tree, schema, Paths(tree, schema)

    def terms(self, end: int, unanswered: frozenset[int]) -> list[_Term]:
        """Return the conditions that a row met, and then its fate at any unanswered tests."""
        tree, paths = self._tree, self._paths
        if tree.rules:
            return self._met(paths.merged(tree.rules.conditions[end]))
        if not unanswered:
            return self._met(paths.to(end))
        if tree.unseen in _WITHOUT_A_BRANCH:
            first = min(unanswered)
            fate = self._fate(tree.splits.column.item(first), _WITHOUT_A_BRANCH[tree.unseen])
            return [*self._met(paths.to(first)), fate]
        path = tree.path_to(end)
        met = paths.merged(node for node in path if tree.parent[node] not in unanswered)
        taken = paths.merged(node for node in path if tree.parent[node] in unanswered)
        fates = (self._fate(each.column, self._taken_as(each)) for each in taken.values())
        return [*self._met(met), *fates]

    def own_category(self, condition: Condition, code: float) -> str:
        """Word a long list of categories by the row's own category and the list's size."""
        column, size = self._schema.columns[condition.column], len(condition.codes or ())
        if code == column.missing_code:
            return f"{quoted(column.name)} is missing, which goes with {size:,} categories"
        return f"{quoted(column.name)} = {quoted(column.categories[int(code)])}, one of {size:,}"

    def _met(self, conditions: dict[int, Condition]) -> list[_Term]:
        """Word the conditions, but leave the long lists for `own_category`."""
        return [
            each if is_long_list(each, self._schema) else self._paths.term(each)
            for each in conditions.values()
        ]

    def _taken_as(self, condition: Condition) -> str:
        if is_long_list(condition, self._schema):
            return f"taken as {summed_up(condition, self._schema)}"
        return f"taken as {self._paths.in_words(condition)}"

    def _fate(self, column: int, fate: str) -> str:
        return f"({quoted(self._schema.columns[column].name)} is missing or new here, {fate})"
