"""Grow a forest whose table does not fit a rank. All ranks grow each tree, on disk if need be.

A rank holds its own rows, and a copy of those in the tree's sample (samples.py). The counting
engine grows the tree from that copy, so it sends what `auto` sends for one tree with row weights.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import Rows
from partree.data.targets.rounding import values_and_weights
from partree.engine.buckets.growing import grow_by_counts
from partree.engine.task import Task
from partree.forests.drawn_columns import DrawnColumns
from partree.forests.forest_file import pack_tree
from partree.forests.permuting import losses_from_shuffling, rows_to_shuffle
from partree.forests.samples import as_model_tree, draws_of_rows, sample_of, task_of_trees
from partree.forests.saved_trees import FinishedTree
from partree.tree.tree import Tree


def grow_by_rows(task: Task, numbers: range) -> Iterator[FinishedTree]:
    """Collective. Yields the trees with these numbers, in order, on every rank."""
    with task.comm.meter.phase("setup"):
        common = task_of_trees(task)
    for number in numbers:
        tree = as_model_tree(_grown(task, common, number), common)
        unseen = _fetched(task, rows_to_shuffle(task.options, number, task.shard.total_rows))
        yield FinishedTree(pack_tree(tree), losses_from_shuffling(tree, unseen, task.shard))


def _grown(task: Task, common: Task, number: int) -> Tree:
    """Collective. Draw the sample of tree `number`, and grow it. `common` is `task_of_trees`."""
    rounding = common.shard.rounding
    assert rounding

    def sampled(takes_all: bool) -> Iterator[Rows]:
        for row_numbers, rows in task.shard.numbered():
            draws = draws_of_rows(task.options, number, row_numbers)
            if takes_all:
                draws[:] = 1
            places, amounts = sample_of(values_and_weights(rows.labels), draws)
            yield rows.take(places)._replace(labels=amounts.view(rounding.dtype).ravel())

    sample = common.shard.with_rows(sampled(takes_all=False), 1, task.comm)
    if not sample.total_rows:  # a tiny table may draw no row at all
        sample = common.shard.with_rows(sampled(takes_all=True), 1, task.comm)
    rule = DrawnColumns(common, number)
    own = replace(common, shard=sample, comm=task.comm, workers=task.workers, column_rule=rule)
    return grow_by_counts(own)[0]


def _fetched(task: Task, wanted: NDArray[np.int64]) -> Rows:
    """Collective. Give every rank the few rows that have these ids, in the order of `wanted`."""
    by_number = np.argsort(wanted)
    parts = [
        rows.take(np.flatnonzero(np.isin(row_numbers, wanted)))
        for row_numbers, rows in task.shard.numbered()
    ]

    def gathered(own: list[NDArray[Any]]) -> NDArray[Any]:
        return task.comm.allgather(np.concatenate(own))[0]

    columns = [gathered([rows.columns[i] for rows in parts]) for i in range(len(parts[0].columns))]
    return Rows(columns, gathered([rows.labels for rows in parts])).take(np.argsort(by_number))
