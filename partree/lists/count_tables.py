"""The count tables of the open nodes, over this rank's own rows."""

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, even_blocks
from partree.data.shard import Shard
from partree.growth.frontier import Descent
from partree.kernels import counted as kernels
from partree.kernels.counted import Counted, OwnRows
from partree.lists.search import SplitSearch

Ints = NDArray[np.int32]


class CountTables:
    """Only the rows of smaller children are ever moved or counted."""

    def __init__(self, shard: Shard, counted: Counted, comm: Communicator) -> None:
        self._counted = counted
        self._comm = comm
        self._rows = OwnRows(shard.first_row, shard.labels, np.zeros_like(shard.labels))
        self._room = np.empty(len(shard.labels) + 1, np.int32)
        self._open_groups = np.zeros(1, np.int32)  # by slot
        self._subtree_of_group = np.full(1, -1, np.int32)
        self._tables = np.zeros((1, len(counted.values), shard.n_classes), np.int32)
        kernels.count_rows(counted, shard.labels, self._tables[0])

    def offer(self, search: SplitSearch) -> None:
        """Collective. Each rank adds up and searches the tables of one run of nodes."""
        comm, (nodes, slots, classes) = self._comm, self._tables.shape
        if slots:
            first_nodes = even_blocks(nodes, comm.size)
            sizes = np.diff(first_nodes)
            tables, _ = comm.alltoall(self._tables, sizes, np.full(comm.size, sizes[comm.rank]))
            sums = tables.reshape(comm.size, -1, classes).sum(axis=0, dtype=np.int32)
            search.scan_counted(self._counted, sums, int(first_nodes[comm.rank]))

    def rows_of_smaller_children(self, descent: Descent) -> Ints:
        """This rank's, in the nodes that a counted column won."""
        counted, splits, groups = self._counted, descent.splits, len(self._subtree_of_group)
        won = np.flatnonzero(np.isin(splits.column, counted.columns))
        if not won.size:
            return self._room[:0]
        places = np.searchsorted(counted.columns, splits.column[won])
        width = np.diff(counted.first_slots).max()
        values = counted.values.take(
            counted.first_slots[places, None] + np.arange(width), mode="clip"
        )
        branches = np.zeros((len(splits), width), np.int32)
        by_cut = values > splits.cut[won, None]
        branches[won] = np.where(np.isnan(values), splits.missing_branch[won, None], by_cut)
        owners = np.repeat(np.arange(len(splits)), splits.n_codes)
        is_counted = np.isin(owners, won)
        branches[owners[is_counted], splits.codes[is_counted]] = splits.code_branches[is_counted]

        # Other groups share one empty row, so that a table for each is not needed.
        choice = np.zeros(groups, np.int32)
        choice[self._open_groups[won]] = np.arange(1, len(won) + 1)
        taking = np.zeros((len(won) + 1, width), np.uint8)
        taking[1:] = branches[won] == descent.smaller_child[won, None]
        tested = np.concatenate([[0], places]).astype(np.int32)
        return self._room[
            : kernels.counted_rows_taking(counted, self._rows, choice, tested, taking, self._room)
        ]

    def split(self, marks: NDArray[np.uint8], descent: Descent) -> None:
        """`marks` has a bit for each row, which is set in the smaller children."""
        parents = np.flatnonzero(descent.splits.n_branches)
        groups, old = self._open_groups[parents], len(self._subtree_of_group)
        new_group, table_of = np.empty(old, np.int32), np.empty(old, np.int32)
        new_group[groups], table_of[groups] = old + np.arange(len(parents)), np.arange(len(parents))
        smaller = np.zeros((len(parents), *self._tables.shape[1:]), np.int32)
        flat = smaller.reshape(-1, smaller.shape[2])
        kernels.move_marked(self._counted, self._rows, marks, new_group, table_of, flat)

        # Children stand in pairs: find each one among all the smaller and then all the larger.
        is_larger = descent.smaller_child[parents, None] != np.arange(2)
        order = (np.arange(len(parents))[:, None] + len(parents) * is_larger).ravel()
        child_groups = np.concatenate([new_group[groups], groups])[order]
        is_open, later = descent.child_slots >= 0, descent.left_for_later
        self._tables = np.concatenate([smaller, self._tables[parents] - smaller])[order[is_open]]
        self._open_groups = child_groups[is_open]
        first = self._subtree_of_group.max() + 1
        self._subtree_of_group = np.pad(
            self._subtree_of_group, (0, len(parents)), constant_values=-1
        )
        self._subtree_of_group[child_groups[later]] = first + np.arange(later.sum())

    def subtree_of_row(self) -> Ints:
        """The children that were left for later are numbered in order. Other rows get -1."""
        return self._subtree_of_group.take(self._rows.groups)
