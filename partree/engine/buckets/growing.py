"""Grow a tree by count tables while its nodes are large, and leave the small ones to sorted lists.

`__init__.py` defines the counting engine's words.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import OPEN_NODES, Rows
from partree.engine.buckets.choosing import (
    handoff_for,
    has_all_rows,
    is_worth_a_level,
    is_worth_coding,
)
from partree.engine.buckets.levels import CountedLevels, LevelWork
from partree.engine.buckets.nodes import OpenNodesOfPiece
from partree.engine.buckets.table import CodedTable
from partree.engine.loop import grow, numbers_among
from partree.engine.routing import router
from partree.engine.subtrees.builder import SubtreeProgress, grow_by_lists
from partree.engine.subtrees.finishing import Finisher
from partree.engine.subtrees.handoff import Handoff
from partree.engine.task import Level, Task
from partree.kernels.arrays import Ints, Places
from partree.storage.store import Store
from partree.tree.grafting import Subtrees, subtrees_below
from partree.tree.tree import Tree, rows_of


def grow_by_counts(task: Task) -> tuple[Tree, dict[str, Any]]:
    """Collective. Grow the task's tree. Returns it, and the choices for the run report."""
    tree, finisher, handoff = task.start, _finisher(task), handoff_for(task)
    if not is_worth_coding(task.shard, tree.rows[task.limits.unfinished(tree)].sum()):
        handoff = handoff._replace(node_rows=(handoff.round_rows,))  # take every node that fits
    # Leaves that are small from the start, such as a small table's root, are never counted.
    tree = finisher.finish(tree, handoff.leaves_of(tree), handoff.round_rows)
    leaves = np.setdiff1d(task.limits.unfinished(tree), handoff.leaves_of(tree))
    if not len(leaves):
        return tree, _choices(None, [], handoff, finisher)
    with task.comm.meter.phase("setup"):
        table = _coded_table(task)
    open_nodes_of = _open_nodes_of_pieces(task, tree, leaves)
    return _grow_levels(task, table, tree, leaves, open_nodes_of, finisher)


def grow_in_memory(
    task: Task, rows: Rows, top: Tree, leaves: Places, progress: SubtreeProgress
) -> Subtrees:
    """Grow these leaves of `top` from rows that are all in this rank's memory, with no messages.

    It is a `SubtreeGrower`. Small leaves go straight to lists, and large ones are counted first.
    """
    store = Store(task.shard.store.budget)
    first_rows = np.array([0, len(rows.labels)])
    shard = replace(task.shard, store=store, blocks=[], first_rows=first_rows, rank=0)
    own = replace(task, shard=shard, comm=Communicator(), partial_tree=task.start, subset=None)
    is_large = ~handoff_for(own).takes(top.counts[leaves], top.depths[leaves])
    if not is_worth_coding(shard, top.rows[leaves[is_large]].sum()):
        return grow_by_lists(own, rows, top, leaves, progress)

    small = grow_by_lists(
        own, _with_open_only(rows, ~is_large), top, leaves[~is_large], lambda *_: None
    )
    large, rows_left = leaves[is_large], len(rows.labels)

    def all_subtrees(tree: Tree) -> Subtrees:
        return Subtrees.join([small, subtrees_below(tree, top, large)])

    def on_level(level: Level) -> None:
        nonlocal rows_left
        rows_left = level.rows

    def on_growth(tree_so_far: Callable[[], Tree]) -> None:
        progress(rows_left, lambda: all_subtrees(tree_so_far()))

    blocks = [store.keep(*_with_open_only(rows, is_large).arrays)]
    own = replace(own, shard=replace(shard, blocks=blocks), on_growth=on_growth, on_level=on_level)
    table = CodedTable(own.shard, own.comm, own.workers)
    tree, _ = _grow_levels(
        own, table, top, large, lambda piece: piece.column(OPEN_NODES), _finisher(own)
    )
    return all_subtrees(tree)


