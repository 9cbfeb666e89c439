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
from partree.kernels.scoring import Scoring
from partree.lists.attribute_list import build_lists
from partree.lists.search import SplitSearch
from partree.lists.split_lists import SplitLists
from partree.options import Layout


class Sprint:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        self._comm = comm
        self._scoring = scoring
        self._attribute_lists = SplitLists(build_lists(shard, comm, layout, True), comm)
        self._probe = np.empty(shard.total_rows // 8 + 1, np.uint8)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        search.scan(self._attribute_lists.offers)
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        own_rows = np.concatenate(list(self._attribute_lists.rows_of_smaller_children(descent)))
        all_rows, _ = self._comm.allgather(own_rows)
        self._probe.fill(0)
        probe.mark_rows(all_rows, self._probe)
        self._attribute_lists.split_by_probe(self._probe, descent)
