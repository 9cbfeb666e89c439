"""Grow subtrees by sorted lists, from rows that are all on this rank."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.data.shard import NO_SLOTS, Rows, Shard
from partree.data.targets.rounding import amounts_table
from partree.engine.lists.attribute_list import check_key_room, tags_of
from partree.engine.lists.counted_columns import MOST_COUNTED_VALUES, encode_counted, listed_columns
from partree.engine.lists.local_sort import LocalSorter
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.summing import with_amounts
from partree.engine.task import Limits, Task
from partree.kernels import depth_first as kernels
from partree.kernels.arrays import Counts, Ints, Places
from partree.kernels.counted import Counted
from partree.kernels.depth_first import (
    MEMBERS,
    NODES,
    ROWS_DONE,
    Lists,
    Nodes,
    Roots,
    Stack,
    SubtreeRoom,
)
from partree.kernels.entries import packing_for
from partree.kernels.scoring import Scoring, no_candidates
from partree.kernels.subset_room import subset_room
from partree.storage.budget import working_bytes
from partree.threads import Workers, runs_of_even_work
from partree.tree.grafting import Subtrees
from partree.tree.splits import Splits
from partree.tree.tree import Tree

# Is told the rows that are left, and is given a way to get the subtrees so far.
Progress = Callable[[int, Callable[[], Subtrees]], None]

_BATCH_ROWS = 2**15
_CELLS_A_CALL = 2**26  # Python gets a turn after so many, in which a lone thread shows progress


class Batch(NamedTuple):
    columns: list[NDArray[Any]]
    labels: NDArray[Any]  # as in `Rows`
    root_of_row: Ints | None  # None if there is one root
    counts: Counts  # by root
    depths: Ints


def rows_that_lists_fit(shard: Shard) -> int:
    return shard.store.room_for(working_bytes(len(shard.schema.columns)))


def grow_by_lists(
    task: Task, rows: Rows, top: Tree, leaves: Places, progress: Progress
) -> Subtrees:
    """`rows.slots` are places among `leaves`, or -1. With no slots, all rows are the one leaf's.

    The subtrees are grown in batches that stay in cache, and the threads take whole batches.
    """
    sizes, workers = top.rows[leaves], task.workers
    batch_rows = min(_BATCH_ROWS, rows_that_lists_fit(task.shard) // workers.count + 1)
    rounds = -(-int(sizes.sum()) // (batch_rows * workers.count))
    runs = runs_of_even_work(sizes, max(rounds, 1) * workers.count)
    batches = _rows_of_runs(rows, runs, workers) if len(rows.slots) else [rows]
    parts: list[Subtrees] = []
    rule = (task.shard.schema, task.scoring, task.limits, task.least_gain)

    def grow_batch(run: range, own: Rows) -> Subtrees:
        roots, rows_after = leaves[run.start : run.stop], int(sizes[run.stop :].sum())
        root_of_row = own.slots - run.start if len(run) > 1 else None
        if task.column_rule:
            slots = NO_SLOTS if root_of_row is None else root_of_row
            return task.column_rule.grow_subtrees(own._replace(slots=slots), top, roots)
        batch = Batch(own.columns, own.labels, root_of_row, top.counts[roots], top.depths[roots])

        def on_progress(rows_left: int, nodes: Nodes) -> None:
            if workers.count == 1:  # only the rank's own thread may report
                progress(
                    rows_after + rows_left,
                    lambda: Subtrees.join([*parts, as_subtrees(nodes, roots)]),
                )

        return as_subtrees(build_subtrees(batch, *rule, on_progress), roots)

    if not len(leaves):
        return as_subtrees(_leaves(0, top.counts, 0), leaves)
    grown = workers.map(lambda each: grow_batch(*each), zip(runs, batches, strict=True))
    for run, part in zip(runs, grown, strict=True):
        parts.append(part)
        nodes = sum(len(each.counts) for each in parts)
        refuse_oversized_tree(nodes, task.shard.schema.target, Communicator())
        if workers.count > 1:
            progress(int(sizes[run.stop :].sum()), lambda: Subtrees.join(parts))
    return Subtrees.join(parts)


def _rows_of_runs(rows: Rows, runs: list[range], workers: Workers) -> list[Rows]:
    """Each column is read once, from start to end. A gather for each run would miss the cache."""
    chosen = np.flatnonzero(rows.slots >= 0)
    numbers = np.arange(len(runs), dtype=np.min_scalar_type(len(runs)))
    own_runs = numbers.repeat(list(map(len, runs))).take(rows.slots.take(chosen))
    places = np.empty_like(chosen)
    places[np.argsort(own_runs, kind="stable")] = np.arange(len(chosen))
    ends = np.bincount(own_runs, minlength=len(runs)).cumsum()

    def by_run(array: NDArray[Any]) -> list[NDArray[Any]]:
        grouped = np.empty(len(chosen), array.dtype)
        grouped[places] = array.take(chosen)
        return np.split(grouped, ends[:-1])

    return [Rows.of(arrays) for arrays in zip(*workers.map(by_run, rows.arrays), strict=True)]


def as_subtrees(nodes: Nodes, leaves: Places) -> Subtrees:
    splits = Splits.binary(nodes.column, nodes.cut, nodes.missing_branch, nodes.members)
    return Subtrees(splits, nodes.counts, nodes.first_child, np.arange(len(leaves)), leaves)


def build_subtrees(
    batch: Batch,
    schema: Schema,
    scoring: Scoring,
    limits: Limits,
    least_gain: float = -np.inf,
    on_progress: Callable[[int, Nodes], None] = lambda *_: None,
) -> Nodes:
    """Progress is told the rows that are left, and the nodes so far."""
    (n_roots, classes), rows, kind = batch.counts.shape, len(batch.labels), batch.counts.dtype
    scoring = with_amounts(scoring, amounts_table(batch.labels))
    starts = starts_of(
        [rows] if batch.root_of_row is None else np.bincount(batch.root_of_row, minlength=n_roots)
    )
    counted = encode_counted(schema, batch.columns, batch.counts[0].nbytes // 4)
    lists = _sorted_lists(batch, schema, counted, starts)
    roots = Roots(starts, limits.levels_left(batch.depths), limits.least_rows, least_gain)
    room = room_for(rows, schema, batch.counts)
    stack = Stack(
        np.empty((kernels.STACK_DEPTH, 5), np.int32),
        np.empty((kernels.STACK_DEPTH * len(counted.values), classes), kind),
        np.array([0, 0, n_roots, 0, 0]),
    )
    nodes, codes = root_nodes(batch.counts), len(room.subsets.codes)
    budget, is_done = _CELLS_A_CALL // len(schema.columns), False
    while not is_done:
        nodes = with_room(
            nodes, int(stack.tally[NODES]) + 1024, int(stack.tally[MEMBERS]) + 2 * codes
        )
        is_done = kernels.grow_subtrees(lists, counted, roots, scoring, room, stack, nodes, budget)
        refuse_oversized_tree(int(stack.tally[NODES]), schema.target, Communicator())
        on_progress(rows - int(stack.tally[ROWS_DONE]), made_nodes(nodes, stack.tally))
    return made_nodes(nodes, stack.tally)


def room_for(rows: int, schema: Schema, like: Counts) -> SubtreeRoom:
    codes = max(MOST_COUNTED_VALUES + 1, *(column.n_codes for column in schema.columns))
    return SubtreeRoom(
        np.zeros(rows // 8 + 1, np.uint8),
        np.empty(rows + 1, np.int64),
        np.empty_like(like[:1]),
        subset_room(codes, like),
        no_candidates(like[:1]),
    )


def root_nodes(counts: Counts) -> Nodes:
    return _leaves(len(counts), counts, 0)._replace(counts=counts)


def made_nodes(nodes: Nodes, tally: NDArray[np.int64]) -> Nodes:
    sizes = [tally[NODES]] * 5 + [tally[MEMBERS]]
    arrays: list[Any] = list(nodes)
    return Nodes._make(array[:size] for array, size in zip(arrays, sizes, strict=True))


def _sorted_lists(
    batch: Batch, schema: Schema, counted: Counted, starts: NDArray[np.int64]
) -> Lists:
    rows, columns = len(batch.labels), listed_columns(schema, counted)
    has_amounts = batch.labels.dtype.names is not None  # which an entry finds by its row id
    packing = packing_for(rows, 1 if has_amounts else len(schema.target.classes))
    tags = np.arange(rows) if has_amounts else tags_of(batch.labels, 0, packing)
    sorter = LocalSorter(packing)
    entries = np.empty((len(columns) + (len(counted.columns) > 0), rows), np.int64)

    def store(place: int, whole: NDArray[np.int64]) -> None:
        if batch.root_of_row is None:
            entries[place] = whole
        else:
            kernels.group_by_root(whole, packing, batch.root_of_row, starts.copy(), entries[place])

    # Room for the worst case. What few values leave untouched costs no memory.
    values, ends = np.empty(len(columns) * rows), [0]
    for place, index in enumerate(columns):
        if schema.columns[index].is_categorical:
            whole, distinct = sorter.sort_codes(batch.columns[index], tags), values[:0]
        else:
            whole, distinct = sorter.sort(batch.columns[index], tags)
            check_key_room(schema.columns[index], len(distinct), packing)
        store(place, whole)
        ends.append(ends[-1] + len(distinct))
        values[ends[-2] : ends[-1]] = distinct
    if len(counted.columns):
        store(-1, tags)
    is_categorical = np.array([schema.columns[index].is_categorical for index in columns], bool)
    return Lists(
        entries, np.array(columns, np.int32), is_categorical, values, np.array(ends), packing
    )


def _leaves(count: int, like: Counts, members: int) -> Nodes:
    blank = Splits.leaves(count)
    counts, room = np.empty((count, like.shape[1]), like.dtype), np.empty((members, 3), np.int32)
    return Nodes(blank.column, blank.cut, blank.missing_branch, blank.n_codes, counts, room)


def with_room(nodes: Nodes, least_nodes: int, least_members: int) -> Nodes:
    if len(nodes.column) >= least_nodes and len(nodes.members) >= least_members:
        return nodes
    larger = _leaves(2 * least_nodes, nodes.counts, 2 * least_members)
    pairs: Any = zip(nodes, larger, strict=True)
    for old, new in pairs:
        new[: len(old)] = old
    return larger
