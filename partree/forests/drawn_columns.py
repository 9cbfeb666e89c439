"""Choose the columns that each node of a forest's tree may test, and grow subtrees by that rule.

Each node shuffles the columns, and tests the first few. If none of those can split it, it takes the
first later column that can. The shuffle follows from the node's *key*, a hash of the seed, the
tree's number and the path from the root (kernels/draws.py). So every rank and thread draws alike.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Rows
from partree.data.targets.rounding import amounts_table
from partree.engine.frontier import Decisions, Frontier, Strategy
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.subtrees.builder import (
    as_subtrees,
    made_nodes,
    root_nodes,
    with_room,
    working_room,
)
from partree.engine.summing import with_amounts
from partree.engine.task import Task
from partree.forests.keying import keyed_table
from partree.kernels import draws
from partree.kernels.arrays import Amounts, Places
from partree.kernels.depth_first import NODES, STACK_DEPTH, TALLIES, Roots
from partree.kernels.drawn.buckets import room_for_buckets
from partree.kernels.drawn.growing import Growth, grow_drawn
from partree.kernels.drawn.sorting import DIGIT_BITS
from partree.kernels.drawn.table import KeyedTable
from partree.options import Options
from partree.threads import Workers
from partree.tree.grafting import Subtrees
from partree.tree.tree import Tree

MOST_FETCHED_COLUMNS = 16  # that a node copies out of the table at once
_ROWS_PER_CALL = 2**23  # the kernel returns after searching so many, so that Ctrl-C is noticed


def columns_tried(options: Options, columns: int) -> int:
    """Turn --max-features into the number of columns that each node searches at least."""
    wanted = options.max_features
    if wanted == "sqrt":
        return math.isqrt(columns)
    if isinstance(wanted, float):
        return max(int(wanted * columns), 1)
    assert isinstance(wanted, int)
    return min(wanted, columns)


class DrawnColumns:
    """The `ColumnRule` of one tree. `task` is from `samples.task_of_trees`."""

    def __init__(self, task: Task, tree_number: int) -> None:
        self._task = task
        self._root_key = draws.root_key(task.options.seed or 0, tree_number)
        self._columns = len(task.shard.schema.columns)
        self._tried = columns_tried(task.options, self._columns)

    def find_splits(self, strategy: Strategy, frontier: Frontier) -> Decisions:
        """Collective. Have the strategy search each open node in the columns that it draws."""
        orders = np.empty((len(frontier), self._columns), np.int32)
        draws.shuffle_columns(self._keys_of(*frontier.locate()), orders)
        turns = orders.argsort(axis=1)  # by node and column: how many are drawn before it

        def search_first(counts: NDArray[np.int64]) -> Decisions:
            """Search node i in the first `counts[i]` columns of its shuffle."""
            return strategy.find_splits(replace(frontier, may_test=turns < counts[:, np.newaxis]))

        drawn = np.full(len(frontier), self._tried)
        decisions = search_first(drawn)
        is_stuck = decisions.splits.n_branches == 0
        if self._tried == self._columns or not is_stuck.any():
            return decisions
        # Each search takes messages, so bisect for the fewest columns that split each stuck node.
        too_few, enough = drawn, np.where(is_stuck, self._columns, drawn)
        while (is_unsure := enough - too_few > 1).any():
            middle = (too_few + enough) // 2
            has_split = search_first(np.where(is_unsure, middle, 0)).splits.n_branches > 0
            enough = np.where(has_split, middle, enough)
            too_few = np.where(is_unsure & ~has_split, middle, too_few)
        return search_first(enough)

    def grow_subtrees(self, rows: Rows, top: Tree, leaves: Places) -> Subtrees:
        """Grow these leaves of `top` from their rows, whose `open_nodes` index into `leaves`."""
        table = keyed_table(rows.columns, self._task.shard.schema, Workers(), Communicator())
        if len(rows.open_nodes):
            by_leaf = rows.open_nodes.argsort(kind="stable")
        else:  # there is one leaf
            by_leaf = np.arange(len(rows.labels))
        amounts = amounts_table(rows.labels).take(by_leaf, axis=0)
        return self.grow_from(table, by_leaf, amounts, top, leaves)

    def grow_from(
        self, table: KeyedTable, rows: Places, amounts: Amounts, top: Tree, leaves: Places
    ) -> Subtrees:
        """Grow these leaves of `top` to the end, from some rows of a keyed table.

        `rows` indexes the table, and lists the first leaf's rows, then the second's, and so on.
        `amounts` has their targets and weights in the same order, and is reordered in place.
        """
        schema, limits, counts = self._task.shard.schema, self._task.limits, top.counts[leaves]
        starts, levels_left = starts_of(top.rows[leaves]), limits.levels_left(top.depths[leaves])
        roots = Roots(starts, levels_left, limits.least_rows, -np.inf)
        growth = self._growth(rows, self._keys_of(top, leaves), counts.shape[1])
        scoring, nodes = with_amounts(self._task.scoring, amounts), root_nodes(counts)
        room = working_room(len(rows), schema, counts)
        is_done = False
        while not is_done:
            nodes = with_room(nodes, growth.tally, room)
            is_done = grow_drawn(table, roots, growth, scoring, room, nodes, _ROWS_PER_CALL)
            refuse_oversized_tree(int(growth.tally[NODES]), schema.target, Communicator())
        return as_subtrees(made_nodes(nodes, growth.tally), leaves)

    def _keys_of(self, tree: Tree, nodes: Places) -> NDArray[np.int64]:
        """Return the keys from which these nodes of the tree shuffle the columns."""
        keys = np.empty(len(tree), np.int64)
        draws.key_nodes(self._root_key, tree.parent.astype(np.int64), tree.first_child, keys)
        return keys[nodes]

    def _growth(self, rows: Places, root_keys: NDArray[np.int64], width: int) -> Growth:
        """Allocate the kernel's state and working memory. A node's sums have `width` words."""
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
