"""Choose between counts and sorted lists, node by node. The thresholds were found by measuring.

Counting costs little for each cell, but a table for each node. Lists cost nothing for a node, but
a sort before the first level, and more for each cell. So a node goes to lists when it is small,
and the sooner the more levels it has left to pay for that sort.
"""

import numpy as np

from partree.comm.communicator import Sizes
from partree.data.shard import Shard
from partree.engine.buckets.plans import classes_to_bound
from partree.engine.buckets.table import record_fields
from partree.engine.subtrees.builder import rows_that_lists_fit
from partree.engine.subtrees.handoff import Handoff, rows_of_a_worker
from partree.engine.task import Task
from partree.options import MAX_ROWS

_LEVELS_LEFT = np.arange(1, 19)  # the last stands for any more
_DEPTH_FACTORS = _LEVELS_LEFT << (_LEVELS_LEFT - 4).clip(0) // 2  # 1, 2, 3, 4, 5, 12, ... 2304
_LISTED_ROWS = 16  # times factors for the classes and for the levels left
_SENT_ROWS = (
    64  # for each cell of a slot, level left and other rank: about half the bytes of the tables
)
_ROWS_PER_TABLE_CELL = 1  # a node's cells must outnumber its table's counts
_LEAST_LEVELS_IN_MEMORY = 3  # fewer passes over the disk cost less than bringing the rows in
_LEAST_CELLS_A_LEVEL = 2**16  # fewer take less time than the level's own calls
_LEAST_CELLS_TO_CODE = 4_000_000  # fewer are sorted in less time than the levels' calls take
_CATEGORY_WEIGHT = 1 / 8  # of a categorical cell among those, since it needs no sort


def handoff_for(task: Task, least_slots: int = 0) -> Handoff:
    """`least_slots` is the size of the smallest node's table, once that is known."""
    shard, peers = task.shard, task.comm.size - 1
    classes, cells = classes_to_bound(shard), shard.count_cells
    table_rows = _ROWS_PER_TABLE_CELL * least_slots * cells // len(shard.schema.columns)
    class_factor = round(classes * (classes / 2) ** 0.5)
    node_rows = np.maximum(_LISTED_ROWS * class_factor * _DEPTH_FACTORS, table_rows)
    # Ranks may differ in their threads, and must agree here, so only a lone rank counts them.
    shared_rows = rows_of_a_worker(shard, task.comm.size if peers else task.workers.count)
    node_rows = node_rows.clip(max=min(rows_that_lists_fit(shard), shared_rows))
    if not (peers or shard.store.on_disk):
        return Handoff(task.limits, tuple(node_rows.tolist()))
    round_rows = rows_that_fit(shard)
    moved_rows = peers * np.maximum(_SENT_ROWS * cells * _LEVELS_LEFT.clip(max=8), table_rows)
    if shard.store.on_disk:
        moved_rows[_LEVELS_LEFT >= _LEAST_LEVELS_IN_MEMORY] = round_rows
    moved_rows = moved_rows.clip(max=min(round_rows, rows_of_a_worker(shard, task.comm.size)))
    return Handoff(task.limits, tuple(np.maximum(node_rows, moved_rows).tolist()), round_rows)


def rows_that_fit(shard: Shard) -> int:
    """In one round of a rank's subtrees. On disk that may take the whole budget."""
    row_bytes = 2 * shard.row_bytes + counting_bytes(len(shard.schema.columns))
    return min(shard.store.room_for(row_bytes / (4 if shard.store.on_disk else 1)), MAX_ROWS)


def has_all_rows(shard: Shard) -> bool:
    """Whether lists could be made with no row sent, or read from disk."""
    return len(shard.first_rows) == 2 and not shard.store.on_disk


def is_worth_coding(shard: Shard, rows: int) -> bool:
    """For open nodes that have so many rows in all, before any level has been counted."""
    if not has_all_rows(shard):
        return is_worth_a_level(shard, rows)
    columns = sum(_CATEGORY_WEIGHT if each.is_categorical else 1 for each in shard.schema.columns)
    return rows * columns >= _LEAST_CELLS_TO_CODE or rows > rows_that_lists_fit(shard)


def is_worth_a_level(shard: Shard, rows: int) -> bool:
    """For a frontier whose nodes have so many rows in all."""
    cells = rows * len(shard.schema.columns)
    return cells >= _LEAST_CELLS_A_LEVEL or rows > rows_that_lists_fit(shard)


def counting_bytes(columns: int) -> int:
    """For each row: its record and a copy, its node, and a share of tables and pulled cells."""
    return 4 * record_fields(columns, 0) + 24 + 2 * columns


def bytes_in_memory(first_rows: Sizes, columns: int) -> int:
    """Beside the rows, on the fullest rank. A quarter of the budget is left for subtrees."""
    return int(np.diff(first_rows).max()) * counting_bytes(columns) * 4 // 3
