"""CART (Breiman, Friedman, Olshen and Stone, 1984), as R's rpart has it: `class` and `anova`.

A rank holds whole columns, and every open node's rows.
To find splits it sends each of its columns' gain and cut for each node, and the winning subsets.
To apply them it sends each row's branch in the nodes that its columns won. The same two steps then
find the surrogates, and the branches of the rows that need them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.bins import with_edges
from partree.data.schema import Schema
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
    def __init__(self, table: WholeColumns, schema: Schema, task: Task) -> None:
        self._table = table
        self._comm = task.comm
        self._members = table.root()
        self._has_gaps = task.has_gaps
        self._layout, self._listed = task.shard.sum_layout, table.listed
        if self._layout:
            self._scoring = with_amounts(task.scoring, table.amounts)
            self._listed = table.listed._replace(cells=np.empty(0))  # so that no rows are merged
        else:
            self._scoring = weighed(task.scoring, task.options, schema, task.start.counts[0], True)
        self._n_codes = np.array([column.n_codes * column.has_codes for column in schema.columns])
        self._room = subset_room(int(self._n_codes.max()), task.start.counts)
        self.surrogates: list[Surrogates] = []  # by level

    def find_splits(self, frontier: Frontier) -> Decisions:
        table, members, nodes = self._table, self._members, np.arange(len(frontier))
        found, subsets = self._blank(members)
        room = (self._listed, self._room, np.empty_like(self._room.left))
        labelled = members._replace(labels=members.rows) if self._layout else members
        count = search_primaries(table.columns, labelled, self._scoring, *room, found, subsets)
        found = table.share(found)
        columns = np.where(found.merit.max(axis=0) > 0, found.merit.argmax(axis=0), NO_COLUMN)
        splits = self._tests(columns, nodes, found, subsets[:count])
        with self._comm.meter.phase("apply"):
            branches = table.branches(splits, nodes, members)
        needs_them = splits.n_branches > 0
        if self._has_gaps is not None:
            needs_them &= self._has_gaps[columns] | (splits.n_codes < self._n_codes[columns] - 1)
        if needs_them.any():
            with self._comm.meter.phase("surrogates"):
                own = np.flatnonzero(needs_them.repeat(np.diff(members.starts)))
                chosen = (columns[needs_them], of_nodes(members, needs_them), branches[own])
                surrogates, branches[own] = self._stand_in(*chosen)
                self.surrogates.append(surrogates.renumbered(frontier.locate()[1][needs_them]))
        self._members, counts = table.descend(members, branches, splits.n_branches)
        return Decisions(
            splits, self._sums(self._members) if self._layout else counts.astype(np.int32)
        )

    def _sums(self, members: Members) -> NDArray[np.int64]:
        sizes = np.diff(members.starts)
        sums = np.zeros((len(sizes), len(self._room.left)), np.int64)
        amounts = self._table.amounts.take(members.rows, axis=0)
        add_rows(sums, amounts, self._layout, np.arange(len(sizes)).repeat(sizes))
        return sums

    def apply_splits(self, descent: Descent) -> None:
        self._members = of_nodes(self._members, descent.child_numbers >= 0)

    def _stand_in(
        self, primaries: Places, members: Members, branches: Ints
    ) -> tuple[Surrogates, Ints]:
        """Find the surrogates, and with them fill the gaps in `branches`."""
        table, nodes = self._table, np.arange(len(primaries))
        sides, owners = (
            np.where(branches < 0, NO_SIDE, branches),
            nodes.repeat(np.diff(members.starts)),
        )
        by_side, has_weights = members._replace(labels=sides), table.amounts.shape[1] > WEIGHT
        if has_weights:
            by_side = by_side._replace(weights=table.amounts[members.rows, WEIGHT].astype(float))
        sizes = np.bincount(3 * owners + sides, by_side.weights, 3 * len(nodes)).reshape(-1, 3)[
            :, :2
        ]
        larger_side = sizes.argmax(axis=1).astype(np.int32)
        found, subsets = self._blank(members)
        room = (self._listed if has_weights else table.listed, found, subsets)
        count = search_surrogates(table.columns, by_side, larger_side, has_weights, *room)
        found = table.share(found)
        found.merit[primaries, nodes] = 0
        ranking = np.argsort(-found.merit, axis=0, kind="stable")[:_MOST_SURROGATES]
        served, turn = np.nonzero((found.merit[ranking, nodes] > sizes.max(axis=1)).T)
        columns = ranking[turn, served]
        tests = self._tests(columns, served, found, subsets[:count])
        surrogates = Surrogates(served, tests, found.extra[columns, served] > 0)

        gaps = np.flatnonzero(branches == NO_BRANCH)

        def ask(chosen: Places, places: Places) -> Ints:
            each_alone = picked(members, gaps[chosen], np.arange(len(chosen) + 1))
            return table.branches(tests, places, each_alone)

        filled = surrogates.branches(owners[gaps], ask)
        branches[gaps] = np.where(filled == NO_BRANCH, larger_side[owners[gaps]], filled)
        return surrogates, branches

    def _blank(self, members: Members) -> tuple[Findings, Ints]:
        own = self._n_codes[self._table.columns.places >= 0]
        most = np.minimum(own * (len(members.starts) - 1), len(members.rows)).sum()
        return self._table.no_findings(members), np.empty((most, 4), np.int32)

    def _tests(self, columns: Places, nodes: Places, found: Findings, subsets: Ints) -> Splits:
        """Collective. The tests that were found for these pairs of column and node."""
        place_of, is_test = np.full(found.merit.shape, -1, np.int32), columns != NO_COLUMN
        place_of[columns[is_test], nodes[is_test]] = np.flatnonzero(is_test)
        own = np.column_stack([place_of[subsets[:, 0], subsets[:, 1]], subsets[:, 2:]])
        return Splits.binary(
            columns.astype(np.int32),
            np.where(is_test, found.cut[columns, nodes], np.nan),
            np.full(len(columns), NO_BRANCH, np.int32),
            self._comm.allgather(own[own[:, 0] >= 0])[0],
        )


def grow_cart(task: Task) -> Grown:
    """Collective."""
    options, comm = task.options, task.comm
    with comm.meter.phase("setup"):
        task = replace(task, shard=_without_blank_rows(task))
        schema = with_edges(task.shard, options.bins, comm) if options.bins else task.shard.schema
        strategy = Cart(WholeColumns(task.shard, schema, comm), schema, task)
    tree, _ = grow(strategy, task, task.start, task.limits.unfinished(task.start))
    return Grown(replace(tree, surrogates=Surrogates.join(strategy.surrogates)), schema)


def _without_blank_rows(task: Task) -> Shard:
    """Unless there are no others."""
    shard = task.shard
    kept = shard.with_rows([shard.whole().with_a_value(shard.schema)], 1, task.comm)
    return kept if kept.total_rows else shard


def _rparts_limits(options: Options) -> dict[str, Any]:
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
