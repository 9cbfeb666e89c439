"""Deal a column's values to ranks by range, so that sorting each rank's part sorts the whole.

This is DeWitt, Naughton and Schneider's probabilistic splitting, as SPRINT uses it. Splitters are
(value, row id) pairs, so the parts stay even when a column has few distinct values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, even_blocks, starts_of
from partree.data.shard import Shard
from partree.kernels import dealing

Ints = NDArray[np.int32]

_SAMPLE = np.dtype([("value", np.float64), ("row", np.int32)])


def sample_size(rows: int, ranks: int) -> int:
    """Enough to even out a few ranks to about 1%, and to keep many within a third."""
    return min(rows, max(min(rows // 64, 2**15), 128 * ranks))


def deal_by_value(
    values: NDArray[Any], rows: Ints, labels: Ints, shard: Shard, comm: Communicator
) -> tuple[NDArray[Any], Ints, Ints]:
    """Collective. This rank's range of records, in row order. `labels` is empty on all or none."""
    if comm.size == 1:
        return values, rows, labels
    splitters = _choose_splitters(values, shard, comm)
    owners, sizes = np.empty(len(values), np.int32), np.zeros(comm.size, np.int64)
    dealing.find_sections(values, shard.first_row, splitters, owners, sizes)
    dealt = np.empty_like(values), np.empty_like(rows), np.empty_like(labels)
    dealing.deal_records(values, labels, shard.first_row, owners, starts_of(sizes), *dealt)

    own_values, incoming = comm.alltoall(dealt[0], sizes)
    own_rows, _ = comm.alltoall(dealt[1], sizes, incoming)
    if labels is shard.labels:
        labels, _ = comm.alltoall(dealt[2], sizes, incoming)
    return own_values, own_rows, labels


def _choose_splitters(values: NDArray[Any], shard: Shard, comm: Communicator) -> dealing.Splitters:
    # One row from each of many equal runs, at a place that no period in the data will match.
    count = sample_size(shard.total_rows, comm.size)
    edges = np.arange(count + 1) * shard.total_rows // count
    rows = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    rows = rows[(rows >= shard.first_row) & (rows < shard.first_row + len(values))]
    sample = np.empty(len(rows), _SAMPLE)
    sample["value"], sample["row"] = values[rows - shard.first_row], rows

    sample, _ = comm.gather(sample)
    if comm.rank == 0:
        sample = sample[np.argsort(sample["value"], kind="stable")]
        sample = sample[even_blocks(count, comm.size)[1:-1]]
    chosen = comm.broadcast(sample)
    return dealing.Splitters(chosen["value"].copy(), chosen["row"].copy())
