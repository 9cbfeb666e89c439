"""What a forest predicts: the mean of its trees' class shares or numbers, added in their order."""

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from partree.data.schema import Schema
from partree.data.shard import Rows
from partree.kernels.arrays import Floats, Places
from partree.tree.answers import votes_by_node
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree, likeliest

_CELLS_AT_ONCE = 2**19  # so that a run of rows stays in cache while every tree reads it


class Voters:
    """Predicts with a forest's trees. It implements `tree.prediction.Predicts`.

    Its methods take the `values` that `values_of` gives: (tested columns, rows).
    """

    def __init__(self, trees: list[Tree], schema: Schema) -> None:
        self._trees = trees
        tested = reduce(np.union1d, (tree.tested for tree in trees))
        self._predictors = [Predictor(tree, schema, tested) for tree in trees]
        self.columns = self._predictors[0].columns

    def values_of(self, rows: Rows) -> Floats:
        return self._predictors[0].values_of(rows)

    def shares(self, values: Floats) -> Floats:
        return np.concatenate([self._mean_vote(run) for run in self._runs(values)])

    def means(self, values: Floats) -> Floats:
        return self.shares(values)[:, 0]

    def answers(self, values: Floats) -> Places:
        return np.concatenate([likeliest(self._mean_vote(run)) for run in self._runs(values)])

    def outcomes(self, values: Floats) -> tuple[Floats, Places]:
        """Return a table of class shares, and each row's index in it. No two rows share one."""
        return self.shares(values), np.arange(values.shape[1])

    def deciders(self, values: Floats) -> Places:
        """Return the node at which each row ends in each tree, as (rows, trees)."""
        return np.column_stack([each.nodes(values) for each in self._predictors])

    def votes_of(self, tree: int, values: Floats) -> Floats:
        """Return one tree's votes, as (rows, classes), or in a regression (rows, 1)."""
        return self._votes[tree].take(self._predictors[tree].nodes(values), axis=0)

    @cached_property
    def _votes(self) -> list[Floats]:
        return list(map(votes_by_node, self._trees))

    def _mean_vote(self, values: Floats) -> Floats:
        total = self.votes_of(0, values)
        for tree in range(1, len(self._trees)):
            total += self.votes_of(tree, values)
        return total / len(self._trees)

    def _runs(self, values: Floats) -> Iterator[Floats]:
        """Cut `values` into runs of rows that stay in cache. There is at least one."""
        step = max(_CELLS_AT_ONCE // max(len(values), self._votes[0].shape[1]), 1)
        for start in range(0, max(values.shape[1], 1), step):
            yield np.ascontiguousarray(values[:, start : start + step])
