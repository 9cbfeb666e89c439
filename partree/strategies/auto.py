"""partree's own strategy: the counting engine, which engine/buckets/__init__.py explains.

A rank holds its own rows, and a small record for each with its cells' codes. Nothing is presorted.
To find splits it sends each node's count table to one rank, and the cells of a few small buckets.
To apply them it sends nothing.

A small node leaves the shared levels. At the end its rows go to one rank, which grows its subtree
with no messages. On disk, so does any node whose rows fit in memory.
"""

import numpy as np

from partree.comm.communicator import Sizes
from partree.data.shard import Shard
from partree.engine.algorithm import BINARY, COUNTING_KERNELS, EITHER_LAYOUT, Algorithm
from partree.engine.buckets.choosing import bytes_in_memory, has_all_rows, is_worth_coding
from partree.engine.buckets.coding import tabled_categories
from partree.engine.buckets.growing import grow_by_counts
from partree.engine.task import Grown, Task
from partree.options import Options
from partree.storage.budget import MemoryNeeds


def grow_auto(task: Task) -> Grown:
    """Collective."""
    tree, choices = grow_by_counts(task)
    return Grown(tree, task.shard.schema, choices)


def _bytes_in_memory(first_rows: Sizes, columns: int, options: Options) -> int:
    needed = bytes_in_memory(first_rows, columns)
    if options.trees:  # each tree gets a copy of its sample: under 3/4 of the rows, with amounts
        needed += int(np.diff(first_rows).max()) * (8 * columns + 16) * 3 // 4
    return needed


def _unused_kernels(shard: Shard) -> list[str]:
    """So that a first run compiles no more than it needs."""
    is_alone, is_counted = has_all_rows(shard), is_worth_coding(shard, shard.total_rows)
    tabled, schema = len(tabled_categories(shard)), shard.schema
    is_needed = {
        "dealing": not is_alone,
        "routing": not is_alone,
        "buckets.categories": is_counted and tabled > 0,
        "count_tables": is_counted and tabled < sum(c.is_categorical for c in schema.columns),
    }
    return [
        module
        for module in COUNTING_KERNELS
        if not is_needed.get(module, is_counted or not module.startswith("buckets."))
    ]


ALGORITHM = Algorithm(
    grow_auto,
    BINARY,
    COUNTING_KERNELS,
    _unused_kernels,
    layouts=EITHER_LAYOUT,
    memory=MemoryNeeds(_bytes_in_memory),
    # PUBLIC needs each column's distinct values in each node, which only sorted lists can count.
    counts_values_as="sprint",
    number_criteria=("squared-error", "poisson"),
)
