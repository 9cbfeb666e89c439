"""Each tree's sample of the rows. A row drawn k times counts once, with k times its weight.

So a forest's rows have *amounts*, an integer target and weight, and its nodes have sums of those,
as in any tree with row weights (engine/summing.py).
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import LABELS
from partree.data.targets.rounding import for_repeated_rows, values_and_weights
from partree.engine.summing import add_rows, described
from partree.engine.task import Task
from partree.engine.weighing import with_class_weights
from partree.kernels.arrays import Amounts
from partree.kernels.draws import MOST_DRAWS, draw_rows
from partree.kernels.sums.words import WEIGHT
from partree.options import Options
from partree.pruning.stopping import stop_early
from partree.tree.tree import Tree, lone_leaf


def draws_of_rows(options: Options, tree: int, row_numbers: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Return how often each of these rows is drawn into a tree's sample."""
    counts = np.empty(len(row_numbers), np.uint8)
    draw_rows(options.seed or 0, tree, row_numbers, counts)
    return counts


def sample_of(amounts: Amounts, draws: NDArray[np.uint8]) -> tuple[NDArray[np.int64], Amounts]:
    """Return the drawn rows' indexes, and their amounts with each weight times its draws."""
    places = np.flatnonzero(draws > 0)
    own = amounts.take(places, axis=0)
    own[:, WEIGHT] *= draws.take(places)
    return places, own


def task_of_trees(task: Task) -> Task:
    """Collective. Make the task from which each tree of a forest starts.

    It has the options, the whole table's sums, and a rounding with room for repeated rows. Its
    shard has no rows, and its communicator reaches no other rank.
    """
    shard = task.shard
    rounding = for_repeated_rows(shard.rounding, shard.n_classes, shard.total_rows, MOST_DRAWS)
    with_sums = replace(shard, rounding=rounding, blocks=[])
    own_sums = with_sums.zero_counts(1)
    for block in shard.blocks:
        add_rows(own_sums, values_and_weights(block.read(LABELS)), rounding.layout)
    sums = task.comm.allreduce(own_sums[0], "sum")
    return Task(with_sums, task.options, Communicator(), table_sums=sums)


def as_model_tree(grown: Tree, task: Task) -> Tree:
    """Turn a grown tree's sums into weights and means, and undo splits as the stopping rules ask.

    `task` is from `task_of_trees`.
    """
    assert task.table_sums is not None
    rounding, options = task.shard.rounding, task.options
    table = described(lone_leaf(task.table_sums), rounding)
    class_weights = with_class_weights(table, options, task.shard.schema).class_weights
    return stop_early(replace(described(grown, rounding), class_weights=class_weights), options)
