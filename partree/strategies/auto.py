"""partree's own strategy, which takes every shortcut that leaves the tree as it is.

Columns of few values are counted over a rank's own rows, and never sorted. The others have lists
that are split with their nodes, as in SPRINT. They are whole if that gives each rank about as many,
and otherwise cut into sections.
To find splits a rank sends per-node counts and candidates.
To apply them the ranks share one bit for each row, or the smaller children's row ids if those are
fewer bytes.
A small node leaves the shared levels. At the end its rows go to one rank, which grows its subtree
depth first with no messages. On one rank, that is the whole tree.
"""

from typing import Any

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.growth.frontier import Decisions, Descent, Frontier
from partree.growth.loop import Grown, Level, Limits, OnLevel, grow, start_binary
from partree.kernels import probe
from partree.kernels.counted import Counted
from partree.kernels.entries import most_keys, packing_for
from partree.kernels.scoring import Scoring
from partree.lists.attribute_list import build_lists
from partree.lists.count_tables import CountTables
from partree.lists.counted_columns import encode_counted, listed_columns
from partree.lists.search import SplitSearch
from partree.lists.split_lists import SplitLists
from partree.options import Layout, Options
from partree.subtrees.builder import Batch, build_subtrees
from partree.subtrees.handoff import Handoff, deal_subtrees, graft
from partree.tree.splits import Splits
from partree.tree.tree import Tree

_MOST_IDLE = 0.1  # the share of the ranks' time that whole lists may waste


def choose_layout(lists: int, ranks: int, rows: int, classes: int) -> Layout:
    whole_lists_fit = rows <= most_keys(packing_for(rows, classes))
    return "columns" if whole_lists_fit and -lists % ranks <= _MOST_IDLE * lists else "rows"


def sends_bits(marked_rows: float, total_rows: int) -> bool:
    """An all-reduce moves its bytes twice."""
    return 4 * marked_rows > 2 * total_rows / 8


class SharedLevels:
    def __init__(
        self,
        shard: Shard,
        counted: Counted,
        scoring: Scoring,
        comm: Communicator,
        layout: Layout | None,
    ) -> None:
        self._comm = comm
        self._scoring = scoring
        self._total_rows = shard.total_rows
        listed = listed_columns(shard.schema, counted)
        self.layout = layout or choose_layout(
            len(listed), comm.size, shard.total_rows, shard.n_classes
        )
        self._attribute_lists = SplitLists(
            build_lists(shard, comm, self.layout, True, listed), comm
        )
        self.count_tables = CountTables(shard, counted, comm)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        self.count_tables.offer(search)
        search.scan(self._attribute_lists.offers)
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        from_lists = self._attribute_lists.rows_of_smaller_children(descent)
        rows = np.concatenate([*from_lists, self.count_tables.rows_of_smaller_children(descent)])
        marks = np.zeros(self._total_rows // 8 + 1, np.uint8)
        if sends_bits(descent.child_rows.reshape(-1, 2).min(axis=1).sum(), self._total_rows):
            probe.mark_rows(rows, marks)
            marks = self._comm.allreduce(marks, "sum")  # no two ranks set the same bit
        else:
            probe.mark_rows(self._comm.allgather(rows)[0], marks)
        self._attribute_lists.split_by_probe(marks, descent)
        self.count_tables.split(marks, descent)


def grow_auto(shard: Shard, options: Options, comm: Communicator, on_level: OnLevel) -> Grown:
    """Collective."""
    limits, (root_counts, scoring) = Limits.of(options), start_binary(shard, options, comm)
    top = Tree(Splits.leaves(1), root_counts[np.newaxis], np.zeros(1, bool))
    subtree_of_row, layout, counted = np.zeros(len(shard.labels), np.int32), None, None
    handoff = Handoff(limits, shard.total_rows, 0, least_levels=1)
    if comm.size > 1:
        with comm.meter.phase("setup"):
            counted = encode_counted(shard.schema, shard.columns, comm)
        handoff = Handoff.for_job(limits, shard, counted, comm.size)
    if counted and (limits.may_split(top.counts, 0) & ~handoff.takes(top.counts, 0))[0]:
        with comm.meter.phase("setup"):
            shared = SharedLevels(shard, counted, scoring, comm, options.layout)
        top = grow(shared, root_counts, limits, comm.meter, on_level, handoff.takes)
        subtree_of_row, layout = shared.count_tables.subtree_of_row(), shared.layout
        del shared  # its lists make room for the subtrees'
    else:
        on_level(Level(0, 1, shard.total_rows))

    leaves, depths = handoff.leaves_of(top)
    tree = top
    if len(leaves):
        with comm.meter.phase("subtrees"):
            batch = Batch(shard.columns, shard.labels, None, top.counts[leaves], depths)
            if comm.size > 1:
                batch = deal_subtrees(shard, subtree_of_row, batch.counts, depths, comm)
            with comm.sharing_input_errors():
                nodes, counted_here = build_subtrees(
                    batch,
                    shard.schema,
                    scoring,
                    limits,
                    lambda rows: on_level(Level(None, 0, rows)),
                )
            counted = counted or counted_here
            tree = graft(top, leaves, nodes, len(batch.counts), comm)
    names = [shard.schema.columns[index].name for index in counted.columns] if counted else []
    choices: dict[str, Any] = {
        "counted_columns": names,
        "layout": layout,
        "shared_levels": top.depth,
        "subtrees": len(leaves),
        "subtree_rows": int(top.rows[leaves].sum()),
    }
    return Grown(tree, shard.schema, choices)
