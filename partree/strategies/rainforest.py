"""RainForest (Gehrke, Ramakrishnan and Ganti, 1998), over row shards.

A rank holds its own rows, unsorted. At each level it sends them down the tree so far, and fills
each open node's AVC-group: a table of class counts for each value of each attribute.
To find splits it sends each group to the rank that adds it up. To apply them it sends nothing.

As in RF-Hybrid, the same rows are read again while a level's groups fit in memory. When they do
not, the rows are written out as partitions whose groups do. The paper fills some groups on the
way, chosen as a knapsack; here they are the first partition's. Rows are also written out once most
of them lie in closed leaves.

As in RF-Vertical, attributes of many values go with the class to a projection, and are then taken
one at a time. Such an AVC-set is about as long as the rows, so it is sorted across the ranks, and
need not fit in memory.

As in the paper, a node whose rows are few enough is finished by an in-memory algorithm.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from partree.data.shard import Rows
from partree.engine.algorithm import BINARY, Algorithm
from partree.engine.buckets.choosing import rows_that_fit
from partree.engine.buckets.exact_tables import search_tables
from partree.engine.buckets.growing import grow_in_memory
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.attribute_list import row_ids_of
from partree.engine.lists.building import build_lists
from partree.engine.lists.counted_columns import find_counted, listed_columns, with_codes
from partree.engine.lists.search import Offer, SplitSearch
from partree.engine.lists.split_lists import group_by_node
from partree.engine.loop import grow
from partree.engine.routing import Router, routed, router
from partree.engine.subtrees.finishing import Finisher
from partree.engine.subtrees.handoff import Handoff, rows_for_even_shares
from partree.engine.task import Grown, Task
from partree.kernels.counted import Counted, count_rows
from partree.options import MAX_ROWS
from partree.storage.store import Block

_IN_MEMORY_ROWS = 10_000  # the paper's experiments finish a node of this size in memory
_LEAST_OPEN_SHARE = 0.25  # a partition is written anew once fewer of its rows are in open nodes


class Partition(NamedTuple):
    """This rank's rows of a run of open nodes, and of nodes that closed since it was written."""

    nodes: range  # their numbers in the frontier
    rows: int  # on all ranks, in open nodes or not
    blocks: list[Block]


