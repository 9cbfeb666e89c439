"""Send the rows of unfinished leaves to single ranks, and graft on the subtrees that they grow."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Rows
from partree.engine.routing import router
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.subtrees.builder import Batch, build_subtrees
from partree.engine.task import Level, Task
from partree.kernels.depth_first import Nodes
from partree.storage.buckets import Buckets
from partree.tree.grafting import Forest, Places, graft
from partree.tree.splits import Splits, expand_runs
from partree.tree.tree import Tree

Ints = NDArray[np.int32]


class Finisher:
    """Each rank gets a run of the subtrees, and grows as many in each round as fit in memory."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.counted_columns: list[int] = []  # in this rank's latest round
        self.choices = {"subtrees": 0, "subtree_rows": 0}

    def finish(
        self, top: Tree, leaves: Places, most_rows: int, routed: Iterable[Rows] | None = None
    ) -> Tree:
        """Collective. `routed` has the rows with their places among `leaves`, if known."""
        if not len(leaves):
            return top
        comm, sizes = self._task.comm, top.rows[leaves]
        self.choices["subtrees"] += len(leaves)
        self.choices["subtree_rows"] += int(sizes.sum())
        owners = (np.cumsum(sizes) - sizes // 2 - 1) * comm.size // sizes.sum()
        rounds = _rounds(sizes, owners, most_rows)
        forests: list[Forest] = []
        size = len(top)
        if len(top) == 1:
            self._task.on_level(Level(0, 1, int(sizes[0])))
        with comm.meter.phase("subtrees"):
            for number, rows in enumerate(self._deal(top, leaves, routed, owners, rounds)):
                own = np.flatnonzero((owners == comm.rank) & (rounds == number))
                rows_after = int(sizes[(owners == comm.rank) & (rounds > number)].sum())
                progress = partial(self._progress, top, forests, leaves[own], rows_after)
                nodes = self._build(rows, top, leaves[own], int(own[:1].sum()), progress)
                del rows  # before the next round's are read
                size += int(comm.allreduce(np.array([len(nodes.column)]), "sum")[0])
                refuse_oversized_tree(size, self._task.shard.schema.target, comm)
                forests.append(_gather(nodes, len(own), leaves[rounds == number], comm))
                self._task.on_growth(lambda: graft(top, forests)[0])
            return graft(top, forests)[0]

    def _deal(
        self, top: Tree, leaves: Places, routed: Iterable[Rows] | None, owners: Places, rounds: Ints
    ) -> Iterator[Rows]:
        """This rank's rows for each round."""
        shard, comm = self._task.shard, self._task.comm
        if len(top) == comm.size == 1 and not shard.store.on_disk:
            yield shard.whole()
            return
        if routed is None:
            slots_of = router(top, leaves, shard.schema)
            routed = (rows._replace(slots=slots_of(rows)) for rows in shard.scan())
        buckets = Buckets(shard.store, int(rounds.max()) + 1)
        for rows in shard.store.in_step(routed, shard.no_rows, comm):
            own = _send_to_owners(rows, owners, comm)
            buckets.add(rounds.take(own.slots), *own.arrays)
        for number in range(rounds.max() + 1):
            yield Rows.of(buckets.take(number))

    def _build(
        self, rows: Rows, top: Tree, leaves: Places, first_slot: int, progress: Any
    ) -> Nodes:
        task, root_of_row = self._task, rows.slots - first_slot if len(leaves) > 1 else None
        batch = Batch(
            rows.columns, rows.labels, root_of_row, top.counts[leaves], top.depths[leaves]
        )
        with task.comm.sharing_input_errors():
            nodes, counted = build_subtrees(
                batch, task.shard.schema, task.scoring, task.limits, progress
            )
        self.counted_columns = counted.columns.tolist()
        return nodes

    def _progress(
        self,
        top: Tree,
        forests: list[Forest],
        leaves: Places,
        rows_after: int,
        rows_left: int,
        nodes: Nodes,
    ) -> None:
        def tree_so_far() -> Tree:
            return graft(top, [*forests, _gather(nodes, len(leaves), leaves, Communicator())])[0]

        self._task.on_level(Level(None, 0, rows_after + rows_left))
        self._task.on_growth(tree_so_far)


def _rounds(sizes: Places, owners: Places, most_rows: int) -> Ints:
    """The round of each subtree."""
    rounds, ends = np.zeros(len(sizes), np.int32), starts_of(sizes)
    start = number = 0
    while start < len(sizes):
        number *= start > 0 and owners[start] == owners[start - 1]
        stop = max(int(ends.searchsorted(ends[start] + most_rows, "right")) - 1, start + 1)
        stop = min(stop, int(owners.searchsorted(owners[start], "right")))
        rounds[start:stop] = number
        start, number = stop, number + 1
    return rounds


def _send_to_owners(rows: Rows, owners: Places, comm: Communicator) -> Rows:
    if comm.size == 1:
        return rows.where(rows.slots >= 0)
    chosen = np.flatnonzero(rows.slots >= 0)
    targets = owners.astype(np.uint16 if comm.size <= 2**16 else np.int32)[rows.slots[chosen]]
    chosen = chosen[np.argsort(targets, kind="stable")]
    outgoing = np.bincount(targets, minlength=comm.size)
    slots, incoming = comm.alltoall(rows.slots[chosen], outgoing)

    def dealt(local: NDArray[Any]) -> NDArray[Any]:
        return comm.alltoall(local.take(chosen), outgoing, incoming)[0]

    return Rows(list(map(dealt, rows.columns)), dealt(rows.labels), slots)


def _gather(own: Nodes, own_roots: int, leaves: Places, comm: Communicator) -> Forest:
    """Collective. The ranks' roots, in rank order, are for `leaves`."""
    n_roots, _ = comm.allgather(np.array([own_roots]))
    offsets = starts_of(comm.allgather(np.array([len(own.column)]))[0])
    members = own.members + np.array([offsets[comm.rank], 0, 0], np.int32)
    own = own._replace(first_child=own.first_child + int(offsets[comm.rank]), members=members)
    nodes = Nodes._make(comm.allgather(array)[0] for array in own)
    splits = Splits.binary(nodes.column, nodes.cut, nodes.missing_branch, nodes.members)
    roots = expand_runs(offsets[:-1], n_roots)
    return Forest(splits, nodes.counts, nodes.first_child, roots, leaves)
