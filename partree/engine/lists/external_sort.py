"""Deal out a column that does not fit in memory, as one stretch after another.

It is sample_sort.py's method, with more parts than ranks. A rank first writes its rows to one pile
for each stretch of the whole list. Then, in each *turn*, every rank receives one of its stretches.
So each row is written once before it is sorted. attribute_list.py defines stretches and tags.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.engine.lists.sample_sort import choose_splitters, sampled_rows
from partree.kernels import dealing
from partree.storage.piles import Piles, join
from partree.storage.store import Store

Tags = Callable[[int, int], NDArray[np.int64]]  # makes the tags of this rank's rows start to stop

_SAMPLES_PER_STRETCH = 64
_SORTING_BYTES = 80  # that sorting takes, for each entry


def stretch_length(store: Store) -> int:
    return store.block_length(_SORTING_BYTES)


def row_runs(shard: Shard) -> list[tuple[int, int]]:
    """Cut this rank's rows into (start, stop) runs of a stretch's length. There is at least one."""
    step, rows = stretch_length(shard.store), shard.own_rows
    return [(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]


def deal_stretches(
    shard: Shard, column: int, tags: Tags, owners: Sequence[int], comm: Communicator
) -> Iterator[tuple[NDArray[Any], NDArray[np.int64]]]:
    """Collective. Yield the values and tags of each of this rank's stretches, not yet sorted.

    The list is cut among the ranks in `owners`: a numeric column by value, and a categorical one by
    row. Every other rank gets as many empty stretches.
    """
    turns = -(-shard.total_rows // (len(owners) * stretch_length(shard.store)))
    count = turns * len(owners)
    by_value = count > 1 and not shard.schema.columns[column].is_categorical
    splitters = _splitters(shard, column, count, comm) if by_value else None
    piles = Piles(shard.store, count)
    for start, stop in row_runs(shard):
        values, first_row = shard.read(column, start, stop), shard.first_row + start
        stretches = np.empty(len(values), np.int32)
        if splitters:
            dealing.find_sections(
                values, first_row, splitters, stretches, np.zeros(count, np.int64)
            )
        else:
            stretches[:] = np.arange(first_row, first_row + len(values)) * count // shard.total_rows
        piles.add(stretches, values, tags(start, stop))

    sizes = np.zeros(comm.size, np.int64)
    for turn in range(turns):
        parts = [piles.take(place * turns + turn) for place in range(len(owners))]
        sizes[list(owners)] = [len(values) for values, _ in parts]
        values, incoming = comm.alltoall(join([values for values, _ in parts]), sizes)
        yield values, comm.alltoall(join([own for _, own in parts]), sizes, incoming)[0]


def _splitters(shard: Shard, column: int, count: int, comm: Communicator) -> dealing.Splitters:
    """Collective. From a sample, choose the splitters that cut a column into `count` stretches."""
    sampled = sampled_rows(shard, min(shard.total_rows, _SAMPLES_PER_STRETCH * count))
    values = []
    for start, stop in row_runs(shard):
        inside = sampled[slice(*sampled.searchsorted([start, stop]))]
        values.append(shard.read(column, start, stop)[inside - start])
    return choose_splitters(np.concatenate(values), sampled + shard.first_row, count, comm)
