"""Grow a forest whose table fits each rank. Every rank gets all rows, and a thread takes a tree.

The ranks share the table once (keying.py), and after that send only finished trees.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from partree.data.shard import Rows, Shard
from partree.data.targets.rounding import values_and_weights
from partree.engine.summing import add_rows
from partree.engine.task import Task
from partree.forests.drawn_columns import (
    MOST_FETCHED_COLUMNS,
    DrawnColumns,
    columns_tried,
)
from partree.forests.forest_file import pack_tree
from partree.forests.keying import cells_of, keyed_table
from partree.forests.permuting import MOST_SHUFFLED_ROWS, losses_from_shuffling, rows_to_shuffle
from partree.forests.samples import as_model_tree, draws_of_rows, sample_of, task_of_trees
from partree.forests.saved_trees import FinishedTree
from partree.tree.grafting import graft
from partree.tree.tree import lone_leaf

_BYTES_PER_CELL = 12  # beside the cell itself: its key, and at worst a distinct value
_BYTES_PER_ROW = 24  # its number and its amounts
_BYTES_PER_ROW_AND_THREAD = 48  # and 4 more for each column whose keys a node holds at once
_BYTES_PER_SHUFFLED_CELL = 20  # its key, and its value twice, while a tree's importances are found
_CELLS_PER_ROUND = 2**24  # in the roots of one rank's trees, which is a few seconds' work
_MOST_TREES_PER_ROUND = 16


def table_fits_each_rank(task: Task) -> bool:
    """Collective. Tell whether every rank's budget can hold all rows, and grow trees from them."""
    shard, columns = task.shard, len(task.shard.schema.columns)
    fetched = min(columns_tried(task.options, columns), MOST_FETCHED_COLUMNS)
    # Ranks may differ in their threads, and must agree on the answer.
    threads = int(task.comm.allreduce(np.array([task.workers.count]), "max")[0])
    per_row = shard.row_bytes + _BYTES_PER_CELL * columns + _BYTES_PER_ROW
    per_row += threads * (_BYTES_PER_ROW_AND_THREAD + 4 * fetched)
    shuffled_cells = min(shard.total_rows // 2, MOST_SHUFFLED_ROWS) * columns
    needed = shard.total_rows * per_row + threads * shuffled_cells * _BYTES_PER_SHUFFLED_CELL
    if task.comm.size > 1:  # its own rows stay, and the room for the cells holds what it receives
        needed += _bytes_on_fullest_rank(shard)
    if task.subset is not None:  # a fold's rows are a copy, and the whole table stays in memory
        needed += _bytes_on_fullest_rank(task.subset.whole)
    return not shard.store.on_disk and needed <= shard.store.budget


def _bytes_on_fullest_rank(shard: Shard) -> int:
    return int(np.diff(shard.first_rows).max()) * shard.row_bytes


def grow_by_trees(task: Task, numbers: range) -> Iterator[FinishedTree]:
    """Collective. Yields the trees with these numbers, in order, on every rank.

    The trees are dealt to the ranks in turn. After each round the ranks share what they grew.
    """
    comm = task.comm
    with comm.meter.phase("setup"):
        grower = _Grower(task)
    own = task.workers.stream(grower.grow, numbers[comm.rank :: comm.size])
    per_rank = _trees_per_round(task)
    for first in range(0, len(numbers), per_rank * comm.size):
        with comm.sharing_input_errors():
            handed_in = list(islice(own, per_rank))
        by_rank = comm.allgather_messages(handed_in, list[FinishedTree])
        for place in range(min(per_rank * comm.size, len(numbers) - first)):
            yield by_rank[place % comm.size][place // comm.size]


def _trees_per_round(task: Task) -> int:
    """Return how many trees a rank grows before the ranks meet.

    Trees differ in their time, so the ranks would often wait if they met after each.
    """
    if task.comm.size == 1:
        return 1
    columns = columns_tried(task.options, len(task.shard.schema.columns))
    return min(_CELLS_PER_ROUND // (task.shard.total_rows * columns) + 1, _MOST_TREES_PER_ROUND)


class _Grower:
    """Holds the whole table. Making one is collective. After that, any thread may grow any tree."""

    def __init__(self, task: Task) -> None:
        own, comm = task.shard.whole(), task.comm
        self._labels = comm.allgather(own.labels)[0]
        self._row_numbers = np.arange(task.shard.total_rows)
        self._amounts = values_and_weights(self._labels)
        self._shard = task.shard
        self._task = task_of_trees(task)
        self._table = keyed_table(own.columns, task.shard.schema, task.workers, comm)

    def grow(self, number: int) -> FinishedTree:
        """Grow tree `number` from its sample, and measure its permutation importance."""
        task, options = self._task, self._task.options
        draws = draws_of_rows(options, number, self._row_numbers)
        if not draws.any():  # a tiny table may draw no row at all
            draws[:] = 1
        sample, amounts = sample_of(self._amounts, draws)
        sums = task.shard.zero_counts(1)
        add_rows(sums, amounts, task.shard.sum_layout)
        tree = lone_leaf(sums[0])
        if len(root := task.limits.unfinished(tree)):
            below = DrawnColumns(task, number).grow_from(self._table, sample, amounts, tree, root)
            tree = graft(tree, [below])[0]
        tree = as_model_tree(tree, task)
        shuffled = rows_to_shuffle(options, number, len(draws))
        unseen = Rows(cells_of(self._table, shuffled), self._labels.take(shuffled, axis=0))
        return FinishedTree(pack_tree(tree), losses_from_shuffling(tree, unseen, self._shard))
