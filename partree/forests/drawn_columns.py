"""Each node of a forest's tree tests only the first few columns of a shuffle of its own.

If none of those can split it, it takes the first later column that can.
"""

import math
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.data.shard import Rows
from partree.data.targets.rounding import amounts_table
from partree.engine.frontier import Decisions, Frontier, Strategy
from partree.engine.lists.local_sort import LocalSorter
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.subtrees.builder import as_subtrees, made_nodes, room_for, root_nodes, with_room
from partree.engine.summing import with_amounts
from partree.engine.task import Task
from partree.kernels import draws
from partree.kernels.arrays import Amounts, Places
from partree.kernels.depth_first import MEMBERS, NODES, STACK_DEPTH, TALLIES, Roots
from partree.kernels.drawn.buckets import room_for_buckets
from partree.kernels.drawn.growing import Growth, grow_drawn
from partree.kernels.drawn.sorting import DIGIT_BITS
from partree.kernels.drawn.table import KeyedTable, write_keys
from partree.kernels.entries import packing_for
from partree.options import Options
from partree.threads import Workers, runs_of_even_work
from partree.tree.grafting import Subtrees
from partree.tree.tree import Tree

MOST_FETCHED_COLUMNS = 16  # whose keys a node holds at once
_ROWS_A_CALL = 2**23  # Python gets a turn after so many, in which it can take Ctrl-C


def columns_tried(options: Options, columns: int) -> int:
    """The least number of columns that a node searches."""
    wanted = options.max_features
    if wanted == "sqrt":
        return math.isqrt(columns)
    if isinstance(wanted, float):
        return max(int(wanted * columns), 1)
    assert isinstance(wanted, int)
    return min(wanted, columns)


def keyed_table(cells: list[NDArray[Any]], schema: Schema, workers: Workers) -> KeyedTable:
    """`cells` are by column."""
    size, columns = len(cells[0]), schema.columns
    packing, row_ids = packing_for(size, 1), np.arange(size)
    keys = np.empty((size, len(columns)), np.int32)

    def fill_keys(places: range) -> list[NDArray[np.float64]]:
        """Returns each column's distinct numbers."""
        sorter, found = LocalSorter(packing), []
        for place in places:
            distinct = np.empty(0)
            if columns[place].is_categorical:
                keys[:, place] = cells[place]
            else:
                entries, distinct = sorter.sort(cells[place], row_ids)
                write_keys(entries, packing, place, keys)
            found.append(distinct)
        return found

    runs = runs_of_even_work(np.ones(len(columns)), workers.count)
    values = list(chain.from_iterable(workers.map(fill_keys, runs)))
    is_categorical = np.array([column.is_categorical for column in columns])
    starts = starts_of(list(map(len, values)))
    joined = np.empty(starts[-1])
    while values:  # each is freed once it is copied, so that they are never all held twice
        own = values.pop()
        joined[starts[len(values)] :][: len(own)] = own
    return KeyedTable(keys, is_categorical, joined, starts, packing)


class DrawnColumns:
    """The `ColumnRule` of one tree. `task` is from `samples.task_of_trees`."""

    def __init__(self, task: Task, tree_number: int) -> None:
        self._task = task
        self._root_key = draws.root_key(task.options.seed or 0, tree_number)
        self._columns = len(task.shard.schema.columns)
        self._tried = columns_tried(task.options, self._columns)

    def find_splits(self, strategy: Strategy, frontier: Frontier) -> Decisions:
        orders = np.empty((len(frontier), self._columns), np.int32)
        draws.shuffle_columns(self._keys_of(*frontier.locate()), orders)
        turns = orders.argsort(axis=1)  # by node and column: how many are drawn before it

        def search_first(counts: NDArray[np.int64]) -> Decisions:
            return strategy.find_splits(replace(frontier, may_test=turns < counts[:, np.newaxis]))

        drawn = np.full(len(frontier), self._tried)
        decisions = search_first(drawn)
        is_stuck = decisions.splits.n_branches == 0
        if self._tried == self._columns or not is_stuck.any():
            return decisions
        # Each search takes messages, so bisect for the fewest columns that split each such node.
        too_few, enough = drawn, np.where(is_stuck, self._columns, drawn)
        while (is_unsure := enough - too_few > 1).any():
            middle = (too_few + enough) // 2
            has_split = search_first(np.where(is_unsure, middle, 0)).splits.n_branches > 0
            enough = np.where(has_split, middle, enough)
            too_few = np.where(is_unsure & ~has_split, middle, too_few)
        return search_first(enough)

    def grow_subtrees(self, rows: Rows, top: Tree, leaves: Places) -> Subtrees:
        table = keyed_table(rows.columns, self._task.shard.schema, Workers())
        by_leaf = (
            rows.slots.argsort(kind="stable") if len(rows.slots) else np.r_[: len(rows.labels)]
        )
        amounts = amounts_table(rows.labels).take(by_leaf, axis=0)
        return self.grow_from(table, by_leaf, amounts, top, leaves)

    def grow_from(
        self, table: KeyedTable, rows: Places, amounts: Amounts, top: Tree, leaves: Places
    ) -> Subtrees:
        """`rows` of the table, and their `amounts`, are those of one leaf after another.

        The amounts are left in another order.
        """
        schema, limits, counts = self._task.shard.schema, self._task.limits, top.counts[leaves]
        starts, levels_left = starts_of(top.rows[leaves]), limits.levels_left(top.depths[leaves])
        roots = Roots(starts, levels_left, limits.least_rows, -np.inf)
        growth = self._growth(rows, self._keys_of(top, leaves), counts.shape[1])
        scoring, nodes = with_amounts(self._task.scoring, amounts), root_nodes(counts)
        room, is_done = room_for(len(rows), schema, counts), False
        while not is_done:
            made, members = growth.tally[[NODES, MEMBERS]].tolist()
            nodes = with_room(nodes, made + 1024, members + 2 * len(room.subsets.codes))
            is_done = grow_drawn(table, roots, growth, scoring, room, nodes, _ROWS_A_CALL)
            refuse_oversized_tree(int(growth.tally[NODES]), schema.target, Communicator())
        return as_subtrees(made_nodes(nodes, growth.tally), leaves)

    def _keys_of(self, tree: Tree, nodes: Places) -> NDArray[np.int64]:
        keys = np.empty(len(tree), np.int64)
        draws.key_nodes(self._root_key, tree.parent.astype(np.int64), tree.first_child, keys)
        return keys[nodes]

    def _growth(self, rows: Places, root_keys: NDArray[np.int64], width: int) -> Growth:
        fetched, tally = min(self._tried, MOST_FETCHED_COLUMNS), np.zeros(TALLIES, np.int64)
        tally[NODES] = len(root_keys)
        return Growth(
            rows=rows.astype(np.int32),
            root_keys=root_keys,
            stack=np.empty((STACK_DEPTH, 4), np.int32),
            stack_keys=np.empty(STACK_DEPTH, np.int64),
            tally=tally,
            columns_tried=self._tried,
            column_order=np.arange(self._columns, dtype=np.int32),
            fetched_columns=np.empty(fetched, np.int32),
            fetched_keys=np.empty((fetched, len(rows)), np.int32),
            entries=np.empty(len(rows) + 1, np.int64),
            bins=np.empty(2**DIGIT_BITS, np.int32),
            buckets=room_for_buckets(fetched, width),
        )
