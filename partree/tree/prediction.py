"""Send rows from the root to the nodes that decide them.

`values` is always float64 of shape (columns, rows), with categories as their codes. A row's
*decider* is the node at which it ends or, in a rule set, the first rule that it meets. Class
*shares* are the fractions of a decider's weight. A C4.5 tree *spreads* a row with a missing or
unseen value over all branches, so that parts of it end at several leaves.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from partree.data.bins import bin_codes
from partree.data.schema import Column, Schema
from partree.data.shard import Rows
from partree.kernels.arrays import Floats, Places
from partree.kernels.routing import Routes, route_rows
from partree.kernels.scoring import NO_BRANCH
from partree.tree.splits import expand_runs
from partree.tree.tree import Tree, likeliest, shares_of

_ROWS_IN_STEP = 256  # that the kernel walks down together, so that their loads overlap
_PARTS_AT_ONCE = 2**16


class RowParts(NamedTuple):
    """Fractions of rows, each at a node. A row is whole unless the tree spreads it."""

    rows: Places
    nodes: Places
    shares: Floats


class GivesShares(Protocol):
    def outcomes(self, values: Floats) -> tuple[Floats, Places]:
        """Return a table of class shares, and each row's index into it.

        Rows may have one in common.
        """


class Predicts(GivesShares, Protocol):
    """A tree or a forest. `values` has one row for each of `columns`, and may be overwritten."""

    columns: list[Column]

    def values_of(self, rows: Rows) -> Floats:
        """Return the `values` of some training rows."""

    def answers(self, values: Floats) -> Places:
        """Return the index of each row's predicted class."""

    def shares(self, values: Floats) -> Floats:
        """Return each row's class shares, as (rows, classes)."""

    def means(self, values: Floats) -> Floats:
        """Return each row's predicted number, in a regression."""

    def deciders(self, values: Floats) -> Places:
        """Return the node or rule that decides each row."""


