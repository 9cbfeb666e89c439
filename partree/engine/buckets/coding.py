"""Choose each column's map from values to codes. kernels/buckets/coding.py applies it."""

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.engine.lists.sample_sort import sampled_rows
from partree.kernels.arrays import Floats
from partree.kernels.buckets.coding import NUMBER_SEGMENTS, SEGMENT_BITS, Coding

SEGMENTS = 1 << SEGMENT_BITS
SAMPLE_ROWS = 4096
_MOST_EDGES = NUMBER_SEGMENTS - 1  # the last segment ends at infinity
_HEAVY_SHARE = 1 / 32  # a value with this share of the sample gets a segment to itself
_EVEN_STEPS = 80  # in an even column, any two such steps of the sample span over a segment
_MOST_TABLED_CELLS = 2048  # categories x classes. Every node would pay for a larger table


def is_tabled(categories: int, classes: int) -> bool:
    return categories * classes <= _MOST_TABLED_CELLS


def tabled_categories(shard: Shard) -> list[int]:
    """The categorical columns that have slots in every node's table."""
    return [
        index
        for index, column in enumerate(shard.schema.columns)
        if column.is_categorical and is_tabled(column.n_codes, shard.count_cells)
    ]


def choose_coding(shard: Shard, comm: Communicator) -> Coding:
    """Collective. Rank 0 draws the segments' edges from a sample of all rows."""
    numeric = [index for index, each in enumerate(shard.schema.columns) if not each.is_categorical]
    sample, _ = comm.gather(_own_sample(shard, numeric))
    sample = np.sort(sample.T.copy())
    found = np.full((len(numeric) * (comm.rank == 0), 1 + _MOST_EDGES), np.inf)  # a slope first
    for own, values in zip(found, sample, strict=False):
        values = values[: values.searchsorted(np.nan)]
        if _is_even(values):
            width = (values[-1] - values[0]) / (_MOST_EDGES - 1)
            own[0], own[1:] = SEGMENTS / width, values[0] + width * np.arange(_MOST_EDGES)
        else:
            edges = _edges_of(values)
            own[0], own[1 : 1 + len(edges)] = 0, edges
    return _coding_of([*numeric, *tabled_categories(shard)], comm.broadcast(found))


def _own_sample(shard: Shard, columns: list[int]) -> Floats:
    """(this rank's sampled rows, columns)."""
    rows = sampled_rows(shard, min(shard.total_rows, SAMPLE_ROWS))
    sample, start = np.empty((len(columns), len(rows))), 0
    for block, size in zip(shard.blocks, shard.block_rows, strict=True):
        inside = slice(*rows.searchsorted([start, start + size]))
        for values, column in zip(sample, columns, strict=True):
            values[inside] = block.read(column)[rows[inside] - start]
        start += size
    return sample.T


def _is_even(sample: Floats) -> bool:
    """Whether sorted values are so spread that segments of one width would have few in each."""
    if len(sample) < _MOST_EDGES or not 1e-200 < float(sample[-1]) - float(sample[0]) < np.inf:
        return False
    marks = sample[:: len(sample) // _EVEN_STEPS]
    is_spread = (marks[2:] - marks[:-2]).min() > (sample[-1] - sample[0]) / _MOST_EDGES
    return bool(is_spread and np.count_nonzero(sample[1:] != sample[:-1]) > _MOST_EDGES)


def _edges_of(sample: Floats) -> Floats:
    """From sorted values. If they are few, each ends a segment; otherwise quantiles do."""
    if not len(sample):
        return sample
    firsts = np.flatnonzero(np.concatenate([[True], sample[1:] != sample[:-1], [True]]))
    values, counts = sample[firsts[:-1]], np.diff(firsts)
    heavy = values[counts >= _HEAVY_SHARE * len(sample)]
    room = _MOST_EDGES - len(heavy)
    if len(values) > room:
        # No value may weigh more than one segment, or the segments that it spans would be lost.
        weights = np.minimum(counts, -(-len(sample) // room)).cumsum()
        values = values[np.diff(weights * (room - 1) // weights[-1], prepend=-1) > 0]
    with np.errstate(over="ignore"):
        return np.union1d(values, np.nextafter(heavy, -np.inf))


def _coding_of(columns: list[int], found: Floats) -> Coding:
    edges = np.full((len(found), SEGMENTS + 1), np.inf)
    edges[:, 0], edges[:, 1 : 1 + _MOST_EDGES] = -np.inf, found[:, 1:]
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num(SEGMENTS / np.diff(edges))
    return Coding(np.array(columns, np.int32), edges, slopes, found[:, 0].copy())
