"""partree's own strategy, which takes every shortcut that leaves the tree as it is.

Columns of few values are counted over a rank's own rows, and never sorted. The others have lists
that are split with their nodes, as in SPRINT. They are whole if that gives each rank about as many,
and otherwise cut into sections.
To find splits a rank sends per-node counts and candidates.
To apply them the ranks share one bit for each row, or the smaller children's row ids if those are
fewer bytes.
A small node leaves the shared levels. At the end its rows go to one rank, which grows its subtree
depth first with no messages. On one rank, that is the whole tree. On disk, it is any node whose
rows fit in memory.
"""

from itertools import chain
from typing import Any

import numpy as np

from partree.comm.communicator import Communicator, Sizes
from partree.data.shard import Shard
from partree.engine.algorithm import BINARY, EITHER_LAYOUT, SUBTREE_KERNELS, Algorithm
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.count_tables import CountTables
from partree.engine.lists.counted_columns import encode_counted, find_counted, listed_columns
from partree.engine.lists.search import SplitSearch
from partree.engine.lists.split_lists import SplitLists
from partree.engine.loop import grow
from partree.engine.routing import rows_of_leaves
from partree.engine.subtrees.finishing import Finisher
from partree.engine.subtrees.handoff import Handoff
from partree.engine.task import Grown, Task
from partree.kernels import probe
from partree.kernels.counted import Counted
from partree.kernels.entries import most_keys, packing_for
from partree.options import Layout
from partree.storage.budget import with_lists

_SORTING_BYTES = 32  # for each row of a whole list, beyond what its rank's own rows allow for
_MOST_IDLE = 0.1  # the share of the ranks' time that whole lists may waste


def choose_layout(lists: int, ranks: int, rows: int, classes: int) -> Layout:
    whole_lists_fit = rows <= most_keys(packing_for(rows, classes))
    return "columns" if whole_lists_fit and -lists % ranks <= _MOST_IDLE * lists else "rows"


def sends_bits(marked_rows: float, total_rows: int) -> bool:
    """An all-reduce moves its bytes twice."""
    return 4 * marked_rows > 2 * total_rows / 8


def probe_bytes(first_rows: Sizes) -> int:
    """A bit for each row, and a copy of them for the all-reduce."""
    return int(first_rows[-1]) // 4


class SharedLevels:
    def __init__(self, shard: Shard, counted: Counted, task: Task) -> None:
        instead = "Use --algorithm sprint, rainforest or boat"
        shard.store.require(probe_bytes(shard.first_rows), "auto's bit for each row", instead)
        self._comm = task.comm
        self._scoring = task.scoring
        self._store = shard.store
        self._total_rows = shard.total_rows
        listed = listed_columns(shard.schema, counted)
        self.layout: Layout = task.options.layout or "rows"
        if not task.options.layout and shard.total_rows <= shard.store.room_for(_SORTING_BYTES):
            self.layout = choose_layout(
                len(listed), task.comm.size, shard.total_rows, shard.n_classes
            )
        self._attribute_lists = SplitLists(shard, task.comm, self.layout, listed)
        self.count_tables = CountTables(shard, counted)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        self.count_tables.offer(search)
        search.scan(self._attribute_lists.offers)
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        own = chain(
            self._attribute_lists.rows_of_smaller_children(descent),
            self.count_tables.rows_of_smaller_children(descent),
        )
        marks = np.zeros(self._total_rows // 8 + 1, np.uint8)
        if sends_bits(descent.child_rows.reshape(-1, 2).min(axis=1).sum(), self._total_rows):
            for rows in own:
                probe.mark_rows(rows, marks)
            marks = self._comm.allreduce(marks, "sum")  # no two ranks set the same bit
        else:
            for rows in self._store.in_batches(own, self._comm):
                probe.mark_rows(self._comm.allgather(rows)[0], marks)
        self._attribute_lists.split_by_probe(marks, descent)
        self.count_tables.split(marks, descent)


def grow_auto(task: Task) -> Grown:
    """Collective."""
    shard, comm, limits, tree = task.shard, task.comm, task.limits, task.start
    finisher, layout, shared_levels = Finisher(task), None, 0
    handoff, counted = Handoff(limits, shard.total_rows, 0, least_levels=1), None
    if comm.size > 1 or shard.store.on_disk or task.needs_every_level:
        with comm.meter.phase("setup"):
            counted = _counted(shard, comm)
        handoff = Handoff.for_job(limits, shard, counted, comm.size)
    if task.needs_every_level:
        handoff = Handoff(limits, 0, 0)
    tree = finisher.finish(tree, handoff.leaves_of(tree), handoff.most_rows)
    leaves = np.setdiff1d(limits.unfinished(tree), handoff.leaves_of(tree))
    if counted and len(leaves):
        with comm.meter.phase("setup"):
            own = rows_of_leaves(shard, tree, leaves, comm)
            shared = SharedLevels(own, counted if own is shard else _counted(own, comm), task)
        tree, leaves = grow(shared, task, tree, leaves, handoff.takes)
        subtrees, layout = shared.count_tables.subtrees_of_rows(), shared.layout
        shared_levels = tree.depth
        del shared  # its lists make room for the subtrees'
        routed = (rows._replace(slots=next(subtrees)) for rows in own.scan())
        tree = finisher.finish(tree, leaves, handoff.most_rows, routed)
    counted_columns = counted.columns if counted else finisher.counted_columns
    choices: dict[str, Any] = {
        "counted_columns": [shard.schema.columns[index].name for index in counted_columns],
        "layout": layout,
        "shared_levels": shared_levels,
        **finisher.choices,
    }
    return Grown(tree, shard.schema, choices)


def _counted(shard: Shard, comm: Communicator) -> Counted:
    if shard.store.on_disk:
        return find_counted(shard, comm)
    return encode_counted(shard.schema, shard.whole().columns, comm)


ALGORITHM = Algorithm(
    grow_auto,
    BINARY,
    SUBTREE_KERNELS,
    kernels_alone=("depth_first", "sorting", "coding"),
    layouts=EITHER_LAYOUT,
    memory=with_lists(on_disk=probe_bytes),
)
