"""A site's rows while the tree grows: each row's open node, and counts of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.data.keys import MISSING, Keys, distances, keys_of
from partree.data.shard import Shard
from partree.engine.summing import add_rows
from partree.kernels.arrays import Counts, Places
from partree.sites.questions import joined_buckets, shifts_of_column
from partree.tree.splits import Splits, expand_runs

_CLOSED = -1


class _SortedColumn:
    """An ordered column's present values, by open node and then by key."""

    def __init__(self, values: NDArray[Any]) -> None:
        keys = keys_of(values)
        self.rows = np.argsort(keys)[: np.count_nonzero(keys != MISSING)].astype(np.int32)
        self.keys = keys.take(self.rows)
        self.starts = np.array([0, len(self.rows)])  # by node
        self.is_stale = False

    def regroup(self, node_of: NDArray[np.int32], nodes: int) -> None:
        """A child's rows all come from one parent, so a stable sort leaves them in order of key."""
        own = (node_of.take(self.rows) + 1).astype(np.min_scalar_type(nodes))
        closed, *_ = sizes = np.bincount(own, minlength=nodes + 1)
        order = np.argsort(own, kind="stable")[closed:]
        self.rows, self.keys = self.rows.take(order), self.keys.take(order)
        self.starts, self.is_stale = starts_of(sizes[1:]), False

    def first_above(self, nodes: Places, keys: Keys) -> Places:
        """For each node and key, where that node's greater keys start. A bisection for them all."""
        low, high = self.starts[nodes], self.starts[nodes + 1]
        while (is_open := low < high).any():
            middle = (low + high) // 2
            is_above = self.keys.take(middle, mode="clip") > keys
            high = np.where(is_open & is_above, middle, high)
            low = np.where(is_open & ~is_above, middle + 1, low)
        return np.asarray(low)


class OpenRows:
    """It trusts its arguments: `answering` checks them."""

    def __init__(self, shard: Shard) -> None:
        self.nodes = 1
        self._shard = shard
        self._cells, self._labels, _ = shard.whole()
        self._node_of = np.zeros(shard.own_rows, np.int32)
        self._sorted = {
            place: _SortedColumn(self._cells[place])
            for place, column in enumerate(shard.schema.columns)
            if not column.is_categorical
        }
        self._codes = list(self._cells)  # an ordered column's are its buckets, once it has those
        self._buckets = [len(column.categories) for column in shard.schema.columns]

    def count_up_to(self, columns: Places, keys: Keys) -> Places:
        """Before any split."""
        counts = np.zeros(len(keys), np.int64)
        for column, asked in _by_column(columns):
            counts[asked] = self._sorted[column].keys.searchsorted(keys[asked], "right")
        return counts

    def use_buckets(self, edges_by_column: list[Keys]) -> None:
        """Before any split."""
        for (place, column), edges in zip(self._sorted.items(), edges_by_column, strict=True):
            self._buckets[place] = missing = len(edges) + 1
            self._codes[place] = codes = np.full(len(self._labels), missing, np.uint16)
            ends = column.keys.searchsorted(edges, "right")
            sizes = np.diff(ends, prepend=0, append=len(column.keys))
            codes[column.rows] = np.arange(missing, dtype=np.uint16).repeat(sizes)

    def count_totals(self) -> Counts:
        rows, totals = np.flatnonzero(self._node_of != _CLOSED), self._shard.zero_counts(self.nodes)
        add_rows(totals, self._labels.take(rows), self._shard.sum_layout, self._node_of.take(rows))
        return totals

    def table_slots(self, shifts: Places) -> int:
        return sum(int(self._slots_of(place, shifts).sum()) for place in range(len(self._cells)))

    def count_tables(self, first_node: int, shifts: Places) -> Counts:
        """By column, then by node, then by bucket or category, with missing last."""
        own = self._node_of - first_node
        rows = np.flatnonzero((own >= 0) & (own < len(shifts)))
        nodes, labels, tables = own.take(rows).astype(np.intp), self._labels.take(rows), []
        for place, buckets in enumerate(self._buckets):
            starts, codes = starts_of(self._slots_of(place, shifts)), self._codes[place].take(rows)
            slots = starts.take(nodes)
            if place in self._sorted and (joining := shifts_of_column(buckets, shifts)).any():
                last = starts.take(nodes + 1) - 1
                slots = np.where(codes == buckets, last, slots + (codes >> joining.take(nodes)))
            else:
                slots += codes
            tables.append(self._shard.zero_counts(starts[-1]))
            add_rows(tables[-1], labels, self._shard.sum_layout, slots)
        return np.concatenate(tables)

    def count_parts(
        self, nodes: Places, columns: Places, low: Keys, high: Keys, shifts: NDArray[np.uint64]
    ) -> Counts:
        first_slots = starts_of((distances(low, high) >> shifts).astype(np.int64) + 1)
        parts = self._shard.zero_counts(first_slots[-1])
        for place, asked in _by_column(columns):
            if (column := self._sorted[place]).is_stale:
                column.regroup(self._node_of, self.nodes)
            starts = column.first_above(nodes[asked], low[asked] - 1)
            sizes = column.first_above(nodes[asked], high[asked]) - starts
            inside, ranges = expand_runs(starts, sizes), asked.repeat(sizes)
            part = distances(low[ranges], column.keys.take(inside)) >> shifts[ranges]
            slots = first_slots[ranges] + part.astype(np.int64)
            add_rows(
                parts, self._labels.take(column.rows.take(inside)), self._shard.sum_layout, slots
            )
        return parts

    def split(self, splits: Splits) -> None:
        """A row that its node's test has no branch for is dropped, as are those of a leaf."""
        rows = np.flatnonzero(self._node_of != _CLOSED)
        nodes = self._node_of.take(rows).astype(np.int64)
        branches, has_codes = np.full(len(rows), -1, np.int32), splits.n_codes > 0
        tested = np.where(splits.n_branches > 0, splits.column, -1).take(nodes)
        for column in np.unique(splits.column[splits.n_branches > 0]).tolist():
            at = np.flatnonzero(tested == column)
            values = self._cells[column].take(rows[at]).astype(np.float64)
            if has_codes[splits.column == column].any():
                values = np.where(has_codes[nodes[at]], self._codes[column].take(rows[at]), values)
            branches[at] = splits.branches(nodes[at], values)
        has_branch = (branches >= 0) & (branches < splits.n_branches.take(nodes))
        first_child = starts_of(splits.n_branches)
        self._node_of[rows] = np.where(has_branch, first_child.take(nodes) + branches, _CLOSED)
        self._renumbered(int(first_child[-1]))

    def close(self, is_open: NDArray[np.bool_]) -> None:
        numbers = np.append(np.where(is_open, np.cumsum(is_open) - 1, _CLOSED), _CLOSED)
        self._node_of = numbers.astype(np.int32).take(self._node_of)
        self._renumbered(int(is_open.sum()))

    def _renumbered(self, nodes: int) -> None:
        self.nodes = nodes
        for column in self._sorted.values():
            column.is_stale = True

    def _slots_of(self, place: int, shifts: Places) -> Places:
        """By node."""
        if place in self._sorted:
            return joined_buckets(self._buckets[place], shifts) + 1
        return np.full(len(shifts), self._buckets[place] + 1)


def _by_column(columns: Places) -> list[tuple[int, Places]]:
    """Each column, with its places in `columns`."""
    order = np.argsort(columns, kind="stable")
    distinct, firsts = np.unique(columns[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False))
