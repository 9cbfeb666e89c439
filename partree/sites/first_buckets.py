"""Cut each ordered column into buckets of about equal rows, by asking `CountUpTo` at the root.

questions.py defines keys and buckets. Any buckets give the same tree. These keep a level's tables
small, and leave few buckets that must be counted again in parts.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.keys import INFINITY, Keys, distances, keys_of
from partree.sites.asking import Sites
from partree.sites.channel import wrong_sums
from partree.tree.splits import expand_runs

BUCKETS = 256  # of a column, roughly
_FEW_ROWS = 64  # a range with no more is not cut again, which could reveal a row's value
_PART_BITS = 4  # a round cuts a range into 2^4 parts, so 16 rounds reach any one key


class Buckets(NamedTuple):
    """The first and last key of each bucket of one column. No row's value lies between buckets."""

    low: Keys
    high: Keys


def agreed_buckets(edges: tuple[float, ...]) -> Buckets:
    """One bucket of one key for each agreed bin: sites replace a value by its bin's upper edge."""
    keys = keys_of(np.array([*edges, np.inf]))
    return Buckets(keys, keys)


class _Ranges(NamedTuple):
    """Ranges of keys, in order of column and then of key."""

    column: NDArray[np.int64]
    low: Keys  # the first key
    high: Keys  # the last
    before: NDArray[np.int64]  # the column's rows below the range
    through: NDArray[np.int64]  # its rows below the range or in it

    @property
    def rows(self) -> NDArray[np.int64]:
        return self.through - self.before


def find_buckets(columns: list[int], sites: Sites) -> dict[int, Buckets]:
    """Start with one range for each column, and cut up those with many rows until none is left.

    All the columns share each round. `columns` must be in ascending order.
    """
    most_rows = max(sites.shard.total_rows // BUCKETS, _FEW_ROWS)
    column = np.array(columns, np.int64)
    low, high = np.full(len(column), -INFINITY), np.full(len(column), INFINITY)
    ranges = _Ranges(column, low, high, np.zeros_like(column), sites.count_up_to(column, high))
    while (is_heavy := (ranges.rows > most_rows) & (ranges.low < ranges.high)).any():
        ranges = _cut_up(ranges, is_heavy, sites)
    buckets, rows = {}, ranges.rows
    for each in columns:
        own = slice(*ranges.column.searchsorted([each, each + 1]))
        buckets[each] = _merged(ranges.low[own], ranges.high[own], rows[own], most_rows)
    return buckets


def _cut_up(ranges: _Ranges, is_heavy: NDArray[np.bool_], sites: Sites) -> _Ranges:
    """Replace each heavy range by equal parts of it, count those, and drop any with no rows."""
    spans = distances(ranges.low, ranges.high)
    steps = np.where(is_heavy, (spans >> np.uint64(_PART_BITS)) + np.uint64(1), 1)
    n_parts = np.where(is_heavy, spans // steps + np.uint64(1), 1).astype(np.int64)
    # From here on arrays are by part. A range that is not heavy is its own one part.
    parent = np.arange(len(n_parts)).repeat(n_parts)
    position = expand_runs(np.zeros_like(n_parts), n_parts)  # within the parent
    column, step = ranges.column[parent], steps.view(np.int64)[parent]
    is_asked = position < n_parts[parent] - 1  # the last part ends where its parent does
    low = ranges.low[parent] + position * step
    high = np.where(is_asked, low + (step - 1), ranges.high[parent])
    through = ranges.through[parent]
    through[is_asked] = sites.count_up_to(column[is_asked], high[is_asked])
    before = np.where(position > 0, np.roll(through, 1), ranges.before[parent])
    if (through < before).any():
        raise wrong_sums()
    has_rows = through > before
    return _Ranges(*(each[has_rows] for each in (column, low, high, before, through)))


def _merged(low: Keys, high: Keys, rows: NDArray[np.int64], most_rows: int) -> Buckets:
    """Join ranges into buckets of about `most_rows`. A value with more keeps one to itself."""
    if not len(low):  # the column has only missing values
        return agreed_buckets(())
    is_heavy = rows > most_rows
    passes_a_multiple = np.diff((rows.cumsum() - rows) // most_rows, prepend=-1) > 0
    firsts = np.flatnonzero(passes_a_multiple | is_heavy | np.roll(is_heavy, 1))
    return Buckets(low[firsts], high[np.append(firsts[1:], len(low)) - 1])
