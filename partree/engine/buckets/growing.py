"""Grow a tree by counts while its nodes are large, and leave the small ones to sorted lists."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import SLOTS, Rows
from partree.engine.buckets.choosing import (
    handoff_for,
    has_all_rows,
    is_worth_a_level,
    is_worth_coding,
)
from partree.engine.buckets.levels import CountedLevels, LevelWork
from partree.engine.buckets.table import CodedTable, Piece
from partree.engine.loop import grow
from partree.engine.routing import router
from partree.engine.subtrees.builder import Progress, grow_by_lists
from partree.engine.subtrees.finishing import Finisher
from partree.engine.subtrees.handoff import Handoff
from partree.engine.task import Level, Task
from partree.kernels.arrays import Ints, Places
from partree.storage.store import Store
from partree.tree.grafting import Subtrees, subtrees_below
from partree.tree.tree import Tree, rows_of


def grow_by_counts(task: Task) -> tuple[Tree, dict[str, Any]]:
    """Collective. The tree, and the choices that were made on the way."""
    tree, finisher, handoff = task.start, _finisher(task), handoff_for(task)
    if not is_worth_coding(task.shard, tree.rows[task.limits.unfinished(tree)].sum()):
        handoff = handoff._replace(node_rows=(handoff.round_rows,))
    tree = finisher.finish(tree, handoff.leaves_of(tree), handoff.round_rows)
    leaves = np.setdiff1d(task.limits.unfinished(tree), handoff.leaves_of(tree))
    if not len(leaves):
        return tree, _choices(None, [], handoff, finisher)
    with task.comm.meter.phase("setup"):
        table = _coded_table(task)
    return _grow_levels(task, table, tree, leaves, _slots_of_rows(task, tree, leaves), finisher)


def grow_in_memory(
    task: Task, rows: Rows, top: Tree, leaves: Places, progress: Progress
) -> Subtrees:
    """Grow subtrees from rows that are all on this rank, by the same engine with no messages."""
    store = Store(task.shard.store.budget)
    first_rows = np.array([0, len(rows.labels)])
    shard = replace(task.shard, store=store, blocks=[], first_rows=first_rows, rank=0)
    own = replace(task, shard=shard, comm=Communicator(), partial_tree=task.start, subset=None)
    is_large = ~handoff_for(own).takes(top.counts[leaves], top.depths[leaves])
    if not is_worth_coding(shard, top.rows[leaves[is_large]].sum()):
        return grow_by_lists(own, rows, top, leaves, progress)

    def slots_among(chosen: NDArray[np.bool_]) -> Ints:
        # The last is for the slot -1, of a row whose leaf is closed.
        slots = np.append(np.where(chosen, np.cumsum(chosen) - 1, -1), -1).astype(np.int32)
        return slots.take(rows.slots) if len(rows.slots) else slots[:1].repeat(len(rows.labels))

    small = rows._replace(slots=slots_among(~is_large))
    parts = [grow_by_lists(own, small, top, leaves[~is_large], lambda *_: None)]
    del small
    large, rows_left = leaves[is_large], len(rows.labels)

    def on_level(level: Level) -> None:
        nonlocal rows_left
        rows_left = level.rows

    def on_growth(tree: Callable[[], Tree]) -> None:
        progress(rows_left, lambda: Subtrees.join([*parts, subtrees_below(tree(), top, large)]))

    blocks = [store.keep(*rows._replace(slots=slots_among(is_large)).arrays)]
    own = replace(own, shard=replace(shard, blocks=blocks), on_growth=on_growth, on_level=on_level)
    table = CodedTable(own.shard, own.comm, own.workers)
    tree, _ = _grow_levels(own, table, top, large, lambda p: p.column(SLOTS), _finisher(own))
    return Subtrees.join([*parts, subtrees_below(tree, top, large)])


def _grow_levels(
    task: Task,
    table: CodedTable,
    top: Tree,
    leaves: Places,
    slots_of: Callable[[Piece], Ints] | None,
    finisher: Finisher,
) -> tuple[Tree, dict[str, Any]]:
    with task.comm.meter.phase("setup"):
        levels = CountedLevels(table, task, top.rows[leaves], slots_of)
    if task.subset is None:
        table.records.clear()  # no other tree will need them, and the levels have their own
    handoff = handoff_for(task, levels.planner.least_slots)

    def leaves_for_later(counts: Ints, depths: Ints) -> NDArray[np.bool_]:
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
    """For the run report."""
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
    """Rows that must first be moved, to a rank or into memory, may be many enough to count."""
    return Finisher(task, grow_by_lists if has_all_rows(task.shard) else grow_in_memory)


def _coded_table(task: Task) -> CodedTable:
    """Collective. The trees of all subsets of a table share its codes."""
    if task.subset is None:
        return CodedTable(task.shard, task.comm, task.workers)
    prepared = task.subset.prepared
    if CodedTable not in prepared:
        prepared[CodedTable] = CodedTable(task.subset.whole, task.comm, task.workers)
    table: CodedTable = prepared[CodedTable]
    return table


def _slots_of_rows(task: Task, tree: Tree, leaves: Places) -> Callable[[Piece], Ints] | None:
    """For the coded table's pieces. None if every row is in the one open node."""
    subset = task.subset
    if len(tree) > 1:
        assert subset is None, "only whole tables are resumed"
        slots_of = router(tree, leaves, task.shard.schema)
        return lambda piece: slots_of(Rows.of(piece.block.read_all(piece.start, piece.stop)))
    if subset is None:
        return None
    return lambda piece: subset.holds(piece.row_numbers).astype(np.int32) - 1
