"""Grow a forest's trees from the whole table, which each rank holds. A tree takes one thread."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.rounding import for_repeated_rows, values_and_weights
from partree.data.shard import Rows
from partree.engine.lists.local_sort import LocalSorter
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.subtrees.builder import as_subtrees, made_nodes, room_for, root_nodes, with_room
from partree.engine.summing import add_rows, described, with_amounts
from partree.engine.task import Task
from partree.engine.weighing import with_class_weights
from partree.errors import InputError
from partree.kernels import draws
from partree.kernels.depth_first import MEMBERS, NODES, PENDING, STACK_DEPTH, TALLIES
from partree.kernels.drawn_buckets import BLOCK_ROWS, Buckets
from partree.kernels.drawn_columns import Growth, grow_drawn
from partree.kernels.drawn_lists import DIGIT_BITS, KeyedTable
from partree.kernels.entries import packing_for
from partree.kernels.sums.words import SPARE_WORDS, WEIGHT
from partree.options import Options
from partree.pruning.stopping import stop_early
from partree.sizes import format_size
from partree.tree.grafting import graft
from partree.tree.tree import Tree, lone_leaf

KERNELS = ("drawn_columns", "draws", "sorting", "routing", "sums.words")
_ROWS_A_CALL = 2**23  # Python gets a turn after so many, in which it can take Ctrl-C
_BYTES_A_CELL = 12  # beside the cell itself: its key, and at worst a distinct value
_BYTES_A_ROW_AND_THREAD = 48
_MOST_BUCKETS, _TABLES_AT_ONCE = 512, 16
_ROOT = np.zeros(1, np.int64)


def columns_tried(options: Options, columns: int) -> int:
    """In each node, at least."""
    wanted = options.max_features
    if wanted == "sqrt":
        return math.isqrt(columns)
    if isinstance(wanted, float):
        return max(int(wanted * columns), 1)
    assert isinstance(wanted, int)
    return min(wanted, columns)


def draws_of_rows(options: Options, tree: int, first_row: int, rows: int) -> NDArray[np.uint8]:
    """How often each of a run of rows is in a tree's sample."""
    counts = np.empty(rows, np.uint8)
    draws.draw_rows(options.seed or 0, tree, first_row, counts)
    return counts


