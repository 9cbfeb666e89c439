"""C4.5 (Quinlan, 1993), as Weka's J48 has it.

A rank holds whole columns, and every open node's rows with their weights. A row whose value is
missing goes down every branch in part, so no class list or probe could say where it is.
To find splits a rank sends each of its columns' gain, split information and cut, for each node.
To apply them it sends each row's branch, in the nodes that its columns won.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partree.data.bins import with_edges
from partree.data.schema import Schema
from partree.engine.algorithm import Algorithm, Family
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.loop import grow
from partree.engine.task import Grown, Task
from partree.engine.weighing import attribute_costs, class_weights, with_class_weights
from partree.errors import InputError
from partree.kernels.c45 import SMALL, Room, Rule, search_columns
from partree.kernels.members import Findings
from partree.kernels.scoring import NO_COLUMN
from partree.pruning.stopping import collapsed, stop_early
from partree.strategies.classics.raising import prune_and_raise
from partree.strategies.classics.table import WholeColumns, of_nodes
from partree.tree.splits import Splits, expand_runs
from partree.tree.tree import lone_leaf

_MANY_VALUES = 0.3  # for each training row. Such a column has no part in the average gain
_SLACK = 1e-3
_MOST_PARTS, _MOST_PARTS_A_ROW = 2**26, 16  # in one level: the greater of these


class C45:
    def __init__(self, table: WholeColumns, schema: Schema, task: Task) -> None:
        self._table = table
        self._schema = schema
        self._most_parts = max(_MOST_PARTS, _MOST_PARTS_A_ROW * task.shard.total_rows)
        self._meter = task.comm.meter
        self._members = table.root()
        weights = class_weights(task.options, schema, task.start.counts[0])
        self._rule = Rule(float(task.limits.min_samples_leaf), weights)
        self._costs = attribute_costs(task.options, schema)
        self._n_codes = np.array([c.missing_code * c.has_codes for c in schema.columns], np.int32)
        has_few = self._n_codes < _MANY_VALUES * task.shard.total_rows - SMALL
        self._is_averaged = has_few | ~has_few.any()

    def search(self, counts: NDArray[np.float64]) -> Findings:
        """Collective. Each column's best test of the open nodes, which have these class counts."""
        table, found = self._table, self._table.no_findings(self._members)
        room = Room(*np.empty((4, counts.shape[1])))
        search_columns(table.columns, self._members, counts, self._rule, table.listed, room, found)
        return table.share(found)

    def find_splits(self, frontier: Frontier) -> Decisions:
        table, found, nodes = self._table, self.search(frontier.counts), np.arange(len(frontier))
        columns = self._choose(found)
        n_codes = np.where(columns == NO_COLUMN, 0, self._n_codes[columns])
        codes = expand_runs(0 * nodes, n_codes).astype(np.int32)
        splits = replace(
            Splits.leaves(len(frontier)),
            column=columns,
            n_branches=np.where(columns == NO_COLUMN, 0, np.maximum(n_codes, 2)),
            cut=np.where(columns == NO_COLUMN, np.nan, found.cut[columns, nodes]),
            n_codes=n_codes,
            codes=codes,
            code_branches=codes,
        )
        with self._meter.phase("apply"):
            branches = table.branches(splits, nodes, self._members)
            self._check_parts(splits, branches)
            self._members, child_counts = table.descend(self._members, branches, splits.n_branches)
        return Decisions(splits, child_counts)

    def apply_splits(self, descent: Descent) -> None:
        self._members = of_nodes(self._members, descent.child_numbers >= 0)

    def _check_parts(self, splits: Splits, branches: NDArray[np.int32]) -> None:
        nodes = self._members.starts.searchsorted(np.flatnonzero(branches < 0), "right") - 1
        parts = np.bincount(nodes, minlength=len(splits)) * splits.n_branches
        if parts.sum() > self._most_parts:
            column = self._schema.columns[splits.column[parts.argmax()]]
            raise InputError(
                f"column {column.name!r} has missing values and many categories, so c45 would cut "
                f"its rows into {parts.sum():,} parts. Pass it to --ignore, or use --algorithm cart"
            )

    def _choose(self, found: Findings) -> NDArray[np.int32]:
        """The best gain ratio among the tests of at least average gain."""
        costs = self._costs[:, np.newaxis]
        # The tolerances are absolute, so each node's cheapest useful test must cost 1.
        least = np.where(found.merit > 0, costs, costs.max()).min(axis=0)
        gains = found.merit / (costs / least)
        counts = np.isfinite(gains) & self._is_averaged[:, np.newaxis]
        average = np.where(counts, gains, 0).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        may_win = (gains >= average - _SLACK) & counts.any(axis=0) & (found.extra > 0)
        ratios = np.divide(gains, found.extra, out=np.zeros_like(gains), where=may_win)
        columns, best = np.full(len(average), NO_COLUMN, np.int32), np.zeros(len(average))
        for column, own in enumerate(ratios):
            is_better = own > best + SMALL
            columns[is_better], best[is_better] = column, own[is_better]
        return columns


def grow_c45(task: Task) -> Grown:
    """Collective."""
    shard, options, comm = task.shard, task.options, task.comm
    root = lone_leaf(task.start.counts[0].astype(np.float64))
    with comm.meter.phase("setup"):
        schema = with_edges(shard, options.bins, comm) if options.bins else shard.schema
        table = WholeColumns(shard, schema, comm)
    tree, _ = grow(C45(table, schema, task), task, root, task.limits.unfinished(root))
    tree = stop_early(with_class_weights(tree, options, schema), options)
    tree = tree if task.takes_any_split else collapsed(tree)
    if options.prune != "pessimistic":
        return Grown(tree, schema)
    assert options.confidence
    with comm.meter.phase("prune"):
        return Grown(tree, schema, pruned=prune_and_raise(tree, table, options.confidence))


def search_root(task: Task) -> Findings:
    """Collective. Each column's gain and split information. Any bins must be in the schema."""
    schema = task.shard.schema
    search = C45(WholeColumns(task.shard, schema, task.comm), schema, task).search
    return search(task.start.counts[:1].astype(np.float64))


_FAMILY = Family(
    criteria=("gain-ratio",),
    prunings=("pessimistic", "none", "cost-complexity", "reduced-error"),
    unseen="spread",
    defaults=lambda _: {"min_samples_leaf": 2},
    takes_bins=True,
    is_multiway=True,
    stays_in_memory=True,
    tidy=collapsed,
)
ALGORITHM = Algorithm(grow_c45, _FAMILY, layouts=("columns",))
