"""The training table of C4.5 and CART, with its columns dealt out whole.

Rank r holds columns r, r + ranks, and so on. Every rank has every row's label and knows each node's
rows, so the ranks exchange only their columns' best tests, and the branch that each row takes.
kernels/members.py defines members and keys.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.bins import bin_codes, with_edges
from partree.data.schema import Column, Schema
from partree.data.shard import LABELS, Shard
from partree.data.targets.rounding import amounts_table
from partree.engine.lists.local_sort import LocalSorter
from partree.kernels import members as kernels
from partree.kernels.arrays import Floats, Ints, Places
from partree.kernels.entries import Packing
from partree.kernels.members import Columns, Findings, Listed, Members
from partree.kernels.scoring import NO_BRANCH
from partree.tree.splits import Splits, expand_runs

_MOST_CELLS = 2**18  # of a count table that stands in for a sort


class WholeColumns:
    def __init__(self, shard: Shard, bins: int | None, comm: Communicator) -> None:
        """Collective. With `bins`, each ordered column is first cut into at most so many."""
        self._comm = comm
        self.schema = with_edges(shard, bins, comm) if bins else shard.schema
        labels = comm.allgather(shard.read(LABELS))[0]
        rows = len(labels)
        #: Every row's rounded target and weight, by row id. For plain classes it has no columns.
        self.amounts = amounts_table(labels)
        if shard.rounding:  # the amounts have the targets, so all members get one label
            self._labels, self._classes = np.zeros(rows, np.int32), 1
        else:
            self._labels, self._classes = labels, shard.n_classes
        self._weight_unit = 2.0 ** (rows.bit_length() - 52)  # so that every sum fits a float64
        self.columns = _deal_columns(shard, self.schema, rows, comm)
        self.listed = _room_for_lists(rows)

    def root(self) -> Members:
        rows = np.arange(len(self._labels), dtype=np.int32)
        return Members(np.array([0, len(rows)]), rows, self._labels.copy(), np.ones(len(rows)))

    def no_findings(self, members: Members) -> Findings:
        """Zeros for each column and each node of `members`, for a search to fill in."""
        return Findings(*np.zeros((3, len(self.columns.places), len(members.starts) - 1)))

    def share(self, own: Findings) -> Findings:
        """Collective. Give every rank the findings of every column.

        `engine.election` would send only each node's winner. But C4.5's choice needs the average
        gain of all columns, and CART keeps several surrogates.
        """
        return Findings(*self._comm.allreduce(np.array(own), "sum"))

    def branches(self, splits: Splits, test_of_node: Places, members: Members) -> Ints:
        """Collective. Each member's branch, or NO_BRANCH, in its node's test among `splits`."""
        own = np.full(len(members.rows), NO_BRANCH, np.int32)
        kernels.find_branches(self.columns, splits.tests, splits.column, test_of_node, members, own)
        # Only the rank that holds a node's column has anything greater than NO_BRANCH.
        if self._comm.size > 1 and splits.n_branches.max(initial=0) < 128:
            return self._comm.allreduce(own.astype(np.int8), "max").astype(np.int32)
        return self._comm.allreduce(own, "max")

    def descend(self, members: Members, branches: Ints, n_branches: Ints) -> tuple[Members, Floats]:
        """Move the members down their branches. Return the children's members and class counts."""
        first_child = starts_of(n_branches)
        shares, sizes = np.zeros(first_child[-1]), np.zeros(first_child[-1], np.int64)
        kernels.weigh_branches(members, branches, first_child, shares, sizes)
        starts, counts = starts_of(sizes), np.zeros((len(sizes), self._classes))
        rows, labels = np.empty((2, starts[-1]), np.int32)
        below = Members(starts.copy(), rows, labels, np.empty(len(rows)))
        unit = self._weight_unit
        kernels.move_members(members, branches, first_child, shares, unit, below, counts)
        return below._replace(starts=starts), counts


def of_nodes(members: Members, chosen: NDArray[np.bool_]) -> Members:
    """The members of the nodes that `chosen` marks."""
    if chosen.all():
        return members
    sizes = np.diff(members.starts)[chosen]
    return picked(members, expand_runs(members.starts[:-1][chosen], sizes), starts_of(sizes))


def picked(members: Members, places: Places, starts: Places) -> Members:
    """The members at `places`, grouped into nodes by `starts`."""
    _, rows, labels, weights = members
    return Members(starts, rows.take(places), labels.take(places), weights.take(places))


def _deal_columns(shard: Shard, schema: Schema, rows: int, comm: Communicator) -> Columns:
    """Collective. Gather each column on the rank that is to hold it, and give it keys."""
    indices = range(len(schema.columns))
    own = indices[comm.rank :: comm.size]
    keys, values = np.empty((len(own), rows), np.int32), []
    # Each round gives every rank one column, so that they all sort at once.
    for place, start in enumerate(indices[:: comm.size]):
        dealt = indices[start : start + comm.size]
        gathered = [comm.gather(shard.read(i), owner)[0] for owner, i in enumerate(dealt)]
        if comm.rank < len(dealt):
            keys[place], distinct = _keyed(gathered[comm.rank], schema.columns[own[place]])
            values.append(distinct)
    places = np.full(len(indices), -1, np.int32)
    places[own] = np.arange(len(own))
    return Columns(
        places,
        keys,
        values=np.concatenate([np.empty(0), *values]),
        value_starts=starts_of(list(map(len, values))),
        has_codes=np.array([schema.columns[index].has_codes for index in own], np.int32),
    )


def _room_for_lists(rows: int) -> Listed:
    size = rows + 1  # `list_node` may write one entry past the end of its list
    return Listed(
        keys=np.empty(size, np.int32),
        labels=np.empty(size, np.int32),
        weights=np.empty(size),
        may_merge=True,
        cells=np.zeros(_MOST_CELLS),
        packed=np.empty(size, np.int64),
        spare=np.empty(size, np.int64),
        digit_counts=np.empty(2**kernels.DIGIT_BITS, np.int64),
    )


def _keyed(cells: NDArray[Any], column: Column) -> tuple[NDArray[Any], Floats]:
    """Return each row's key, and a table from key to value.

    A key is a category's or a bin's code, which then serves as the value too, or else an index
    among the sorted distinct values. The last key is for missing, even if no cell is.
    """
    if column.has_codes:
        codes = cells if column.is_categorical else bin_codes(cells, column)
        return codes, np.arange(column.n_codes, dtype=np.float64)
    row_bits = len(cells).bit_length()
    packing = Packing(row_bits, key_shift=row_bits)  # an entry is a key above a row id
    entries, values = LocalSorter(packing).sort(cells, np.arange(len(cells)))
    keys = np.empty(len(cells), np.int32)
    keys[entries & (1 << row_bits) - 1] = entries >> row_bits
    return keys, np.append(values[~np.isnan(values)] + 0.0, np.nan)  # + 0.0 turns -0.0 into 0.0
