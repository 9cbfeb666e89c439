"""Plan each open node's count table: decide which codes of each column share a bucket.

In a bucket of somewhat under sqrt(rows) rows, the slack in a bound is less than the noise in a
score. So few buckets stay live, and the table is still small beside the rows.

`__init__.py` defines the counting engine's words, and coding.py defines segments.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partree.comm.communicator import starts_of
from partree.data.shard import Shard
from partree.engine.buckets.table import CodedTable
from partree.kernels.arrays import Ints, Places
from partree.kernels.buckets.coding import MISSING_CODE, MOST_SHIFT, SEGMENT_BITS
from partree.kernels.buckets.records import SlotMaps

# These numbers of buckets are for one column of one node.
MOST_BUCKETS = 4096
# Every rank sends its table, so with more ranks it is cheaper to count coarsely and refine more.
_BUCKETS_OF_ALL_RANKS = 8192
_LEAST_BUCKETS_PER_RANK = 512
# A slot of sums is at least four times as large as one of two classes, so fewer are worth having.
_MOST_BUCKETS_OF_SUMS = 1024
_BUCKETS_PER_SQRT_ROWS = 4
_ROWS_PER_CELL = 4  # a bucket has at least this many rows for each class
_MOST_FIXED_CELLS = 2**13  # segments x classes, in a column that keeps a bucket for every segment
# A column is *idle* if a level pulls fewer of its cells than this for each of its buckets. It is
# far from winning in any node, so it gets only a share of the usual buckets.
_IDLE_CELLS_PER_SLOT = 0.03
_IDLE_SHARE, _LEAST_IDLE_BUCKETS = 1 / 4, 16


@dataclass(frozen=True)
class Plans:
    """The plans of several nodes' count tables.

    A table has, for each numeric column, a slot for each bucket and then one for missing values.
    After those, it has a slot for each category of each categorical column.
    """

    rows: Places  # of the node that each plan was made for, which may be an ancestor
    shift: Ints  # (nodes, numeric places): a code's bucket is (code >> shift) - low
    low: Ints  # (nodes, numeric places)
    buckets: Ints  # (nodes, numeric places): how many there are
    n_codes: Ints  # the number of categories in each categorical column, for all nodes

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, nodes: Places) -> "Plans":
        return Plans(
            self.rows[nodes], self.shift[nodes], self.low[nodes], self.buckets[nodes], self.n_codes
        )

    def joined(self, other: "Plans") -> "Plans":
        return Plans(
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.shift, other.shift]),
            np.concatenate([self.low, other.low]),
            np.concatenate([self.buckets, other.buckets]),
            self.n_codes,
        )

    @cached_property
    def first_slots(self) -> Ints:
        """(nodes, places + 1): the slot at which each column starts in its node's table."""
        numeric = self.buckets.shape[1]
        sizes = np.zeros((len(self), 1 + numeric + len(self.n_codes)), np.int32)
        sizes[:, 1 : 1 + numeric] = self.buckets + 1
        sizes[:, 1 + numeric :] = self.n_codes
        return sizes.cumsum(axis=1, dtype=np.int32)

    @cached_property
    def table_starts(self) -> Places:
        """(nodes + 1,): the slot at which each table starts, when all lie end to end."""
        return starts_of(self.first_slots[:, -1])

    @cached_property
    def slots(self) -> SlotMaps:
        """The plans in the form from which the kernels compute a code's slot."""
        numeric = self.buckets.shape[1]
        offset = self.first_slots[:, :-1].copy()
        offset[:, :numeric] -= self.low
        shift = np.zeros_like(offset)
        shift[:, :numeric] = self.shift
        last = np.full_like(offset, MISSING_CODE)
        last[:, :numeric] = self.low + self.buckets  # the missing code is clamped to this slot
        return SlotMaps(shift, last, offset)

    def codes_of(self, buckets: Ints) -> Ints:
        """Turn ranges of buckets into ranges of codes.

        Both are (nodes, numeric places, 2), and hold the first and the last of each range.
        """
        low, shift = self.low[..., None], self.shift[..., None]
        is_last = np.array([0, 1], np.int32)  # a range ends one code before the next bucket starts
        return np.asarray(((buckets + low + is_last) << shift) - is_last)