class RainForest:
    """Counts the columns of few values into AVC-groups, and sorts the *large* ones every level."""

    def __init__(self, task: Task, counted: Counted, nodes: int) -> None:
        self._task = task
        self._counted = counted
        self._large = listed_columns(task.shard.schema, counted)
        self._partitions = [Partition(range(nodes), task.shard.total_rows, task.shard.blocks)]
        # A group is held as it is filled, as it is received, and as a sum.
        group_bytes = 3 * 4 * len(counted.values) * task.shard.n_classes
        self._most_groups = min(max(task.shard.store.budget // (2 * group_bytes + 1), 1), MAX_ROWS)
        self.partitions_written = 0

    def find_splits(self, frontier: Frontier) -> Decisions:
        """Collective. Search the AVC-groups, and then each large column of the projection."""
        shard, comm = self._task.shard, self._task.comm
        search = SplitSearch(frontier, self._task.scoring, comm)
        projection = shard.with_rows(self._count(frontier, search), len(frontier), comm)
        for column in self._large:
            (avc_set,) = build_lists(projection, comm, "rows", "node and label", [column])
            if len(frontier) > 1:
                places = range(len(avc_set.stretches))
                # These entries have the row's open node in the field for its id.
                nodes = (row_ids_of(avc_set.read(place, with_values=False)) for place in places)
                group_by_node(avc_set, nodes, len(frontier))
            search.scan([Offer(avc_set, avc_set.read)])
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        """Pass each partition on to its nodes' open children, and drop those that have none."""
        open_children = np.cumsum((descent.child_pairs >= 0).sum(axis=1)).tolist()
        first_child = [0, *open_children]
        moved = (
            each._replace(nodes=range(first_child[each.nodes.start], first_child[each.nodes.stop]))
            for each in self._partitions
        )
        self._partitions = [each for each in moved if each.nodes]

    def _count(self, frontier: Frontier, search: SplitSearch) -> Iterator[Rows]:
        """Collective. Fill and search the AVC-groups, while yielding the projection of the rows.

        The projection has the large columns, the labels and the open nodes. Its other columns are
        empty.
        """
        shard, large = self._task.shard, set(self._large)
        yield shard.no_rows
        for nodes, parts in self._schedule(frontier):
            groups = np.zeros((len(nodes), len(self._counted.values), shard.n_classes), np.int32)
            for rows in parts:
                own = with_codes(self._counted, shard.schema, rows.columns)
                flat = groups.reshape(-1, shard.n_classes)
                count_rows(own, rows.labels, rows.open_nodes - nodes.start, flat)
                if large:
                    columns = [c if i in large else c[:0] for i, c in enumerate(rows.columns)]
                    yield rows._replace(columns=columns)
            if groups.size:
                search_tables(search, self._counted, groups, nodes.start, self._task.comm)

    def _schedule(self, frontier: Frontier) -> Iterator[tuple[range, Iterable[Rows]]]:
        """Yield runs of nodes whose groups fit in memory together, each with its rows.

        A partition that has too many nodes, or too few open rows, is written out anew as its rows
        are read. So the caller must read all of a run's rows before it takes the next run.
        """
        open_nodes_of = router(*frontier.locate(), self._task.shard.schema)
        waiting, self._partitions = self._partitions[::-1], []
        while waiting:
            partition = waiting.pop()
            nodes, parts = partition.nodes, _scan(partition, open_nodes_of)
            open_rows = frontier.rows[nodes.start : nodes.stop].sum()
            if len(nodes) > self._most_groups or open_rows < _LEAST_OPEN_SHARE * partition.rows:
                runs = [
                    nodes[i : i + self._most_groups]
                    for i in range(0, len(nodes), self._most_groups)
                ]
                new = [Partition(r, int(frontier.rows[r.start : r.stop].sum()), []) for r in runs]
                partition, parts = new[0], self._write(parts, new)
                waiting += new[:0:-1]
                self.partitions_written += len(new)
            self._partitions.append(partition)
            yield partition.nodes, parts

    def _write(self, parts: Iterable[Rows], partitions: list[Partition]) -> Iterator[Rows]:
        """Write each row to the partition of its node, and yield the first partition's rows."""
        for rows in parts:
            places = (rows.open_nodes - partitions[0].nodes.start) // self._most_groups
            for place in np.unique(places).tolist():
                own = rows.where(places == place)
                stored = Rows(own.columns, own.labels)  # the next level routes them anew
                partitions[place].blocks.append(self._task.shard.store.keep(*stored.arrays))
                if place == 0:
                    yield own


def _scan(partition: Partition, open_nodes_of: Router) -> Iterator[Rows]:
    """Read a partition's rows that are in open nodes, and find those nodes."""
    return (routed(Rows.of(block.read_all()), open_nodes_of) for block in partition.blocks)


def grow_rainforest(task: Task) -> Grown:
    """Collective. Grow the large nodes by levels, and then the small ones in memory."""
    shard, comm, limits, tree = task.shard, task.comm, task.limits, task.start
    if not len(limits.unfinished(tree)):
        return Grown(tree, shard.schema)
    with comm.meter.phase("setup"):
        counted = find_counted(shard, comm)
    handoff = _handoff(task)
    leaves = np.setdiff1d(limits.unfinished(tree), handoff.leaves_of(tree))
    strategy, finisher = RainForest(task, counted, len(leaves)), Finisher(task, grow_in_memory)
    tree, _ = grow(strategy, task, tree, leaves, handoff.takes)
    choices = {
        "counted_columns": [shard.schema.columns[index].name for index in counted.columns],
        "partitions": strategy.partitions_written,
    }
    del strategy  # its partitions make room for the subtrees' rows
    tree = finisher.finish(tree, handoff.leaves_of(tree), handoff.round_rows)
    return Grown(tree, shard.schema, choices | finisher.choices)


def _handoff(task: Task) -> Handoff:
    """Decide how small a node must be to be finished in memory."""
    shard, limits = task.shard, task.limits
    if task.needs_every_level:
        return Handoff(limits, node_rows=(0,))
    if shard.store.on_disk:
        fit = rows_that_fit(shard)
        most = min(fit, rows_for_even_shares(shard, task.comm.size))
        return Handoff(limits, node_rows=(most,), round_rows=fit)
    return Handoff(limits, node_rows=(min(_IN_MEMORY_ROWS, shard.total_rows // 8),))


ALGORITHM = Algorithm(grow_rainforest, BINARY)
