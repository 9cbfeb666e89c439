"""SPRINT (Shafer, Agrawal and Mehta, 1996).

A rank holds a section of every attribute list, split by node, with a label in each entry, and the
whole probe structure. There is no class list.
To find splits it sends only per-node counts and candidates.
To apply them it sends every rank the row ids that its entries of the winning lists put in the
smaller child. Each rank builds the probe from them all, and splits its other lists by probing it.

The paper's probe is a hash table for each node. Here it is one bit for each row, for a whole level.
If that does not fit the budget, it is built for one batch of row ids at a time.
"""

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.engine.algorithm import BINARY, EITHER_LAYOUT, Algorithm, by_levels
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.search import SplitSearch
from partree.engine.lists.split_lists import RowBatch, SplitLists
from partree.kernels import probe
from partree.kernels.scoring import LEFT, Scoring
from partree.options import Layout
from partree.storage.budget import with_lists


class Sprint:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        self._comm = comm
        self._scoring = scoring
        self._store = shard.store
        self._attribute_lists = SplitLists(shard, comm, layout)
        step = shard.store.room_for(1 / 8)  # the rows whose bits fit in the probe at once
        self._batches = [
            range(shard.total_rows)[i : i + step] for i in range(0, shard.total_rows, step)
        ]
        self._probe = np.empty(len(self._batches[0]) // 8 + 1, np.uint8)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        search.scan(self._attribute_lists.offers)
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        if len(self._batches) == 1:
            self._build_probe(self._batches[0], descent)
            self._attribute_lists.split_by_probe(self._probe, descent)
            return
        probes = (self._build_probe(rows, descent) for rows in self._batches)
        marks = self._attribute_lists.look_up_in_batches(probes, np.uint8)
        # A mark means the smaller child, so it is the branch itself unless that is the left one.
        marks_left = (descent.smaller_child == LEFT).astype(np.uint8)
        for index, attribute in enumerate(self._attribute_lists.lists):
            stretches = (
                (lists, block.read(0) ^ np.repeat(marks_left, np.diff(lists.starts)))
                for lists, block in zip(attribute.scan(), marks[index], strict=True)
            )
            self._attribute_lists.split_by_branches(index, stretches, descent)

    def _build_probe(self, batch: range, descent: Descent) -> RowBatch:
        """Collective. Set the probe's bit for each row of this batch that goes to a smaller child.

        Returns the batch, and a function that reads the probe until the next call overwrites it.
        """
        own = self._attribute_lists.rows_of_smaller_children(descent)
        if len(self._batches) > 1:
            own = (rows[(rows >= batch.start) & (rows < batch.stop)] - batch.start for rows in own)
        self._probe.fill(0)
        for rows in self._store.in_batches(own, self._comm):
            probe.mark_rows(self._comm.allgather(rows)[0], self._probe)
        return batch, lambda rows: self._probe[rows >> 3] >> (rows & 7) & 1


ALGORITHM = Algorithm(
    by_levels(Sprint),
    BINARY,
    layouts=EITHER_LAYOUT,
    memory=with_lists(replicated_bytes=3),
)
