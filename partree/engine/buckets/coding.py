"""Choose each column's map from values to 16-bit codes. kernels/buckets/coding.py applies it.

A numeric column's range is cut at *edges* into *segments*. A code's high byte is the value's
segment, and its low byte says how far into the segment it lies. An *even* column has segments of
one width, so that a multiplication finds a code. Any other has edges at a sample's quantiles.

A categorical column keeps its own codes. If it has too many for a count table, it is not coded.
"""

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
_EVEN_STEPS = 80  # `_is_even` looks at the sample at about this many quantiles
_MOST_TABLED_CELLS = 2048  # categories x classes. Every node would pay for a larger table


def is_tabled(categories: int, classes: int) -> bool:
    """Tell whether a categorical column is small enough for a slot per category in every table."""
    return categories * classes <= _MOST_TABLED_CELLS


def tabled_categories(shard: Shard) -> list[int]:
    """Return the categorical columns that have slots in every node's count table."""
    return [
        index
        for index, column in enumerate(shard.schema.columns)
        if column.is_categorical and is_tabled(column.n_codes, shard.count_cells)
    ]


def choose_coding(shard: Shard, comm: Communicator) -> Coding:
    """Collective. Rank 0 chooses the segments' edges from a sample of all rows, and tells all."""
    numeric = [index for index, each in enumerate(shard.schema.columns) if not each.is_categorical]
    sample, _ = comm.gather(_own_sample(shard, numeric))
    maps = np.empty((0, 1 + _MOST_EDGES))
    if comm.rank == 0:
        by_column = np.sort(sample.T.copy())
        maps = np.array([_map_for(values) for values in by_column]).reshape(-1, 1 + _MOST_EDGES)
    return _coding_of([*numeric, *tabled_categories(shard)], comm.broadcast(maps))


def _map_for(sample: Floats) -> Floats:
    """Choose one column's map from its sorted sample.

    Returns the codes per unit of value if the column is even, or else 0. The edges follow that,
    padded with infinity.
    """
    values = sample[: sample.searchsorted(np.nan)]
    found = np.full(1 + _MOST_EDGES, np.inf)
    if _is_even(values):
        width = (values[-1] - values[0]) / (_MOST_EDGES - 1)
        found[0] = SEGMENTS / width
        found[1:] = values[0] + width * np.arange(_MOST_EDGES)
    else:
        edges = _edges_of(values)
        found[0] = 0
        found[1 : 1 + len(edges)] = edges
    return found


def _own_sample(shard: Shard, columns: list[int]) -> Floats:
    """Read this rank's part of the sample, as (rows, columns)."""
    rows = sampled_rows(shard, min(shard.total_rows, SAMPLE_ROWS))
    sample, start = np.empty((len(columns), len(rows))), 0
    for block, size in zip(shard.blocks, shard.block_rows, strict=True):
        inside = slice(*rows.searchsorted([start, start + size]))
        for values, column in zip(sample, columns, strict=True):
            values[inside] = block.read(column)[rows[inside] - start]
        start += size
    return sample.T


def _is_even(sample: Floats) -> bool:
    """Tell whether sorted values are spread so evenly that segments of one width will do.

    They are if no two neighbouring steps between quantiles fit in one segment, and there are more
    distinct values than segments.
    """
    if len(sample) < _MOST_EDGES or not 1e-200 < float(sample[-1]) - float(sample[0]) < np.inf:
        return False
    marks = sample[:: len(sample) // _EVEN_STEPS]
    is_spread = (marks[2:] - marks[:-2]).min() > (sample[-1] - sample[0]) / _MOST_EDGES
    return bool(is_spread and np.count_nonzero(sample[1:] != sample[:-1]) > _MOST_EDGES)


def _edges_of(sample: Floats) -> Floats:
    """Choose an uneven column's edges from its sorted sample.

    If the distinct values are few, each ends a segment. Otherwise quantiles do. A heavy value also
    gets an edge just below it, so that it has a segment to itself.
    """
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


def _coding_of(columns: list[int], maps: Floats) -> Coding:
    """Build the kernels' `Coding`. `maps` has a row from `_map_for` for each numeric column."""
    edges = np.full((len(maps), SEGMENTS + 1), np.inf)
    edges[:, 0] = -np.inf
    edges[:, 1 : 1 + _MOST_EDGES] = maps[:, 1:]
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num(SEGMENTS / np.diff(edges))
    return Coding(np.array(columns, np.int32), edges, slopes, maps[:, 0].copy())
