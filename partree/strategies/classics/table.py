"""The training table with its columns dealt out whole. Every rank knows each node's rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.bins import bin_codes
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
    def __init__(self, shard: Shard, schema: Schema, comm: Communicator) -> None:
        """Collective. `schema` is the shard's, with any bins."""
        self._comm = comm
        self._labels = comm.allgather(shard.read(LABELS))[0]
        #: Of all rows, by row id. If they have any, all members get one label.
        self.amounts, self._classes = amounts_table(self._labels), shard.n_classes
        if shard.rounding:
            self._labels, self._classes = np.zeros(len(self._labels), np.int32), 1
        self._grain = 2.0 ** (len(self._labels).bit_length() - 52)
        indices = range(len(schema.columns))
        own = indices[comm.rank :: comm.size]
        keys, values = np.empty((len(own), len(self._labels)), np.int32), [np.empty(0)]
        for start in indices[:: comm.size]:  # a round is gathered, and then sorted at once
            dealt = indices[start : start + comm.size]
            gathered = [comm.gather(shard.read(i), owner)[0] for owner, i in enumerate(dealt)]
            if comm.rank < len(dealt):
                column = schema.columns[dealt[comm.rank]]
                keys[start // comm.size], distinct = _keyed(gathered[comm.rank], column)
                values.append(distinct)
        places = np.full(len(indices), -1, np.int32)
        places[own] = np.arange(len(own))
        has_codes = np.array([schema.columns[index].has_codes for index in own], np.int32)
        starts = starts_of(list(map(len, values[1:])))
        self.columns = Columns(places, keys, np.concatenate(values), starts, has_codes)
        size = len(self._labels) + 1
        self.listed = Listed(
            np.empty(size, np.int32),
            np.empty(size, np.int32),
            np.empty(size),
            np.zeros(_MOST_CELLS),
            np.empty(size, np.int64),
            np.empty(size, np.int64),
            np.empty(2**kernels.DIGIT_BITS, np.int64),
        )

    def root(self) -> Members:
        rows = np.arange(len(self._labels), dtype=np.int32)
        return Members(np.array([0, len(rows)]), rows, self._labels.copy(), np.ones(len(rows)))

    def no_findings(self, members: Members) -> Findings:
        return Findings(*np.zeros((3, len(self.columns.places), len(members.starts) - 1)))

    def share(self, own: Findings) -> Findings:
        """Collective."""
        return Findings(*self._comm.allreduce(np.array(own), "sum"))

    def branches(self, splits: Splits, places: Places, members: Members) -> Ints:
        """Collective. Each member's branch, in the test at its node's place."""
        own = np.full(len(members.rows), NO_BRANCH, np.int32)
        kernels.find_branches(self.columns, splits.tests, splits.column, places, members, own)
        if self._comm.size > 1 and splits.n_branches.max(initial=0) < 128:
            return self._comm.allreduce(own.astype(np.int8), "max").astype(np.int32)
        return self._comm.allreduce(own, "max")

    def descend(self, members: Members, branches: Ints, n_branches: Ints) -> tuple[Members, Floats]:
        """The children's members and class counts."""
        first_child = starts_of(n_branches)
        shares, sizes = np.zeros(first_child[-1]), np.zeros(first_child[-1], np.int64)
        kernels.weigh_branches(members, branches, first_child, shares, sizes)
        starts, counts = starts_of(sizes), np.zeros((len(sizes), self._classes))
        rows, labels = np.empty((2, starts[-1]), np.int32)
        below = Members(starts.copy(), rows, labels, np.empty(len(rows)))
        kernels.move_members(members, branches, first_child, shares, self._grain, below, counts)
        return below._replace(starts=starts), counts


def of_nodes(members: Members, chosen: NDArray[np.bool_]) -> Members:
    if chosen.all():
        return members
    sizes = np.diff(members.starts)[chosen]
    return picked(members, expand_runs(members.starts[:-1][chosen], sizes), starts_of(sizes))


def picked(members: Members, places: Places, starts: Places) -> Members:
    _, rows, labels, weights = members
    return Members(starts, rows.take(places), labels.take(places), weights.take(places))


def _keyed(cells: NDArray[Any], column: Column) -> tuple[NDArray[Any], Floats]:
    if column.has_codes:
        codes = cells if column.is_categorical else bin_codes(cells, column)
        return codes, np.arange(column.n_codes, dtype=np.float64)
    row_bits = len(cells).bit_length()
    entries, values = LocalSorter(Packing(row_bits, row_bits)).sort(cells, np.arange(len(cells)))
    keys = np.empty(len(cells), np.int32)
    keys[entries & (1 << row_bits) - 1] = entries >> row_bits
    return keys, np.append(values[~np.isnan(values)] + 0.0, np.nan)  # with no sign on a zero
