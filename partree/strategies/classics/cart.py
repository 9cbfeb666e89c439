"""CART (Breiman, Friedman, Olshen and Stone, 1984), as R's rpart has it: `class` and `anova`.

A rank holds whole columns, and every open node's rows.
To find splits it sends each of its columns' gain and cut for each node, and the winning subsets.
To apply them it sends each row's branch in the nodes that its columns won. The same two steps then
find the surrogates, and the branches of the rows that need them.

A node's *primary* split is its test. A *surrogate* is a test of another column that imitates it,
and decides the rows that the primary cannot. kernels/members.py defines members.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import Shard
from partree.engine.algorithm import MDL, Algorithm, Family
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.loop import grow
from partree.engine.summing import add_rows, with_amounts
from partree.engine.task import Grown, Task
from partree.engine.weighing import weighed
from partree.kernels.arrays import Ints, Places
from partree.kernels.cart import NO_SIDE, search_primaries, search_surrogates
from partree.kernels.members import Findings, Members
from partree.kernels.scoring import NO_BRANCH, NO_COLUMN
from partree.kernels.subset_room import subset_room
from partree.kernels.sums.words import WEIGHT
from partree.options import MAX_ROWS, Options
from partree.strategies.classics.table import WholeColumns, of_nodes, picked
from partree.tree.splits import Splits, Surrogates

_MOST_SURROGATES = 5


class Cart:
    """The level loop's strategy."""

    def __init__(self, table: WholeColumns, task: Task) -> None:
        schema, root_counts = table.schema, task.start.counts[0]
        self._table = table
        self._comm = task.comm
        self._members = table.root()
        self._has_gaps = task.has_gaps
        self._layout = task.shard.sum_layout  # None if the nodes have class counts
        if self._layout:
            self._scoring = with_amounts(task.scoring, table.amounts)
        else:
            # A weighed score is a gain, so columns with different missing rows can be compared.
            self._scoring = weighed(task.scoring, task.options, schema, root_counts, always=True)
        self._n_codes = np.array([each.n_codes if each.has_codes else 0 for each in schema.columns])
        self._room = subset_room(int(self._n_codes.max()), task.start.counts)
        self.surrogates: list[Surrogates] = []  # by level

    def find_splits(self, frontier: Frontier) -> Decisions:
        """Collective. It also moves the members down, since that gives the children's counts."""
        table, members = self._table, self._members
        splits = self._find_primaries(members)
        with self._comm.meter.phase("apply"):
            branches = table.branches(splits, np.arange(len(frontier)), members)
        if (needy := self._needs_surrogates(splits)).any():
            with self._comm.meter.phase("surrogates"):
                places = np.flatnonzero(needy.repeat(np.diff(members.starts)))
                surrogates, branches[places] = self._use_surrogates(
                    splits.column[needy], of_nodes(members, needy), branches[places]
                )
                _, nodes_in_tree = frontier.locate()
                self.surrogates.append(surrogates.renumbered(nodes_in_tree[needy]))
        self._members, counts = table.descend(members, branches, splits.n_branches)
        if self._layout:
            return Decisions(splits, self._sums(self._members))
        return Decisions(splits, counts.astype(np.int32))

    def _sums(self, members: Members) -> NDArray[np.int64]:
        """Add up the amounts of each node's rows."""
        sums = np.zeros((len(members.starts) - 1, len(self._room.left)), np.int64)
        amounts = self._table.amounts.take(members.rows, axis=0)
        add_rows(sums, amounts, self._layout, _node_of_each(members))
        return sums

    def apply_splits(self, descent: Descent) -> None:
        self._members = of_nodes(self._members, descent.child_numbers >= 0)

    def _find_primaries(self, members: Members) -> Splits:
        """Collective. Each node's split of greatest gain. The earlier column wins a tie."""
        table, listed = self._table, self._table.listed
        if self._layout:  # the search looks up each row's amounts by its label
            members, listed = (
                members._replace(labels=members.rows),
                listed._replace(may_merge=False),
            )
        found, subsets = self._room_for_results(members)
        known = np.empty_like(self._room.left)
        n_written = search_primaries(
            table.columns, members, self._scoring, listed, self._room, known, found, subsets
        )
        found = table.share(found)
        columns = np.where(found.merit.max(axis=0) > 0, found.merit.argmax(axis=0), NO_COLUMN)
        return self._tests(columns, np.arange(len(columns)), found, subsets[:n_written])

    def _needs_surrogates(self, splits: Splits) -> NDArray[np.bool_]:
        """Mark the nodes whose test may meet a row that it cannot decide.

        That is every node that splits, unless `has_gaps` says which columns have missing values in
        all the rows that the tree will ever see, as it does for a fold's tree.
        """
        is_split = splits.n_branches > 0
        if self._has_gaps is None:
            return is_split
        lacks_a_category = splits.n_codes < self._n_codes[splits.column] - 1  # less missing's code
        return np.asarray(is_split & (self._has_gaps[splits.column] | lacks_a_category))

    def _use_surrogates(
        self, primary_columns: Ints, members: Members, branches: Ints
    ) -> tuple[Surrogates, Ints]:
        """Collective. Find the surrogates, and return them with a branch for every member.

        `branches` are the primaries', and are overwritten. A member that no surrogate can decide
        either goes to its node's larger side.
        """
        node_of = _node_of_each(members)
        surrogates, larger_side = self._find_surrogates(primary_columns, members, node_of, branches)
        undecided = np.flatnonzero(branches == NO_BRANCH)

        def branches_in(chosen: Places, tests: Places) -> Ints:
            each_alone = picked(members, undecided[chosen], np.arange(len(chosen) + 1))
            return self._table.branches(surrogates.tests, tests, each_alone)

        decided = surrogates.branches(node_of[undecided], branches_in)
        fallback = larger_side[node_of[undecided]]
        branches[undecided] = np.where(decided == NO_BRANCH, fallback, decided)
        return surrogates, branches

    def _find_surrogates(
        self, primary_columns: Ints, members: Members, node_of: Places, branches: Ints
    ) -> tuple[Surrogates, Ints]:
        """Collective. Return each node's surrogates, best first, and its primary's larger side."""
        table, nodes = self._table, np.arange(len(primary_columns))
        sides = np.where(branches == NO_BRANCH, NO_SIDE, branches)
        by_side, listed = members._replace(labels=sides), table.listed
        if has_weights := table.amounts.shape[1] > WEIGHT:
            by_side = by_side._replace(weights=table.amounts[members.rows, WEIGHT].astype(float))
            listed = listed._replace(may_merge=False)
        side_weights = np.bincount(3 * node_of + sides, by_side.weights, 3 * len(nodes))
        side_weights = side_weights.reshape(-1, 3)[:, :NO_SIDE]  # (nodes, left and right)
        larger_side = side_weights.argmax(axis=1).astype(np.int32)

        found, subsets = self._room_for_results(members)
        n_written = search_surrogates(
            table.columns, by_side, larger_side, has_weights, listed, found, subsets
        )
        found = table.share(found)
        found.merit[primary_columns, nodes] = 0
        best_columns = np.argsort(-found.merit, axis=0, kind="stable")[:_MOST_SURROGATES]
        # A surrogate must agree with more weight than sending every row to the larger side would.
        is_useful = found.merit[best_columns, nodes] > side_weights.max(axis=1)
        served, turn = np.nonzero(is_useful.T)  # by surrogate: its node, and its turn there
        columns = best_columns[turn, served]
        tests = self._tests(columns, served, found, subsets[:n_written])
        return Surrogates(served, tests, found.extra[columns, served] > 0), larger_side

    def _room_for_results(self, members: Members) -> tuple[Findings, Ints]:
        """Empty findings, and room for the rows of (column, node, code, branch) of any subsets."""
        own_codes = self._n_codes[self._table.columns.places >= 0]
        most = np.minimum(own_codes * (len(members.starts) - 1), len(members.rows)).sum()
        return self._table.no_findings(members), np.empty((most, 4), np.int32)

    def _tests(self, columns: Places, nodes: Places, found: Findings, subsets: Ints) -> Splits:
        """Collective. Build the test that was found for each pair of column and node.

        `subsets` has those of this rank's columns. Only the ones in these tests are sent.
        """
        is_test = columns != NO_COLUMN
        test_of = np.full(found.merit.shape, -1, np.int32)  # by column and node
        test_of[columns[is_test], nodes[is_test]] = np.flatnonzero(is_test)
        own = np.column_stack([test_of[subsets[:, 0], subsets[:, 1]], subsets[:, 2:]])
        return Splits.binary(
            columns.astype(np.int32),
            np.where(is_test, found.cut[columns, nodes], np.nan),
            np.full(len(columns), NO_BRANCH, np.int32),
            self._comm.allgather(own[own[:, 0] >= 0])[0],
        )


