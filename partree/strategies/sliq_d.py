"""SLIQ/D: parallel SLIQ with the class list distributed (Shafer, Agrawal and Mehta, 1996).

A rank holds a section of every attribute list, and the class list of its own block of rows.
To find splits it asks the owner of each entry's row for its (class, leaf), anew at every level, in
one batch for each list and owner. Categorical lists never left their rows, so they ask nothing.
To apply them it sends (row id, new leaf) to the row's owner.

An entry is dropped once an answer says that its leaf is closed, so it is asked about one last time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Shard
from partree.growth.frontier import Decisions, Descent, Frontier
from partree.kernels import dealing
from partree.kernels.scoring import Scoring
from partree.lists.attribute_list import AttributeList
from partree.lists.class_list import ClassList, SliqLists

Ints = NDArray[np.int32]


class _Batches(NamedTuple):
    order: NDArray[np.int64]  # that groups items by their rows' owners
    sizes: NDArray[np.int64]  # (ranks,)


class SliqD:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator) -> None:
        self._comm = comm
        self._first_rows = shard.first_rows
        self._attribute_lists = SliqLists(shard, scoring, comm)
        self._class_list = ClassList(shard.labels, shard.first_row, shard.n_classes)

    def find_splits(self, frontier: Frontier) -> Decisions:
        return self._attribute_lists.find_splits(frontier, self._look_up)

    def apply_splits(self, descent: Descent) -> None:
        updates = self._attribute_lists.updates(descent)
        order, sizes = self._by_owner(updates[:, 0].copy())
        own_updates, _ = self._comm.send_batches(updates.take(order, axis=0), sizes)
        self._class_list.update(own_updates)

    def _look_up(self, attribute_list: AttributeList, rows: Ints) -> Ints:
        """Collective: while it waits for its own answers, a rank answers the others."""
        if attribute_list.is_categorical or self._comm.size == 1:
            return self._class_list.look_up(rows)
        order, sizes = self._by_owner(rows)
        requests, request_sizes = self._comm.send_batches(rows.take(order), sizes)
        replies = self._class_list.look_up(requests)
        answers, _ = self._comm.send_batches(replies, request_sizes, incoming=sizes)
        records = np.empty_like(rows)
        records[order] = answers
        return records

    def _by_owner(self, rows: Ints) -> _Batches:
        owners, sizes = np.empty_like(rows), np.zeros(self._comm.size, np.int64)
        dealing.find_owners(rows, self._first_rows, owners, sizes)
        order = np.empty(len(rows), np.int64)
        dealing.dealing_order(owners, starts_of(sizes), order)
        return _Batches(order, sizes)
