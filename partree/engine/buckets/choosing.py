"""Choose between count tables and sorted lists, node by node. The thresholds were measured.

Counting costs little for each cell, but a table for each node. Lists cost nothing for a node, but a
sort before the first level, and more for each cell. So a node goes to lists when it is small, and
the sooner the more levels it has left to pay for that sort.

`__init__.py` defines the counting engine's words.
"""

import numpy as np

from partree.comm.communicator import Sizes
from partree.data.shard import Shard
from partree.engine.buckets.plans import classes_to_bound
from partree.engine.buckets.table import record_fields
from partree.engine.subtrees.builder import rows_that_lists_fit
from partree.engine.subtrees.handoff import Handoff, rows_for_even_shares
from partree.engine.task import Task
from partree.options import MAX_ROWS

_LEVELS_LEFT = np.arange(1, 19)  # the last stands for any more
_DEPTH_FACTORS = _LEVELS_LEFT << (_LEVELS_LEFT - 4).clip(0) // 2  # 1, 2, 3, 4, 5, 12, ... 2304
# Lists are quicker up to this many rows, times a factor for the classes and a depth factor.
_LISTED_ROWS = 16
# Sending this many rows, for each cell of a slot, each level left and each other rank, takes about
# half the bytes that sending the node's tables would.
_SENT_ROWS = 64
# A node is counted only if its data has this many times as many cells as its table.
_ROWS_PER_TABLE_CELL = 1
# With fewer levels left, passes over the disk cost less than bringing a node's rows into memory.
_LEAST_LEVELS_IN_MEMORY = 3
# A level of fewer cells spends more time on its calls than on counting.
_LEAST_CELLS_PER_LEVEL = 2**16
# A table of fewer cells is sorted in less time than the levels' calls would take.
_LEAST_CELLS_TO_CODE = 4_000_000
_CATEGORY_WEIGHT = 1 / 8  # a categorical cell needs no sort, so it counts as this much of one


def handoff_for(task: Task, least_slots: int = 0) -> Handoff:
    """Decide how small a node must be to stop being counted, and be finished as a subtree.

    The limit depends on how many levels the node has left. A node leaves if:

    - lists would be quicker than tables;
    - on several ranks, its rows take fewer bytes to send than its tables would; or
    - on disk, its rows fit in memory, and it has enough levels left to pay for reading them in.

    It must also be small enough to fit in memory, and to let ranks or threads share work evenly.
    `least_slots` is the size of the smallest count table that a node can have, once that is known.
    """
    shard, peers, cells = task.shard, task.comm.size - 1, task.shard.count_cells
    table_rows = _ROWS_PER_TABLE_CELL * least_slots * cells // len(shard.schema.columns)

    classes = classes_to_bound(shard)
    class_factor = round(classes * (classes / 2) ** 0.5)
    listed_rows = np.maximum(_LISTED_ROWS * class_factor * _DEPTH_FACTORS, table_rows)
    # Ranks may differ in their threads, and must agree here, so only a lone rank counts them.
    even_rows = rows_for_even_shares(shard, task.comm.size if peers else task.workers.count)
    listed_rows = listed_rows.clip(max=min(rows_that_lists_fit(shard), even_rows))
    if not (peers or shard.store.on_disk):
        return Handoff(task.limits, tuple(listed_rows.tolist()))

    round_rows = rows_that_fit(shard)
    moved_rows = peers * np.maximum(_SENT_ROWS * cells * _LEVELS_LEFT.clip(max=8), table_rows)
    if shard.store.on_disk:
        moved_rows[_LEVELS_LEFT >= _LEAST_LEVELS_IN_MEMORY] = round_rows
    moved_rows = moved_rows.clip(max=min(round_rows, rows_for_even_shares(shard, task.comm.size)))
    return Handoff(task.limits, tuple(np.maximum(listed_rows, moved_rows).tolist()), round_rows)


def rows_that_fit(shard: Shard) -> int:
    """Return how many rows of subtrees a rank can hold and grow at once.

    They may take one step's quarter of the budget, or the whole budget if the shard is on disk.
    """
    row_bytes = 2 * shard.row_bytes + counting_bytes(len(shard.schema.columns))
    return min(shard.store.room_for(row_bytes / (4 if shard.store.on_disk else 1)), MAX_ROWS)


def has_all_rows(shard: Shard) -> bool:
    """Tell whether this rank has the whole table in memory, so that no row need be sent or read."""
    return len(shard.first_rows) == 2 and not shard.store.on_disk


def is_worth_coding(shard: Shard, rows: int) -> bool:
    """Tell whether to code the table at all, if the nodes to count have `rows` rows in total."""
    if not has_all_rows(shard):
        return is_worth_a_level(shard, rows)
    columns = sum(_CATEGORY_WEIGHT if each.is_categorical else 1 for each in shard.schema.columns)
    return rows * columns >= _LEAST_CELLS_TO_CODE or rows > rows_that_lists_fit(shard)


def is_worth_a_level(shard: Shard, rows: int) -> bool:
    """Tell whether to count one more level, whose nodes have `rows` rows in total."""
    cells = rows * len(shard.schema.columns)
    return cells >= _LEAST_CELLS_PER_LEVEL or rows > rows_that_lists_fit(shard)


def counting_bytes(columns: int) -> int:
    """Estimate the bytes that counting takes for one row.

    That covers its record and a copy, its node's number, and its share of tables and pulled cells.
    """
    return 4 * record_fields(columns, 0) + 24 + 2 * columns


def bytes_in_memory(first_rows: Sizes, columns: int) -> int:
    """Estimate the budget that counting needs beside the rows, on the rank that has the most.

    A quarter of that budget is left for subtrees.
    """
    return int(np.diff(first_rows).max()) * counting_bytes(columns) * 4 // 3