def grow_cart(task: Task) -> Grown:
    """Collective. Grow the tree with its surrogates. The caller prunes it."""
    with task.comm.meter.phase("setup"):
        task = replace(task, shard=_without_blank_rows(task))
        table = WholeColumns(task.shard, task.options.bins, task.comm)
        strategy = Cart(table, task)
    tree, _ = grow(strategy, task, task.start, task.limits.unfinished(task.start))
    return Grown(replace(tree, surrogates=Surrogates.join(strategy.surrogates)), table.schema)


def _node_of_each(members: Members) -> Places:
    sizes = np.diff(members.starts)
    return np.arange(len(sizes)).repeat(sizes)


def _without_blank_rows(task: Task) -> Shard:
    """Collective. Drop the rows that have no value at all, as rpart does, unless all are such."""
    shard = task.shard
    kept = shard.with_rows([shard.whole().with_a_value(shard.schema)], 1, task.comm)
    return kept if kept.total_rows else shard


def _rparts_limits(options: Options) -> dict[str, Any]:
    """rpart's default limits. Either limit on rows sets the other, in the ratio 3 to 1."""
    split = options.min_samples_split or 3 * (options.min_samples_leaf or 0) or 20
    split = min(split, MAX_ROWS)
    return {"min_samples_split": split, "min_samples_leaf": round(split / 3), "max_depth": 30}


_FAMILY = Family(
    criteria=("gini",),
    prunings=("cost-complexity", "none", "reduced-error", "pessimistic", *MDL, "likelihood"),
    unseen="surrogates",
    defaults=_rparts_limits,
    cp=0.01,
    takes_bins=True,
    stays_in_memory=True,
    skips_blank_rows=True,
)
ALGORITHM = Algorithm(
    grow_cart,
    _FAMILY,
    layouts=("columns",),
    number_criteria=("squared-error",),
)
