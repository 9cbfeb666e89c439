"""The count tables of the open nodes, over this rank's own rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import LABELS, Shard
from partree.engine.frontier import Descent
from partree.engine.lists.counted_columns import with_codes
from partree.engine.lists.search import SplitSearch
from partree.kernels import counted as kernels
from partree.kernels.counted import Counted, OwnRows
from partree.storage.store import Block

Ints = NDArray[np.int32]


class CountTables:
    """Only the rows of smaller children are ever moved or counted."""

    def __init__(self, shard: Shard, counted: Counted) -> None:
        """`counted` has the codes of a shard that is in memory."""
        self._counted = counted
        self._store = shard.store
        self._first_row = shard.first_row
        self._room = np.empty(max(each.lengths[LABELS] for each in shard.blocks) + 1, np.int32)
        self._open_groups = np.arange(shard.nodes, dtype=np.int32)  # by slot
        self._subtree_of_group = np.full(shard.nodes, -1, np.int32)
        self._tables = np.zeros((shard.nodes, len(counted.values), shard.n_classes), np.int32)
        self._coded: list[Block] = []  # for each of the shard's blocks: codes and labels
        self._groups: list[Block] = []
        for columns, labels, slots in shard.scan():
            own = with_codes(counted, shard.schema, columns) if shard.store.on_disk else counted
            kernels.count_rows(own, labels, slots, self._tables.reshape(-1, shard.n_classes))
            self._coded.append(shard.store.keep(own.codes, labels))
            self._groups.append(
                shard.store.keep(slots.copy() if len(slots) else np.zeros_like(labels))
            )

    def offer(self, search: SplitSearch) -> None:
        """Collective."""
        search.scan_counted(self._counted, self._tables)

    def rows_of_smaller_children(self, descent: Descent) -> Iterator[Ints]:
        """This rank's, in the nodes that a counted column won."""
        counted, splits, groups = self._counted, descent.splits, len(self._subtree_of_group)
        won = np.flatnonzero(np.isin(splits.column, counted.columns))
        if not won.size:
            return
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
        for own, rows in self._scan():
            count = kernels.counted_rows_taking(own, rows, choice, tested, taking, self._room)
            yield self._room[:count].copy()

    def split(self, marks: NDArray[np.uint8], descent: Descent) -> None:
        """`marks` has a bit for each row, which is set in the smaller children."""
        parents = np.flatnonzero(descent.splits.n_branches)
        groups, old = self._open_groups[parents], len(self._subtree_of_group)
        new_group, table_of = np.empty(old, np.int32), np.empty(old, np.int32)
        new_group[groups], table_of[groups] = old + np.arange(len(parents)), np.arange(len(parents))
        smaller = np.zeros((len(parents), *self._tables.shape[1:]), np.int32)
        flat = smaller.reshape(-1, smaller.shape[2])
        for place, (own, rows) in enumerate(self._scan()):
            kernels.move_marked(own, rows, marks, new_group, table_of, flat)
            self._groups[place] = self._store.keep(rows.groups)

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

    def subtrees_of_rows(self) -> Iterator[Ints]:
        """By block. Children that were left for later are numbered in order. Other rows get -1."""
        subtree_of_group = self._subtree_of_group
        return (subtree_of_group.take(block.read(0)) for block in self._groups)

    def _scan(self) -> Iterator[tuple[Counted, OwnRows]]:
        first_row = self._first_row
        for place, block in enumerate(self._coded):
            codes, labels = block.read_all()
            groups = self._groups[place].read(0)
            yield self._counted._replace(codes=codes), OwnRows(first_row, labels, groups)
            first_row += len(labels)
