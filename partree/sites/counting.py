"""A site's rows while the tree grows: each row's open node, and counts of them.

questions.py defines keys, buckets and slots, and the questions that these counts answer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.data.keys import MISSING, Keys, distances, keys_of
from partree.data.shard import Shard
from partree.engine.summing import add_rows
from partree.kernels.arrays import Counts, Places
from partree.sites.questions import parts_in_ranges, shifts_of_column, table_slots
from partree.tree.splits import Splits, expand_runs

_CLOSED = -1  # the node of a row that is in no open node


class _SortedColumn:
    """An ordered column's present values, by open node and then by key."""

    def __init__(self, values: NDArray[Any]) -> None:
        keys = keys_of(values)
        self.rows = np.argsort(keys)[: np.count_nonzero(keys != MISSING)].astype(np.int32)
        self.keys = keys.take(self.rows)
        self.starts = np.array([0, len(self.rows)])  # by node
        self.is_stale = False  # whether the nodes have changed since the last `regroup`

    def regroup(self, node_of: NDArray[np.int32], nodes: int) -> None:
        """Group the values by their rows' present nodes, and drop the closed rows.

        A node's rows all come from one earlier node, so a stable sort leaves them in order of key.
        """
        # Closed rows become 0, and sort first. A narrow type makes the sort quicker.
        own = (node_of.take(self.rows) + 1).astype(np.min_scalar_type(nodes))
        sizes = np.bincount(own, minlength=nodes + 1)
        order = np.argsort(own, kind="stable")[sizes[0] :]
        self.rows, self.keys = self.rows.take(order), self.keys.take(order)
        self.starts = starts_of(sizes[1:])
        self.is_stale = False

    def first_above(self, nodes: Places, keys: Keys) -> Places:
        """For each pair of node and key, bisect for where that node's greater keys start."""
        low, high = self.starts[nodes], self.starts[nodes + 1]
        while (goes_on := low < high).any():
            middle = (low + high) // 2
            is_above = self.keys.take(middle, mode="clip") > keys
            high = np.where(goes_on & is_above, middle, high)
            low = np.where(goes_on & ~is_above, middle + 1, low)
        return np.asarray(low)


class OpenRows:
    """Counts a site's rows. It trusts its arguments, since answering.py has checked them."""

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
        self._n_buckets = [0] * len(self._codes)  # of each ordered column, once it has those

    def count_up_to(self, columns: Places, keys: Keys) -> Places:
        """Answer `CountUpTo`. Call this only before any split."""
        counts = np.zeros(len(keys), np.int64)
        for column, asked in _by_column(columns):
            counts[asked] = self._sorted[column].keys.searchsorted(keys[asked], "right")
        return counts

    def use_buckets(self, edges_by_column: list[Keys]) -> None:
        """Give each row its bucket in each ordered column. Call this only before any split."""
        for (place, column), edges in zip(self._sorted.items(), edges_by_column, strict=True):
            self._n_buckets[place] = missing = len(edges) + 1
            self._codes[place] = codes = np.full(len(self._labels), missing, np.uint16)
            ends = column.keys.searchsorted(edges, "right")
            sizes = np.diff(ends, prepend=0, append=len(column.keys))
            codes[column.rows] = np.arange(missing, dtype=np.uint16).repeat(sizes)

    def count_totals(self) -> Counts:
        """Answer `CountTotals`."""
        rows, totals = np.flatnonzero(self._node_of != _CLOSED), self._shard.zero_counts(self.nodes)
        add_rows(totals, self._labels.take(rows), self._shard.sum_layout, self._node_of.take(rows))
        return totals

    def slots_in_tables(self, shifts: Places) -> int:
        """The size of what `count_tables` would return."""
        return sum(int(self._slots_of(place, shifts).sum()) for place in range(len(self._cells)))

    def count_tables(self, first_node: int, shifts: Places) -> Counts:
        """Answer `CountTables`: by column, then node, then bucket or category."""
        own = self._node_of - first_node
        rows = np.flatnonzero((own >= 0) & (own < len(shifts)))
        nodes, labels = own.take(rows).astype(np.intp), self._labels.take(rows)
        tables = []
        for place, buckets in enumerate(self._n_buckets):
            starts, codes = starts_of(self._slots_of(place, shifts)), self._codes[place].take(rows)
            slots = starts.take(nodes)
            if place in self._sorted and (joining := shifts_of_column(buckets, shifts)).any():
                for_missing = starts.take(nodes + 1) - 1
                for_value = slots + (codes >> joining.take(nodes))
                slots = np.where(codes == buckets, for_missing, for_value)
            else:
                slots += codes
            tables.append(self._shard.zero_counts(starts[-1]))
            add_rows(tables[-1], labels, self._shard.sum_layout, slots)
        return np.concatenate(tables)

    def count_parts(
        self, nodes: Places, columns: Places, low: Keys, high: Keys, shifts: Places
    ) -> Counts:
        """Answer `CountParts`. Each argument has an item for each range."""
        first_slots = starts_of(parts_in_ranges(low, high, shifts))
        unsigned_shifts = shifts.astype(np.uint64)
        parts = self._shard.zero_counts(first_slots[-1])
        for place, asked in _by_column(columns):
            if (column := self._sorted[place]).is_stale:
                column.regroup(self._node_of, self.nodes)
            starts = column.first_above(nodes[asked], low[asked] - 1)
            sizes = column.first_above(nodes[asked], high[asked]) - starts
            inside, ranges = expand_runs(starts, sizes), asked.repeat(sizes)
            part = distances(low[ranges], column.keys.take(inside)) >> unsigned_shifts[ranges]
            slots = first_slots[ranges] + part.astype(np.int64)
            add_rows(
                parts, self._labels.take(column.rows.take(inside)), self._shard.sum_layout, slots
            )
        return parts

    def split(self, splits: Splits) -> None:
        """Move each row to its child. A row with no branch is dropped, as are those of a leaf."""
        rows = np.flatnonzero(self._node_of != _CLOSED)
        nodes = self._node_of.take(rows).astype(np.int64)
        branches = np.full(len(rows), -1, np.int32)
        has_codes = splits.n_codes > 0  # by node: its test is of categories or bins, and no cut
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
        self._note_new_nodes(int(first_child[-1]))

    def close(self, is_open: NDArray[np.bool_]) -> None:
        """Number anew the nodes that stay open, and drop the others' rows."""
        # The extra item is what a row that is _CLOSED already, at index -1, looks up.
        numbers = np.append(np.where(is_open, np.cumsum(is_open) - 1, _CLOSED), _CLOSED)
        self._node_of = numbers.astype(np.int32).take(self._node_of)
        self._note_new_nodes(int(is_open.sum()))

    def _note_new_nodes(self, nodes: int) -> None:
        self.nodes = nodes
        for column in self._sorted.values():
            column.is_stale = True

    def _slots_of(self, place: int, shifts: Places) -> Places:
        """The slots of each node's table of one column."""
        return table_slots(self._shard.schema.columns[place], self._n_buckets[place], shifts)


def _by_column(columns: Places) -> list[tuple[int, Places]]:
    """Each distinct column, with the positions at which `columns` has it."""
    order = np.argsort(columns, kind="stable")
    distinct, firsts = np.unique(columns[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False))
