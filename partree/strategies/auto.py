"""partree's own strategy: the counting engine, which engine/buckets/__init__.py explains.

A rank holds its own rows, and a small record for each with its cells' codes. Nothing is presorted.
To find splits it sends each node's count table to one rank, and the cells of a few small buckets.
To apply them it sends nothing.

A small node leaves the shared levels. At the end its rows go to one rank, which grows its subtree
with no messages. On disk, so does any node whose rows fit in memory.
"""

import numpy as np

from partree.comm.communicator import Sizes
from partree.engine.algorithm import BINARY, EITHER_LAYOUT, Algorithm
from partree.engine.buckets.choosing import bytes_in_memory
from partree.engine.buckets.growing import grow_by_counts
from partree.engine.task import Grown, Task
from partree.options import Options
from partree.storage.budget import MemoryNeeds


def grow_auto(task: Task) -> Grown:
    """Collective. Grow the task's tree with the counting engine."""
    tree, choices = grow_by_counts(task)
    return Grown(tree, task.shard.schema, choices)


def _bytes_in_memory(first_rows: Sizes, columns: int, options: Options) -> int:
    needed = bytes_in_memory(first_rows, columns)
    if options.trees:  # each tree gets a copy of its sample: under 3/4 of the rows, with amounts
        needed += int(np.diff(first_rows).max()) * (8 * columns + 16) * 3 // 4
    return needed


ALGORITHM = Algorithm(
    grow_auto,
    BINARY,
    layouts=EITHER_LAYOUT,
    memory=MemoryNeeds(_bytes_in_memory),
    number_criteria=("squared-error", "poisson"),
)
