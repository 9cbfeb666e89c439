"""SLIQ/D: parallel SLIQ with the class list distributed (Shafer, Agrawal and Mehta, 1996).

A rank holds a section of every attribute list, and the class list of its own block of rows.
To find splits it asks the owner of each entry's row for its (class, leaf), anew at every level, in
one batch for each list and owner. Categorical lists never left their rows, so they ask nothing.
To apply them it sends (row id, new leaf) to the row's owner.

An entry is dropped once an answer says that its leaf is closed, so it is asked about one last time.
"""

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, Sizes
from partree.data.shard import Shard
from partree.engine.algorithm import BINARY, EITHER_LAYOUT, Algorithm, by_levels
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.attribute_list import AttributeList
from partree.engine.lists.class_list import ClassList, SliqLists, first_records
from partree.engine.lists.owners import RowOwners
from partree.kernels.scoring import Scoring
from partree.options import Layout
from partree.storage.budget import with_lists


def class_list_bytes(first_rows: Sizes) -> int:
    """Return the size of the largest rank's part of the class list."""
    return 4 * int(np.diff(first_rows).max())


class SliqD:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        instead = "Use more ranks, or --algorithm auto, sprint, rainforest or boat"
        size = class_list_bytes(shard.first_rows)
        shard.store.require(size, "a rank's part of SLIQ's class list", instead)
        self._attribute_lists = SliqLists(shard, scoring, comm, layout)
        self._class_list = ClassList(first_records(shard), shard.first_row, shard.n_classes)
        self._owners = RowOwners(shard.first_rows, comm, by="point-to-point")

    def find_splits(self, frontier: Frontier) -> Decisions:
        return self._attribute_lists.find_splits(frontier, self._look_up)

    def apply_splits(self, descent: Descent) -> None:
        self._class_list.update(map(self._owners.tell, self._attribute_lists.updates(descent)))

    def _look_up(self, attribute_list: AttributeList, rows: NDArray[np.int32]) -> NDArray[np.int32]:
        if attribute_list.is_with_its_rows:
            return self._class_list.look_up(rows)
        return self._owners.ask(rows, self._class_list.look_up)


ALGORITHM = Algorithm(
    by_levels(SliqD),
    BINARY,
    layouts=EITHER_LAYOUT,
    memory=with_lists(on_disk=class_list_bytes),
)