class TreeGrower:
    """Making one is collective. After that, any thread may grow any tree."""

    def __init__(self, task: Task) -> None:
        shard, comm = task.shard, task.comm
        _refuse_a_table_too_large(task)
        own = shard.whole()
        #: All ranks' rows.
        self.rows = Rows(
            [comm.allgather(each)[0] for each in own.columns], comm.allgather(own.labels)[0]
        )
        self._amounts = values_and_weights(self.rows.labels)
        rounding = for_repeated_rows(
            shard.rounding, shard.n_classes, shard.total_rows, draws.MOST_DRAWS
        )
        shard = replace(shard, rounding=rounding)
        add_rows(totals := shard.zero_counts(1), self._amounts, rounding.layout)
        self._task = Task(shard, task.options, Communicator(), partial_tree=lone_leaf(totals[0]))
        self._scoring = self._task.scoring
        whole = described(self._task.start, rounding)
        self._class_weights = with_class_weights(whole, task.options, shard.schema).class_weights
        self._table = _keyed(self.rows, task)

    def grow(self, number: int) -> Tree:
        task, options = self._task, self._task.options
        counts = draws_of_rows(options, number, 0, len(self._amounts))
        if not counts.any():  # as a tiny table may draw no row at all
            counts[:] = 1
        amounts, sample = self._amounts.copy(), np.flatnonzero(counts).astype(np.int32)
        amounts[:, WEIGHT] *= counts
        totals = task.shard.zero_counts(1)
        add_rows(totals, amounts.take(sample, axis=0), task.shard.layout)
        tree = lone_leaf(totals[0])
        if len(task.limits.unfinished(tree)):
            tree = self._grown(tree, number, sample, amounts)
        tree = replace(described(tree, task.shard.rounding), class_weights=self._class_weights)
        return stop_early(tree, options)

    def _grown(
        self, root: Tree, number: int, sample: NDArray[np.int32], amounts: NDArray[np.int64]
    ) -> Tree:
        schema, limits, options = self._task.shard.schema, self._task.limits, self._task.options
        most_buckets = _MOST_BUCKETS if root.counts.shape[1] < 64 else _MOST_BUCKETS // 8
        growth = Growth(
            rows=sample,
            stack=np.empty((STACK_DEPTH, 4), np.int32),
            stack_keys=np.empty(STACK_DEPTH, np.int64),
            tally=np.zeros(TALLIES, np.int64),
            least_rows=limits.least_rows,
            columns_tried=columns_tried(options, len(schema.columns)),
            columns=np.arange(len(schema.columns), dtype=np.int32),
            entries=np.empty(len(sample) + 1, np.int64),
            bins=np.empty(2**DIGIT_BITS, np.int32),
            buckets=_room_for_buckets(most_buckets, root.counts.shape[1]),
            most_buckets=most_buckets,
        )
        growth.stack[0] = 0, 0, len(sample), limits.levels_left(root.depths)[0]
        growth.stack_keys[0] = draws.root_key(options.seed or 0, number)
        growth.tally[[PENDING, NODES]] = 1
        scoring, nodes = with_amounts(self._scoring, amounts), root_nodes(root.counts)
        room, is_done = room_for(len(sample), schema, root.counts), False
        while not is_done:
            made, members = growth.tally[[NODES, MEMBERS]].tolist()
            nodes = with_room(nodes, made + 1024, members + 2 * len(room.subsets.codes))
            is_done = grow_drawn(self._table, growth, scoring, room, nodes, _ROWS_A_CALL)
            refuse_oversized_tree(int(growth.tally[NODES]), schema.target, Communicator())
        return graft(root, [as_subtrees(made_nodes(nodes, growth.tally), _ROOT)])[0]


def _room_for_buckets(buckets: int, width: int) -> Buckets:
    columns, first_keys, shifts = np.empty((3, _TABLES_AT_ONCE), np.int32)
    tables = np.empty((_TABLES_AT_ONCE * (buckets + 2), width), np.int64)
    return Buckets(
        columns,
        first_keys,
        shifts,
        tables,
        cells=tables.reshape(-1),
        is_live=np.empty(buckets + 2, bool),
        starts=np.empty(BLOCK_ROWS, np.int32),
        block=np.empty(BLOCK_ROWS * width + SPARE_WORDS, np.int64),
        no_rows=np.zeros(width, np.int64),
        no_previous=np.array([np.inf]),
    )


def _keyed(rows: Rows, task: Task) -> KeyedTable:
    size, columns = len(rows.labels), task.shard.schema.columns
    packing, numbers = packing_for(size, 1), np.arange(size)
    keys = np.empty((len(columns), size), np.int32)

    def distinct_values(place: int) -> NDArray[np.float64]:
        if columns[place].is_categorical:
            keys[place] = rows.columns[place]
            return np.empty(0)
        entries, distinct = LocalSorter(packing).sort(rows.columns[place], numbers)
        keys[place, entries & (1 << packing.row_bits) - 1] = entries >> packing.key_shift
        return distinct

    values = list(task.workers.map(distinct_values, range(len(columns))))
    is_categorical = np.array([column.is_categorical for column in columns])
    starts = starts_of(list(map(len, values)))
    return KeyedTable(keys, is_categorical, np.concatenate(values), starts, packing)


def _refuse_a_table_too_large(task: Task) -> None:
    shard = task.shard
    a_row = shard.row_bytes + _BYTES_A_CELL * len(shard.schema.columns)
    needed = shard.total_rows * (a_row + _BYTES_A_ROW_AND_THREAD * task.workers.count)
    with task.comm.sharing_input_errors():
        if shard.store.on_disk or needed > shard.store.budget:
            raise InputError(
                f"each rank of a forest holds the whole table, which takes {format_size(needed)}, "
                f"and it has {format_size(shard.store.budget)}. Use threads in place of ranks, "
                "raise --memory, or train on a sample"
            )