def most_buckets(ranks: int) -> int:
    """Return the most buckets that one column may have in one node."""
    return min(MOST_BUCKETS, max(_BUCKETS_OF_ALL_RANKS // ranks, _LEAST_BUCKETS_PER_RANK))


def classes_to_bound(shard: Shard) -> int:
    """Return the number of classes, as a measure of how loose a bucket's bound is.

    Bounds are looser with more classes. Those of a regression are about as tight as for two.
    """
    return shard.n_classes or 2


class Planner:
    """Chooses how fine each node's buckets are. It sends nothing, and all ranks plan alike."""

    def __init__(self, table: CodedTable, ranks: int) -> None:
        shard, numeric, edges = table.shard, table.n_numeric, table.coding.edges
        self._has_sums = shard.sum_layout is not None
        self._most_buckets = most_buckets(ranks)
        if self._has_sums:
            self._most_buckets = min(self._most_buckets, _MOST_BUCKETS_OF_SUMS)
        self._is_idle = np.zeros(numeric, bool)
        # Two levels' tables are held at once, with 4 bytes a cell.
        slots_that_fit = shard.store.step_bytes / (2 * 4 * shard.count_cells)
        self._least_rows_per_bucket = max(
            _ROWS_PER_CELL * classes_to_bound(shard), shard.total_rows * numeric / slots_that_fit
        )
        categorical = [shard.schema.columns[index] for index in table.coding.columns[numeric:]]
        self._n_codes = np.array([column.n_codes for column in categorical], np.int32)
        segments = 1 + (edges[:, 1:] < np.inf).sum(axis=1)
        #: (numeric places, 2): the first and last code that each column can have.
        self.all_codes = np.column_stack([np.zeros_like(segments), (segments << SEGMENT_BITS) - 1])

        # A bucket of one value needs no refining. So if each segment of a column has one value, no
        # bucket is finer than a segment. If any has, and the segments are few, none is coarser.
        is_exact = ~np.isnan(table.values).any(axis=1)
        lower, upper = edges[:, :-1], edges[:, 1:]
        with np.errstate(over="ignore"):
            has_heavy_value = ((lower < upper) & (np.nextafter(lower, upper) == upper)).any(axis=1)
        is_small = segments * shard.count_cells <= _MOST_FIXED_CELLS
        keeps_segments = (is_exact | has_heavy_value) & is_small
        self._least_shift = np.where(is_exact, SEGMENT_BITS, 0)
        self._most_shift = np.where(keeps_segments, SEGMENT_BITS, MOST_SHIFT)
        #: The slots that a node's table has however few its rows.
        self.least_slots = int(self._n_codes.sum() + segments[keeps_segments].sum())

    def note_live_buckets(self, plans: Plans, places: Ints, rows: Ints) -> None:
        """Find the idle columns from a level's live buckets, given each one's place and rows.

        Only a tree of sums does this, since its slots are large. Later plans are coarser in those
        columns.
        """
        if self._has_sums:
            slots = plans.buckets.sum(axis=0)
            self._is_idle = np.bincount(places, rows, len(slots)) < _IDLE_CELLS_PER_SLOT * slots

    def plan(self, rows: Places, codes: Ints) -> Plans:
        """Plan the tables of nodes that have `rows` rows each.

        `codes` is (nodes, numeric places, 2): the first and last code that each node may have.
        """
        wanted = np.minimum(
            _BUCKETS_PER_SQRT_ROWS * np.sqrt(rows), rows / self._least_rows_per_bucket
        )
        wanted = wanted.clip(2, self._most_buckets)[:, None]
        fewer = np.maximum(wanted * _IDLE_SHARE, wanted.clip(max=_LEAST_IDLE_BUCKETS))
        wanted = np.where(self._is_idle, fewer, wanted)
        first, last = codes[..., 0], codes[..., 1]
        shift = np.ceil(np.log2((last - first + 1) / wanted))
        shift = shift.clip(self._least_shift, self._most_shift).astype(np.int32)
        low = (first >> shift).astype(np.int32)
        buckets = (last >> shift).astype(np.int32) - low + 1
        return Plans(rows, shift, low, buckets, self._n_codes)
