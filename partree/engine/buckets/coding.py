"""Choose each column's map from values to codes. kernels/buckets/coding.py applies it."""

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.engine.lists.sample_sort import sampled_rows
from partree.kernels.buckets.coding import GUIDE_STEPS, NUMBER_SEGMENTS, SEGMENT_BITS, Coding

Floats = NDArray[np.float64]

SEGMENTS = 1 << SEGMENT_BITS
SAMPLE_ROWS = 4096
_MOST_EDGES = NUMBER_SEGMENTS - 1  # the last segment ends at infinity
_HEAVY_SHARE = 1 / 32  # a value with this share of the sample gets a segment to itself
_MOST_TABLED_CELLS = 2048  # categories x classes. Every node would pay for a larger table


def tabled_categories(shard: Shard) -> list[int]:
    """The categorical columns that have slots in every node's table."""
    return [
        index
        for index, column in enumerate(shard.schema.columns)
        if column.is_categorical and column.n_codes * shard.n_classes <= _MOST_TABLED_CELLS
    ]


def choose_coding(shard: Shard, comm: Communicator) -> Coding:
    """Collective. Rank 0 draws the segments' edges from a sample of all rows."""
    numeric = [index for index, each in enumerate(shard.schema.columns) if not each.is_categorical]
    sample, _ = comm.gather(_own_sample(shard, numeric))
    edges = np.full((len(numeric) * (comm.rank == 0), _MOST_EDGES), np.inf)
    for own, values in zip(edges, np.sort(sample.T.copy()), strict=False):
        found = _edges_of(values[: values.searchsorted(np.nan)])
        own[: len(found)] = found
    return _coding_of([*numeric, *tabled_categories(shard)], comm.broadcast(edges))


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
    return np.union1d(values, np.nextafter(heavy, -np.inf))


def _coding_of(columns: list[int], inner_edges: Floats) -> Coding:
    # A search may step this far past the last edge.
    edges = np.full((len(inner_edges), 2 * SEGMENTS), np.inf)
    edges[:, 0], edges[:, 1 : 1 + _MOST_EDGES] = -np.inf, inner_edges
    is_finite = np.isfinite(inner_edges)
    start = inner_edges.min(axis=1, initial=np.inf, where=is_finite)
    stop = inner_edges.max(axis=1, initial=-np.inf, where=is_finite)
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num(SEGMENTS / np.diff(edges[:, : SEGMENTS + 1]))
        slope = np.nan_to_num(GUIDE_STEPS / (stop - start)).clip(0)
        # Each edge's step, by the very arithmetic with which the kernel finds a value's.
        steps = np.nan_to_num((inner_edges - start[:, None]) * slope[:, None])
    steps = steps.clip(0, GUIDE_STEPS - 1).astype(np.int64)
    steps += GUIDE_STEPS * np.arange(len(edges))[:, None]
    in_step = np.bincount(steps[inner_edges < np.inf], minlength=len(edges) * GUIDE_STEPS)
    in_step = in_step.reshape(-1, GUIDE_STEPS)
    guide = (in_step.cumsum(axis=1) - in_step).astype(np.uint8)
    reach = np.array([1 << int(most).bit_length() for most in in_step.max(axis=1)], np.int32)
    return Coding(np.array(columns, np.int32), edges, slopes, guide, start, slope, reach)
