"""The tests behind each prediction, in words."""

from collections import defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted
from partree.export.paths import Paths
from partree.kernels.scoring import NO_BRANCH
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree

_WITHOUT_A_BRANCH = {
    "largest": "taken as {}",
    "surrogates": "taken as {}",
    "stay": "so no later test applies",
    "spread": "so every branch below has a part",
}


def explain(
    tree: Tree, schema: Schema, predictor: Predictor, values: NDArray[np.float64]
) -> list[str]:
    """Each starts with a word of ours, so that no spreadsheet takes it for a formula."""
    paths = Paths(tree, schema)
    if tree.rules:
        rules = tree.rules.conditions
        texts = [f"IF {paths.conjunction(own)}" if own else "no rule applies" for own in rules]
        return [texts[rule] for rule in predictor.deciders(values).tolist()]

    @cache
    def in_words(end: int, guessed: frozenset[int]) -> str:
        if not guessed:
            return f"IF {paths.to(end)}" if end else "the tree has no tests"
        steps, path = [], [0, *tree.path_to(end)]
        for node, child in zip(path, [*path[1:], None], strict=True):
            if node in guessed:
                condition = "" if child is None else condition_of(tree, schema, child)
                name = quoted(schema.columns[tree.splits.column[node]].name)
                fate = _WITHOUT_A_BRANCH[tree.unseen].format(condition)
                steps.append(f"({name} is missing or new here, {fate})")
                if tree.unseen == "spread":
                    break
            elif child is not None:
                steps.append(paths.conjunction([child]))
        return f"IF {' AND '.join(steps)}"

    ends = predictor.nodes(values)
    guessed: dict[int, set[int]] = defaultdict(set)
    rows, nodes = np.arange(len(ends)), np.where(tree.is_leaf[ends], tree.parent[ends], ends)
    while len(rows) and len(tree) > 1:
        own = values[tree.tested.searchsorted(tree.splits.column[nodes]), rows]
        lack_one = tree.splits.branches(nodes, own) == NO_BRANCH
        for row, node in zip(rows[lack_one].tolist(), nodes[lack_one].tolist(), strict=True):
            guessed[row].add(node)
        rows, nodes = rows[nodes > 0], tree.parent[nodes[nodes > 0]]
    return [in_words(end, frozenset(guessed.get(row, ()))) for row, end in enumerate(ends.tolist())]