def _with_open_only(rows: Rows, stays_open: NDArray[np.bool_]) -> Rows:
    """Renumber the rows' open nodes among those that stay open. All other rows get -1."""
    numbers = numbers_among(np.append(stays_open, False))  # the last serves rows that have -1
    if not len(rows.open_nodes):  # all rows are in node 0
        return rows._replace(open_nodes=numbers[:1].repeat(len(rows.labels)))
    return rows._replace(open_nodes=numbers.take(rows.open_nodes))


def _grow_levels(
    task: Task,
    table: CodedTable,
    top: Tree,
    leaves: Places,
    open_nodes_of: OpenNodesOfPiece | None,
    finisher: Finisher,
) -> tuple[Tree, dict[str, Any]]:
    """Collective. Count levels below these leaves, then finish the small nodes as subtrees."""
    with task.comm.meter.phase("setup"):
        levels = CountedLevels(table, task, top.rows[leaves], open_nodes_of)
    if task.subset is None:
        table.records.clear()  # no other tree will need them, and the levels have their own
    handoff = handoff_for(task, levels.planner.least_slots)

    def leaves_for_later(counts: Ints, depths: Ints) -> NDArray[np.bool_]:
        """Pick the small children, or all that fit if the rest are not worth another level."""
        is_taken, rows = handoff.takes(counts, depths), rows_of(counts)
        is_kept = task.limits.may_split(counts, depths) & ~is_taken
        if is_worth_a_level(task.shard, rows[is_kept].sum()):
            return is_taken
        return np.asarray(is_taken | (rows <= handoff.round_rows))

    tree, leaves = grow(levels, task, top, leaves, leaves_for_later)
    work, routed = levels.work, levels.records.rows_left_for_later()
    del levels  # its records make room for the subtrees'
    tree = finisher.finish(tree, leaves, handoff.round_rows, routed)
    return tree, _choices(table, work, handoff, finisher)


def _choices(
    table: CodedTable | None, work: list[LevelWork], handoff: Handoff, finisher: Finisher
) -> dict[str, Any]:
    """Describe how the tree was grown, as the run report's `choices`."""
    names = [table.shard.schema.columns[i].name for i in table.coding.columns] if table else []
    return {
        "counted_columns": names,
        "layout": "rows",
        "shared_levels": len(work),
        "levels": msgspec.json.decode(msgspec.json.encode(work)),
        "largest_subtrees": list(handoff.node_rows),
        **finisher.choices,
    }


def _finisher(task: Task) -> Finisher:
    """Choose how the nodes that leave the levels are grown.

    A lone rank in memory hands over only nodes that lists suit. Otherwise a node may leave to save
    messages or disk reads, and still be large enough to count once its rows have arrived.
    """
    return Finisher(task, grow_by_lists if has_all_rows(task.shard) else grow_in_memory)


def _coded_table(task: Task) -> CodedTable:
    """Collective. Code the task's rows. All folds share one coding of the whole table."""
    if task.subset is None:
        return CodedTable(task.shard, task.comm, task.workers)
    prepared = task.subset.prepared
    if CodedTable not in prepared:
        prepared[CodedTable] = CodedTable(task.subset.whole, task.comm, task.workers)
    table: CodedTable = prepared[CodedTable]
    return table


def _open_nodes_of_pieces(task: Task, tree: Tree, leaves: Places) -> OpenNodesOfPiece | None:
    """Make the function that finds which of `leaves` each row of the coded table is in.

    Returns None if every row is in the root.
    """
    subset = task.subset
    if len(tree) > 1:
        assert subset is None, "only whole tables are resumed"
        open_nodes_of = router(tree, leaves, task.shard.schema)
        return lambda piece: open_nodes_of(Rows.of(piece.block.read_all(piece.start, piece.stop)))
    if subset is None:
        return None
    # The fold's rows are in the root, which is node 0, and the others get -1.
    return lambda piece: subset.holds(piece.row_numbers).astype(np.int32) - 1
