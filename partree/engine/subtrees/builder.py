"""Grow subtrees by sorted lists, from rows that are all on this rank.

This file sorts the lists and allocates the memory, and kernels/depth_first.py grows the nodes. A
column of few values is counted, and needs no list: see lists/counted_columns.py.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.data.shard import ALL_IN_ONE_NODE, Rows, Shard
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

# Is called with the number of rows that are left, and a function that builds the subtrees so far.
SubtreeProgress = Callable[[int, Callable[[], Subtrees]], None]

_BATCH_ROWS = 2**15  # so that a batch's lists stay in cache
_CELLS_PER_CALL = 2**26  # the kernel returns after searching so many, so that progress can be shown


class Batch(NamedTuple):
    """The rows of a few subtrees that are sorted and grown together."""

    columns: list[NDArray[Any]]
    labels: NDArray[Any]  # as in `Rows`
    root_of_row: Ints | None  # None if there is one root
    counts: Counts  # by root
    depths: Ints  # by root


def rows_that_lists_fit(shard: Shard) -> int:
    """Return how many rows' attribute lists fit in one step's share of the budget."""
    return shard.store.room_for(working_bytes(len(shard.schema.columns)))


def grow_by_lists(
    task: Task, rows: Rows, top: Tree, leaves: Places, progress: SubtreeProgress
) -> Subtrees:
    """Grow these leaves of `top` to the end, in batches. The threads take whole batches.

    `rows.open_nodes` are indexes into `leaves`, or -1 for a row to skip. If it is ALL_IN_ONE_NODE,
    there is one leaf.
    """
    if not len(leaves):
        return as_subtrees(_blank_nodes(0, top.counts, 0), leaves)
    sizes, workers = top.rows[leaves], task.workers
    batch_rows = min(_BATCH_ROWS, rows_that_lists_fit(task.shard) // workers.count + 1)
    rounds = -(-int(sizes.sum()) // (batch_rows * workers.count))
    runs = runs_of_even_work(sizes, max(rounds, 1) * workers.count)
    batches = _rows_of_runs(rows, runs, workers) if len(rows.open_nodes) else [rows]
    parts: list[Subtrees] = []
    settings = (task.shard.schema, task.scoring, task.limits, task.least_gain)

    def grow_batch(run: range, own: Rows) -> Subtrees:
        roots, rows_after = leaves[run.start : run.stop], int(sizes[run.stop :].sum())
        root_of_row = own.open_nodes - run.start if len(run) > 1 else None
        if task.column_rule:
            numbers = ALL_IN_ONE_NODE if root_of_row is None else root_of_row
            return task.column_rule.grow_subtrees(own._replace(open_nodes=numbers), top, roots)
        batch = Batch(own.columns, own.labels, root_of_row, top.counts[roots], top.depths[roots])

        def on_progress(rows_left: int, nodes: Nodes) -> None:
            if workers.count == 1:  # only the rank's own thread may report
                progress(
                    rows_after + rows_left,
                    lambda: Subtrees.join([*parts, as_subtrees(nodes, roots)]),
                )

        return as_subtrees(build_subtrees(batch, *settings, on_progress), roots)

    grown = workers.map(lambda each: grow_batch(*each), zip(runs, batches, strict=True))
    for run, part in zip(runs, grown, strict=True):
        parts.append(part)
        nodes = sum(len(each.counts) for each in parts)
        refuse_oversized_tree(nodes, task.shard.schema.target, Communicator())
        if workers.count > 1:
            progress(int(sizes[run.stop :].sum()), lambda: Subtrees.join(parts))
    return Subtrees.join(parts)


def _rows_of_runs(rows: Rows, runs: list[range], workers: Workers) -> list[Rows]:
    """Group the rows by which of these runs their open node is in, and drop those that have -1.

    Each column is read once, from start to end. A gather for each run would miss the cache.
    """
    chosen = np.flatnonzero(rows.open_nodes >= 0)
    numbers = np.arange(len(runs), dtype=np.min_scalar_type(len(runs)))
    own_runs = numbers.repeat(list(map(len, runs))).take(rows.open_nodes.take(chosen))
    places = np.empty_like(chosen)
    places[np.argsort(own_runs, kind="stable")] = np.arange(len(chosen))
    ends = np.bincount(own_runs, minlength=len(runs)).cumsum()

    def by_run(array: NDArray[Any]) -> list[NDArray[Any]]:
        grouped = np.empty(len(chosen), array.dtype)
        grouped[places] = array.take(chosen)
        return np.split(grouped, ends[:-1])

    return [Rows.of(arrays) for arrays in zip(*workers.map(by_run, rows.arrays), strict=True)]


def as_subtrees(nodes: Nodes, leaves: Places) -> Subtrees:
    """Turn the kernel's nodes into `Subtrees`. Its first nodes are the roots, for `leaves`."""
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
    """Sort one batch's lists, and grow its subtrees on the calling thread.

    A split that gains less than `least_gain` is not made. `on_progress` is called now and then,
    with the number of rows that are left and the nodes so far.
    """
    n_roots, classes = batch.counts.shape
    rows = len(batch.labels)
    scoring = with_amounts(scoring, amounts_table(batch.labels))
    starts = starts_of(
        [rows] if batch.root_of_row is None else np.bincount(batch.root_of_row, minlength=n_roots)
    )
    counted = encode_counted(schema, batch.columns, count_cells=batch.counts[0].nbytes // 4)
    lists = _sorted_lists(batch, schema, counted, starts)
    roots = Roots(starts, limits.levels_left(batch.depths), limits.least_rows, least_gain)
    room = working_room(rows, schema, batch.counts)
    tally = np.zeros(kernels.TALLIES, np.int64)
    tally[NODES] = n_roots
    stack = Stack(
        np.empty((kernels.STACK_DEPTH, 5), np.int32),
        np.empty((kernels.STACK_DEPTH * len(counted.values), classes), batch.counts.dtype),
        tally,
    )
    nodes, budget = root_nodes(batch.counts), _CELLS_PER_CALL // len(schema.columns)
    is_done = False
    while not is_done:  # the kernel also returns when `nodes` is nearly full
        nodes = with_room(nodes, tally, room)
        is_done = kernels.grow_subtrees(lists, counted, roots, scoring, room, stack, nodes, budget)
        refuse_oversized_tree(int(tally[NODES]), schema.target, Communicator())
        on_progress(rows - int(tally[ROWS_DONE]), made_nodes(nodes, tally))
    return made_nodes(nodes, tally)


def working_room(rows: int, schema: Schema, like: Counts) -> SubtreeRoom:
    """Allocate the kernel's working memory for `rows` rows. `like` gives the counts' shape."""
    codes = max(MOST_COUNTED_VALUES + 1, *(column.n_codes for column in schema.columns))
    return SubtreeRoom(
        np.zeros(rows // 8 + 1, np.uint8),
        np.empty(rows + 1, np.int64),
        np.empty_like(like[:1]),
        subset_room(codes, like),
        no_candidates(like[:1]),
    )


def root_nodes(counts: Counts) -> Nodes:
    """Start the kernel's result with a leaf for each root."""
    return _blank_nodes(len(counts), counts, 0)._replace(counts=counts)


def made_nodes(nodes: Nodes, tally: NDArray[np.int64]) -> Nodes:
    """Cut the arrays down to the nodes, and the subsets' members, that the kernel has made."""
    sizes = [tally[NODES]] * 5 + [tally[MEMBERS]]
    arrays: list[Any] = list(nodes)
    return Nodes._make(array[:size] for array, size in zip(arrays, sizes, strict=True))


def _sorted_lists(
    batch: Batch, schema: Schema, counted: Counted, starts: NDArray[np.int64]
) -> Lists:
    """Sort a list for each column that is not counted, with its entries grouped by root.

    Root i's entries start at `starts[i]`. If any column is counted, one more list holds just the
    rows.
    """
    rows, columns = len(batch.labels), listed_columns(schema, counted)
    # Rows with amounts have no label in their entries. The kernel finds the amounts by row id.
    has_amounts = batch.labels.dtype.names is not None
    packing = packing_for(rows, 1 if has_amounts else len(schema.target.classes))
    tags = np.arange(rows) if has_amounts else tags_of(batch.labels, 0, packing)
    sorter = LocalSorter(packing)
    entries = np.empty((len(columns) + (len(counted.columns) > 0), rows), np.int64)

    def store(place: int, whole: NDArray[np.int64]) -> None:
        if batch.root_of_row is None:
            entries[place] = whole
        else:
            kernels.group_by_root(whole, packing, batch.root_of_row, starts.copy(), entries[place])

    # There is room for every value to be distinct. The part that is never written costs no memory.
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


def _blank_nodes(count: int, like: Counts, members: int) -> Nodes:
    """Allocate `count` leaves with unset counts, and room for `members` members of subsets."""
    blank = Splits.leaves(count)
    counts, room = np.empty((count, like.shape[1]), like.dtype), np.empty((members, 3), np.int32)
    return Nodes(blank.column, blank.cut, blank.missing_branch, blank.n_codes, counts, room)


def with_room(nodes: Nodes, tally: NDArray[np.int64], room: SubtreeRoom) -> Nodes:
    """Return `nodes`, or a larger copy if the kernel would soon run out of room in it."""
    least_nodes = int(tally[NODES]) + 1024
    least_members = int(tally[MEMBERS]) + 2 * len(room.subsets.codes)
    if len(nodes.column) >= least_nodes and len(nodes.members) >= least_members:
        return nodes
    larger = _blank_nodes(2 * least_nodes, nodes.counts, 2 * least_members)
    pairs: Any = zip(nodes, larger, strict=True)
    for old, new in pairs:
        new[: len(old)] = old
    return larger
