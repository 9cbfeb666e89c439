"""Cut ordered columns into bins of equal frequency, agreed from counts alone.

Rank 0 finds each edge by bisection, asking only how many values are at most some number. The sums
of the answers, and so the edges, do not depend on how the rows are spread. The bisection is over
*keys*: the integers that number the floats in order (keys.py).
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.keys import INFINITY, values_of
from partree.data.schema import Column, Schema
from partree.data.shard import Shard

ByColumn = NDArray[np.int64]  # (columns, questions)
Count = Callable[[ByColumn], ByColumn]  # for each key, how many of all values are at most it


def with_edges(shard: Shard, bins: int, comm: Communicator) -> Schema:
    """Collective. Return the schema with bin edges for each ordered column that has none yet."""
    ordered = [i for i, column in enumerate(shard.schema.columns) if not column.has_codes]
    if not ordered:
        return shard.schema
    names = [shard.schema.columns[i].name for i in ordered]
    counter = _Counter(names, [shard.read(i) for i in ordered], comm)
    found = None
    if comm.rank == 0:
        found = find_edges(counter.count, len(ordered), bins)
        counter.stop()
    else:
        counter.serve()
    columns = list(shard.schema.columns)
    for index, edges in zip(ordered, comm.broadcast_message(found, list[list[float]]), strict=True):
        columns[index] = msgspec.structs.replace(columns[index], edges=tuple(edges))
    return msgspec.structs.replace(shard.schema, columns=tuple(columns))


def bin_codes(values: NDArray[Any], column: Column) -> NDArray[np.int32]:
    """Return each value's bin, or the column's missing code for NaN."""
    codes = np.searchsorted(np.array(column.edges, np.float64), values).astype(np.int32)
    codes[np.isnan(values)] = column.missing_code
    return codes


class _Counter:
    """Counts values over all ranks. Rank 0 calls `count` and then `stop`, while others `serve`."""

    def __init__(self, names: list[str], columns: list[NDArray[Any]], comm: Communicator) -> None:
        self._names = names
        self._sorted = [np.sort(values) for values in columns]
        self._comm = comm
        self._no_limits = np.empty((len(names), 0))

    def serve(self) -> None:
        """Answer rank 0's questions until it calls `stop`."""
        while self._answer(self._no_limits) is not None:
            pass

    def stop(self) -> None:
        self._answer(self._no_limits)

    def _answer(self, limits: NDArray[np.float64]) -> ByColumn | None:
        """Collective. Count the values up to rank 0's limits, and give rank 0 the sums.

        The limits of other ranks are ignored. If rank 0 passes none, all ranks get None.
        """
        limits = self._comm.broadcast(limits.ravel()).reshape(len(self._names), -1)
        if not limits.size:
            return None
        counts = np.array(list(map(_count_up_to, self._sorted, limits)), np.int32)

        def spell_out(sent: NDArray[Any]) -> dict[str, Any]:
            by_column = zip(self._names, limits, sent[0], strict=True)
            return {
                n: {"at_most": a.astype(str).tolist(), "rows": c.tolist()} for n, a, c in by_column
            }

        with self._comm.sending("bin counts", spell_out):
            return np.asarray(self._comm.gather(counts[np.newaxis])[0].sum(axis=0))

    def count(self, keys: ByColumn) -> ByColumn:
        counts = self._answer(values_of(keys))
        assert counts is not None
        return counts


def _count_up_to(in_order: NDArray[Any], limits: NDArray[np.float64]) -> NDArray[np.intp]:
    """Count the sorted values that are at most each limit.

    Limits are rounded down to the column's dtype, or NumPy would widen the column each time.
    """
    with np.errstate(over="ignore"):
        narrow = limits.astype(in_order.dtype)
        narrow = np.where(narrow > limits, np.nextafter(narrow, -np.inf), narrow)
    return np.searchsorted(in_order, narrow, side="right")


def find_edges(count: Count, columns: int, bins: int) -> list[list[float]]:
    """Return each column's bin edges, of which there are at most `bins` - 1.

    Each edge is the value after which the sorted column is cut nearest to a multiple of 1/bins.
    """
    present = count(np.full((columns, 1), INFINITY))
    wanted = present * np.arange(1, bins)  # times `bins`, to stay in integers
    keys = order_statistics(count, -(-wanted // bins))
    through, before = count(keys), count(np.maximum(keys - 1, -INFINITY))
    before[keys == -INFINITY] = 0
    # A run of equal values is never parted, so the cut goes to its nearer end that has rows beyond.
    nearer_start = wanted - before * bins < through * bins - wanted
    places = np.where((before > 0) & (nearer_start | (through == present)), before, through)
    values = np.nan_to_num(values_of(order_statistics(count, places)))
    return [np.unique(row[ok]).tolist() for row, ok in zip(values, places < present, strict=True)]


def order_statistics(count: Count, places: ByColumn) -> ByColumn:
    """Find, for each place, the least key that has at least that many values up to it."""
    low, high = np.full(places.shape, -INFINITY), np.full(places.shape, INFINITY)
    while (low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        enough = (count(middle) >= places) | (low == high)
        low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
    return low
