"""How each open node's count table is laid out: which codes of each column share a bucket.

In a bucket of somewhat under sqrt(rows) rows, the slack in a bound is less than the noise in a
score. So few buckets stay live, and the table is still small beside the rows.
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

MOST_BUCKETS = 4096
_BUCKETS_OF_ALL_RANKS = 8192  # each sends its table, so more ranks make a second count the cheaper
_LEAST_OF_A_RANK = 512
_BUCKETS_PER_ROOT_ROW = 4
_MOST_FIXED_CELLS = 2**13  # of a column's table, if even the smallest node is to have them all
_ROWS_PER_CELL = 4  # at least, of a column's table, so that many classes get fewer buckets
# A slot of sums is four times as large as one of two classes, or more, so fewer are worth having.
_MOST_BUCKETS_OF_SUMS = 1024
_IDLE_CELLS_A_SLOT = 0.03  # a column from which fewer are pulled is far from winning anywhere
_IDLE_SHARE, _LEAST_IDLE_BUCKETS = 1 / 4, 16  # of the buckets that it would otherwise get


@dataclass(frozen=True)
class Plans:
    """A table has each numeric column's buckets and a slot for missing, then the categories."""

    rows: Places  # of the node that each plan was made for, which may be an ancestor
    shift: Ints  # (nodes, numeric places): a code's bucket is (code >> shift) - low
    low: Ints
    buckets: Ints
    n_codes: Ints  # by categorical place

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
        """(nodes, places + 1): where each column starts in its node's table."""
        numeric = self.buckets.shape[1]
        sizes = np.zeros((len(self), 1 + numeric + len(self.n_codes)), np.int32)
        sizes[:, 1 : 1 + numeric], sizes[:, 1 + numeric :] = self.buckets + 1, self.n_codes
        return sizes.cumsum(axis=1, dtype=np.int32)

    @cached_property
    def table_starts(self) -> Places:
        """(nodes + 1,): the tables follow each other in one array."""
        return starts_of(self.first_slots[:, -1])

    @cached_property
    def slots(self) -> SlotMaps:
        numeric, offset = self.buckets.shape[1], self.first_slots[:, :-1].copy()
        shift, last = np.zeros_like(offset), np.full_like(offset, MISSING_CODE)
        shift[:, :numeric], last[:, :numeric] = self.shift, self.low + self.buckets
        offset[:, :numeric] -= self.low
        return SlotMaps(shift, last, offset)

    def codes_of(self, buckets: Ints) -> Ints:
        """From (nodes, numeric places, 2) first and last buckets, their first and last codes."""
        is_last, low, shift = (
            np.arange(2, dtype=np.int32),
            self.low[..., None],
            self.shift[..., None],
        )
        return np.asarray(((buckets + low + is_last) << shift) - is_last)


def most_buckets(ranks: int) -> int:
    """Of one column in one node."""
    return min(MOST_BUCKETS, max(_BUCKETS_OF_ALL_RANKS // ranks, _LEAST_OF_A_RANK))


def classes_to_bound(shard: Shard) -> int:
    """Bounds are looser with more classes. Those for numbers are about as tight as for two."""
    return shard.n_classes or 2


class Planner:
    def __init__(self, table: CodedTable, ranks: int) -> None:
        schema, numeric = table.shard.schema, table.n_numeric
        shard, self._has_sums = table.shard, table.shard.layout is not None
        self._most_buckets = min(
            most_buckets(ranks), _MOST_BUCKETS_OF_SUMS if self._has_sums else MOST_BUCKETS
        )
        self._is_idle = np.zeros(numeric, bool)
        # Two levels' tables are held at once, with 4 bytes a cell.
        slots_that_fit = shard.store.step_bytes / (2 * 4 * shard.count_cells)
        self._rows_per_slot = max(
            _ROWS_PER_CELL * classes_to_bound(shard), shard.total_rows * numeric / slots_that_fit
        )
        self.n_codes = np.array(
            [schema.columns[index].n_codes for index in table.coding.columns[numeric:]], np.int32
        )
        segments = 1 + (table.coding.edges[:, 1:] < np.inf).sum(axis=1)
        #: (numeric places, 2): the first and last code that each column can have.
        self.all_codes = np.column_stack([0 * segments, (segments << SEGMENT_BITS) - 1])
        # A bucket of one value needs no refining, so it is worth neither parting nor merging.
        self.is_exact = ~np.isnan(table.values).any(axis=1)
        lower, upper = table.coding.edges[:, :-1], table.coding.edges[:, 1:]
        with np.errstate(over="ignore"):
            has_heavy_value = ((lower < upper) & (np.nextafter(lower, upper) == upper)).any(axis=1)
        self._least_shift = np.where(self.is_exact, SEGMENT_BITS, 0)
        is_small = segments * shard.count_cells <= _MOST_FIXED_CELLS
        self._most_shift = np.where(
            (self.is_exact | has_heavy_value) & is_small, SEGMENT_BITS, MOST_SHIFT
        )
        #: The slots that a node's table has however few its rows.
        self.least_slots = int(
            self.n_codes.sum() + segments[self._most_shift == SEGMENT_BITS].sum()
        )

    def note_live_buckets(self, plans: Plans, places: Ints, rows: Ints) -> None:
        """Those of a level, by the place of their column. Later plans may then be coarser."""
        if self._has_sums:
            slots = plans.buckets.sum(axis=0)
            self._is_idle = np.bincount(places, rows, len(slots)) < _IDLE_CELLS_A_SLOT * slots

    def plan(self, rows: Places, codes: Ints) -> Plans:
        """`codes` is (nodes, numeric places, 2): the first and last that each node may have."""
        wanted = np.minimum(_BUCKETS_PER_ROOT_ROW * np.sqrt(rows), rows / self._rows_per_slot).clip(
            2, self._most_buckets
        )[:, None]
        fewer = np.maximum(wanted * _IDLE_SHARE, wanted.clip(max=_LEAST_IDLE_BUCKETS))
        wanted = np.where(self._is_idle, fewer, wanted)
        first, last = codes[..., 0], codes[..., 1]
        shift = np.ceil(np.log2((last - first + 1) / wanted))
        shift = shift.clip(self._least_shift, self._most_shift).astype(np.int32)
        low = (first >> shift).astype(np.int32)
        buckets = (last >> shift).astype(np.int32) - low + 1
        return Plans(rows, shift, low, buckets, self.n_codes)