class Predictor:
    """Implements `Predicts` for one tree.

    `tested` has the sorted schema indices of the columns in `values`. A forest passes those of all
    its trees, and the default is the tree's own.
    """

    def __init__(self, tree: Tree, schema: Schema, tested: NDArray[np.int32] | None = None) -> None:
        self._tree, self._tested = tree, tree.tested if tested is None else tested
        self.columns = [schema.columns[index] for index in self._tested]
        feature = np.where(tree.is_leaf, -1, self._tested.searchsorted(tree.splits.column))
        stop = np.full(len(tree), NO_BRANCH, np.int32)
        self._routes = Routes(feature.astype(np.int32), tree.first_child, tree.splits.tests, stop)

    def values_of(self, rows: Rows) -> Floats:
        values = np.empty((len(self.columns), len(rows.labels)))
        for row, column in zip(values, self._tested, strict=True):
            row[:] = rows.columns[column]
        return values

    def answers(self, values: Floats) -> Places:
        if self._spreads:
            step = max(2**22 // self._tree.outcome_counts.shape[1], 1)
            runs = np.split(values, range(step, values.shape[1], step), axis=1)
            return np.concatenate([likeliest(self.shares(run.copy())) for run in runs])
        return np.asarray(self._tree.outcome_answers[self.deciders(values)])

    def means(self, values: Floats) -> Floats:
        assert self._tree.numbers
        return self._tree.numbers.means[self.nodes(values)]

    def shares(self, values: Floats) -> Floats:
        if not self._spreads:
            return self._shares_at(self.deciders(values))
        mixed = np.zeros((values.shape[1], self._tree.outcome_counts.shape[1]))
        for rows, nodes, shares in self.ends(values):
            np.add.at(mixed, rows, self._shares_at(nodes) * shares[:, np.newaxis])
        return mixed

    def outcomes(self, values: Floats) -> tuple[Floats, Places]:
        if self._spreads:
            return self.shares(values), np.arange(values.shape[1])
        deciders, places = np.unique(self.deciders(values), return_inverse=True)
        return self._shares_at(deciders), places

    def nodes(self, values: Floats) -> Places:
        """Return the node at which each row ends.

        A row that would spread takes the largest branch.
        """
        tree, nodes = self._tree, np.zeros(values.shape[1], np.int64)
        self.put_in_bins(values)
        if tree.unseen in ("largest", "spread"):
            return _route(self._routes._replace(unseen_branch=tree.largest_branch), values, nodes)
        _route(self._routes, values, nodes)
        while tree.unseen == "surrogates" and len(rows := np.flatnonzero(~tree.is_leaf[nodes])):
            own = values.take(rows, axis=1)
            nodes[rows] = _route(self._routes, own, self._by_surrogates(own, nodes[rows]))
        return nodes

    def ends(self, values: Floats) -> Iterator[RowParts]:
        """Yield where the rows end, some at a time, since one row may reach every leaf."""
        tree, rows = self._tree, np.arange(values.shape[1])
        if tree.unseen != "spread":
            yield RowParts(rows, self.nodes(values), np.ones(len(rows)))
            return
        self.put_in_bins(values)
        waiting = [RowParts(rows, np.zeros_like(rows), np.ones(len(rows)))]
        while waiting:
            rows, nodes, shares = waiting.pop()
            nodes = _route(self._routes, values.take(rows, axis=1), nodes)
            has_ended = tree.is_leaf[nodes]
            yield RowParts(rows[has_ended], nodes[has_ended], shares[has_ended])
            stuck = np.flatnonzero(~has_ended)
            sizes = tree.splits.n_branches[nodes[stuck]]
            edges = np.flatnonzero(np.diff(sizes.cumsum() // _PARTS_AT_ONCE)) + 1
            for run in np.split(stuck, edges) if len(stuck) else ():
                sizes = tree.splits.n_branches[nodes[run]]
                children = expand_runs(tree.first_child[nodes[run]], sizes)
                run = run.repeat(sizes)
                taken = shares[run] * tree.rows[children] / tree.rows[nodes[run]]
                waiting.append(
                    RowParts(rows[run][taken > 0], children[taken > 0], taken[taken > 0])
                )

    def put_in_bins(self, values: Floats) -> None:
        """Replace the values of binned columns by their bins' codes, in place.

        Call it only once.
        """
        for column, row in zip(self.columns, values, strict=True):
            if column.edges is not None:
                row[:] = bin_codes(row, column)

    def branches(self, node: int, values: Floats, rows: Places) -> NDArray[np.int32]:
        """Return the branches that `rows` take in one node's test, after `put_in_bins`."""
        own = values[self._routes.feature[node]].take(rows)
        return self._tree.splits.branches(np.full(len(rows), node), own)

    @property
    def _spreads(self) -> bool:
        return self._tree.unseen == "spread" and not self._tree.rules

    def _shares_at(self, deciders: Places) -> Floats:
        return shares_of(self._tree.outcome_counts[deciders])

    def deciders(self, values: Floats) -> Places:
        tree = self._tree
        if not tree.rules:
            return self.nodes(values)
        self.put_in_bins(values)
        deciders, waiting = np.full(values.shape[1], -1), np.arange(values.shape[1])
        for number, conditions in enumerate(tree.rules.conditions):
            rows = waiting
            for node in conditions:
                parent = int(tree.parent[node])
                rows = rows[self.branches(parent, values, rows) == node - tree.first_child[parent]]
                if not len(rows):
                    break
            else:
                deciders[rows] = number
                if not len(waiting := waiting[deciders[waiting] < 0]):
                    break
        return deciders

    def _by_surrogates(self, values: Floats, nodes: Places) -> Places:
        """Return the child that each row takes from a node whose own test has no branch for it."""
        tree, tests = self._tree, self._tree.surrogates.tests
        features = self._tested.searchsorted(tests.column)
        found = tree.surrogates.branches(
            nodes, lambda rows, places: tests.branches(places, values[features[places], rows])
        )
        branches = np.where(found == NO_BRANCH, tree.largest_branch[nodes], found)
        return np.asarray(tree.first_child[nodes] + branches)


def _route(routes: Routes, values: Floats, nodes: Places) -> Places:
    """Move rows down from `nodes`, in place, to a leaf or a test that has no branch for them."""
    route_rows(routes, values, np.empty(_ROWS_IN_STEP, np.int32), nodes)
    return nodes
