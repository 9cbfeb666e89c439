"""SLIQ/R: parallel SLIQ with the class list replicated (Shafer, Agrawal and Mehta, 1996).

A rank holds a section of every attribute list, and the whole class list.
To find splits it sends only per-node counts and candidates: its look-ups are local.
To apply them it broadcasts (row id, new leaf) for each of its entries in a winning list, and
applies the updates of all ranks.

On one rank this is serial SLIQ. The paper drops the entries of closed leaves when that pays;
here it is done at every level, during the look-ups.
"""

import numpy as np

from partree.comm.communicator import Communicator, Sizes
from partree.data.shard import Shard
from partree.engine.algorithm import BINARY, EITHER_LAYOUT, Algorithm, by_levels
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.class_list import ClassList, SliqLists, first_records
from partree.kernels.scoring import Scoring
from partree.options import Layout
from partree.storage.budget import with_lists


def class_list_bytes(first_rows: Sizes) -> int:
    """Return the size of the class list, plus on several ranks the part that one contributes."""
    own_rows = int(np.diff(first_rows).max()) if len(first_rows) > 2 else 0
    return 4 * (int(first_rows[-1]) + own_rows)


class SliqR:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        instead = "Use --algorithm auto, sprint, rainforest or boat, or sliq-d on more ranks"
        shard.store.require(class_list_bytes(shard.first_rows), "SLIQ's class list", instead)
        self._comm = comm
        self._attribute_lists = SliqLists(shard, scoring, comm, layout)
        self._class_list = ClassList(comm.allgather(first_records(shard))[0], 0, shard.n_classes)

    def find_splits(self, frontier: Frontier) -> Decisions:
        return self._attribute_lists.find_splits(
            frontier, lambda _, rows: self._class_list.look_up(rows)
        )

    def apply_splits(self, descent: Descent) -> None:
        batches = self._attribute_lists.updates(descent)
        self._class_list.update(self._comm.allgather(updates)[0] for updates in batches)


ALGORITHM = Algorithm(
    by_levels(SliqR),
    BINARY,
    layouts=EITHER_LAYOUT,
    memory=with_lists(replicated_bytes=16, on_disk=class_list_bytes),
)
