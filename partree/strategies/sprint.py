"""SPRINT (Shafer, Agrawal and Mehta, 1996).

A rank holds a section of every attribute list, split by node, with a label in each entry, and the
whole probe structure. There is no class list.
To find splits it sends only per-node counts and candidates.
To apply them it sends every rank the row ids that its entries of the winning lists put in the
smaller child. Each rank builds the probe from them all, and splits its other lists by probing it.

The paper's probe is a hash table for each node. Here it is one bit for each row, for a whole level.
"""

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.growth.frontier import Decisions, Descent, Frontier
from partree.kernels import probe
from partree.kernels.entries import NodeLists
from partree.kernels.scoring import Scoring
from partree.lists.attribute_list import build_lists
from partree.lists.search import Offer, SplitSearch


class Sprint:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator) -> None:
        self._comm = comm
        self._scoring = scoring
        self._attribute_lists = build_lists(shard, comm, with_labels=True)
        sizes = [len(attribute.entries) for attribute in self._attribute_lists]
        self._node_starts = [np.array([0, size]) for size in sizes]
        self._probe = np.empty(shard.total_rows // 8 + 1, np.uint8)
        self._spare = np.empty(max(sizes) + 1, np.int64)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        search.scan([Offer(each, self._node_lists(each.column)) for each in self._attribute_lists])
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        smaller_child = np.zeros(len(descent.splits), np.int32)
        smaller_child[descent.splits.n_branches > 0] = descent.child_rows.reshape(-1, 2).argmin(1)

        own_rows, room = [], self._spare.view(np.int32)
        for column in descent.winning_columns:
            tests = self._attribute_lists[column].tests(descent.splits)
            count = probe.rows_taking(self._node_lists(column), tests, smaller_child, room)
            own_rows.append(room[:count].copy())
        all_rows, _ = self._comm.allgather(np.concatenate(own_rows))
        self._probe.fill(0)
        probe.mark_rows(all_rows, self._probe)

        for column in range(len(self._attribute_lists)):
            lists, starts = self._node_lists(column), np.empty(len(descent.frontier) + 1, np.int64)
            probe.split_lists(
                lists, self._probe, smaller_child, descent.slot_pairs, self._spare, starts
            )
            self._node_starts[column] = starts

    def _node_lists(self, column: int) -> NodeLists:
        attribute = self._attribute_lists[column]
        return attribute.by_node(attribute.entries, self._node_starts[column])
