"""Cut each ordered column into buckets of about equal rows, from counts of the values below probes.

Any buckets give the same tree. These keep a level's tables small, and few of their buckets live.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.keys import INFINITY, Keys, distances, keys_of
from partree.sites.asking import Sites
from partree.sites.channel import wrong_sums

BUCKETS = 256  # of a column, roughly
_FEW_ROWS = 64  # a range with no more is not probed further, so that it tells no row's value
_PROBE_BITS = 4  # a range is cut in 2^4 at a time, so 16 rounds reach any one key


class Buckets(NamedTuple):
    """Of one column. No row lies between them, and a bucket of one key has one value."""

    low: Keys
    high: Keys


def agreed_buckets(edges: tuple[float, ...]) -> Buckets:
    """A site has replaced each value by its bin's upper edge."""
    keys = keys_of(np.array([*edges, np.inf]))
    return Buckets(keys, keys)


def find_buckets(columns: list[int], sites: Sites) -> dict[int, Buckets]:
    """All the columns share each round."""
    most_rows = max(sites.shard.total_rows // BUCKETS, _FEW_ROWS)
    column = np.array(columns, np.int64)
    low, high = np.full(len(column), -INFINITY), np.full(len(column), INFINITY)
    before, through = np.zeros(len(column), np.int64), sites.count_up_to(column, high)
    while (is_heavy := (through - before > most_rows) & (low < high)).any():
        spans = distances(low, high)
        steps = np.where(is_heavy, (spans >> np.uint64(_PROBE_BITS)) + np.uint64(1), 1)
        n_parts = np.where(is_heavy, spans // steps + np.uint64(1), 1).astype(np.int64)
        whole = np.arange(len(column)).repeat(n_parts)
        place = np.arange(len(whole)) - (n_parts.cumsum() - n_parts)[whole]
        is_probed, step = place < n_parts[whole] - 1, steps.view(np.int64)[whole]
        column, low = column[whole], low[whole] + place * step
        high, through = np.where(is_probed, low + (step - 1), high[whole]), through[whole]
        through[is_probed] = sites.count_up_to(column[is_probed], high[is_probed])
        before = np.where(place > 0, np.roll(through, 1), before[whole])
        if (through < before).any():
            raise wrong_sums()
        is_used = through > before
        column, low, high, before, through = (
            a[is_used] for a in (column, low, high, before, through)
        )
    runs = (slice(*column.searchsorted([each, each + 1])) for each in columns)
    return {
        each: _merged(low[run], high[run], (through - before)[run], most_rows)
        for each, run in zip(columns, runs, strict=True)
    }


def _merged(low: Keys, high: Keys, rows: NDArray[np.int64], most_rows: int) -> Buckets:
    """Join light ranges. A value with many rows keeps a bucket to itself."""
    if not len(low):  # the column has only missing values
        return agreed_buckets(())
    is_heavy = rows > most_rows
    starts_one = np.diff((rows.cumsum() - rows) // most_rows, prepend=-1) > 0
    firsts = np.flatnonzero(starts_one | is_heavy | np.roll(is_heavy, 1))
    return Buckets(low[firsts], high[np.append(firsts[1:], len(low)) - 1])
