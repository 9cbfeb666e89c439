"""SPRINT (Shafer, Agrawal and Mehta, 1996).

A rank holds a section of every attribute list, split by node, with a label in each entry, and the
whole probe structure. There is no class list.
To find splits it sends only per-node counts and candidates.
To apply them it sends every rank the row ids that its entries of the winning lists put in the
smaller child. Each rank builds the probe from them all, and splits its other lists by probing it.

The paper's probe is a hash table for each node. Here it is one bit for each row, for a whole level.
"""

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.growth.frontier import Decisions, Descent, Frontier
from partree.kernels import probe
from partree.kernels.scoring import Scoring
from partree.lists.attribute_list import build_lists
from partree.lists.search import BATCH_CELLS, Offer, SplitSearch


class Sprint:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator) -> None:
        self._comm = comm
        self._scoring = scoring
        self._offers = [
            Offer(each, each.by_node(each.entries, np.array([0, len(each.entries)])))
            for each in build_lists(shard, comm, with_labels=True)
        ]
        self._probe = np.empty(shard.total_rows // 8 + 1, np.uint8)
        longest = max(len(offer.lists.entries) for offer in self._offers)
        self._spare = np.empty(longest + 1, np.int64)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        search.scan(self._offers)
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        smaller_child = np.zeros(len(descent.splits), np.int32)
        smaller_child[descent.splits.n_branches > 0] = descent.child_rows.reshape(-1, 2).argmin(1)

        own_rows, room = [], self._spare.view(np.int32)
        for column in descent.winning_columns:
            attribute_list, lists, _ = self._offers[column]
            tests = attribute_list.tests(descent.splits)
            own_rows.append(room[: probe.rows_taking(lists, tests, smaller_child, room)].copy())
        all_rows, _ = self._comm.allgather(np.concatenate(own_rows))
        self._probe.fill(0)
        probe.mark_rows(all_rows, self._probe)
        self._offers = [self._split(offer, smaller_child, descent) for offer in self._offers]

    def _split(self, offer: Offer, marked_branch: NDArray[np.int32], descent: Descent) -> Offer:
        """As in the paper, the class counts that later ranks need are gathered on the way."""
        attribute_list, lists, _ = offer
        totals = descent.frontier.counts
        counting = (
            self._comm.rank < self._comm.size - 1
            and not (attribute_list.is_categorical or attribute_list.has_missing)
            and totals.size * len(self._offers) <= BATCH_CELLS
        )
        counts = np.zeros_like(totals) if counting else totals[:0]
        starts = np.empty(len(totals) + 1, np.int64)
        probe.split_lists(
            lists, self._probe, marked_branch, descent.slot_pairs, self._spare, starts, counts
        )
        return Offer(attribute_list, lists._replace(starts=starts), counts if counting else None)
