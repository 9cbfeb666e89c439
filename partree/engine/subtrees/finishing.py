"""Send the rows of unfinished leaves to single ranks, and graft on the subtrees that they grow."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Rows
from partree.engine.routing import router
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.subtrees.builder import Progress
from partree.engine.task import Level, Task
from partree.kernels.arrays import Ints, Places
from partree.kernels.scoring import NO_COLUMN
from partree.storage.buckets import Buckets
from partree.tree.grafting import Subtrees, graft
from partree.tree.splits import Splits
from partree.tree.tree import Tree

# Grows the subtrees of some leaves, in any order. The rows' slots are places among those, or -1.
SubtreeGrower = Callable[[Task, Rows, Tree, Places, Progress], Subtrees]


class Finisher:
    """Each rank gets a run of the subtrees, and grows as many in each round as fit in memory."""

    def __init__(self, task: Task, grow_subtrees: SubtreeGrower) -> None:
        self._task = task
        self._grow_subtrees = grow_subtrees
        self.choices = {"subtrees": 0, "subtree_rows": 0}

    def finish(
        self, top: Tree, leaves: Places, round_rows: int, routed: Iterable[Rows] | None = None
    ) -> Tree:
        """Collective. `routed` has the rows with their places among `leaves`, if known."""
        if not len(leaves):
            return top
        task, comm, sizes = self._task, self._task.comm, top.rows[leaves]
        self.choices["subtrees"] += len(leaves)
        self.choices["subtree_rows"] += int(sizes.sum())
        owners = (np.cumsum(sizes) - sizes // 2 - 1) * comm.size // sizes.sum()
        rounds = _rounds(sizes, owners, round_rows)
        parts: list[Subtrees] = []
        if len(top) == 1:
            task.on_level(Level(0, 1, int(sizes[0])))
        with comm.meter.phase("subtrees"):
            for number, rows in enumerate(self._deal(top, leaves, routed, owners, rounds)):
                own = np.flatnonzero((owners == comm.rank) & (rounds == number))
                rows_after = int(sizes[(owners == comm.rank) & (rounds > number)].sum())
                progress = partial(self._progress, top, parts, rows_after)
                if len(own) and own[0] > 0:
                    rows = rows._replace(slots=rows.slots - np.int32(own[0]))
                with comm.sharing_input_errors():
                    part = self._grow_subtrees(task, rows, top, leaves[own], progress)
                part = part.in_order_of(leaves[own])
                del rows  # before the next round's are read
                node_counts, _ = comm.allgather(np.array([len(part.counts)]))
                size = len(top) + sum(len(each.counts) for each in parts) + node_counts.sum()
                refuse_oversized_tree(int(size), task.shard.schema.target, comm)
                first_node = int(node_counts[: comm.rank].sum())
                parts.append(_gather(part, first_node, leaves[rounds == number], comm))
                task.on_growth(lambda: graft(top, parts)[0])
            return graft(top, parts)[0]

    def _deal(
        self, top: Tree, leaves: Places, routed: Iterable[Rows] | None, owners: Places, rounds: Ints
    ) -> Iterator[Rows]:
        """This rank's rows for each round."""
        shard, comm = self._task.shard, self._task.comm
        is_here = comm.size == 1 and not shard.store.on_disk and not rounds.any()
        if routed is None and is_here and len(top) == 1:
            routed = shard.scan()
        elif routed is None:
            slots_of = router(top, leaves, shard.schema)
            routed = (rows._replace(slots=slots_of(rows)) for rows in shard.scan())
        if is_here:
            yield from routed
            return
        buckets = Buckets(shard.store, int(rounds.max()) + 1)
        for rows in shard.store.in_step(routed, shard.no_rows, comm):
            own = _send_to_owners(rows, owners, comm)
            buckets.add(rounds.take(own.slots), *own.arrays)
        for number in range(rounds.max() + 1):
            yield Rows.of(buckets.take(number))

    def _progress(
        self,
        top: Tree,
        parts: list[Subtrees],
        rows_after: int,
        rows_left: int,
        own_so_far: Callable[[], Subtrees],
    ) -> None:
        self._task.on_level(Level(None, 0, rows_after + rows_left))
        self._task.on_growth(lambda: graft(top, [*parts, own_so_far()])[0])


def _rounds(sizes: Places, owners: Places, round_rows: int) -> Ints:
    """The round of each subtree."""
    rounds, ends = np.zeros(len(sizes), np.int32), starts_of(sizes)
    start = number = 0
    while start < len(sizes):
        if start > 0 and owners[start] != owners[start - 1]:
            number = 0
        stop = max(int(ends.searchsorted(ends[start] + round_rows, "right")) - 1, start + 1)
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


def _gather(own: Subtrees, first_node: int, leaves: Places, comm: Communicator) -> Subtrees:
    """Collective. The ranks' roots, in rank order, are for `leaves`."""

    def joined(part: NDArray[Any]) -> NDArray[Any]:
        return comm.allgather(part)[0]

    column, n_codes = joined(own.splits.column), joined(own.splits.n_codes)
    splits = Splits(
        column,
        n_branches=2 * (column != NO_COLUMN).astype(np.int32),
        cut=joined(own.splits.cut),
        missing_branch=joined(own.splits.missing_branch),
        n_codes=n_codes,
        codes=joined(own.splits.codes),
        code_branches=joined(own.splits.code_branches),
        n_values=np.zeros_like(n_codes),
    )
    first_child, roots = (
        (first_node + each).astype(np.int32) for each in (own.first_child, own.roots)
    )
    return Subtrees(splits, joined(own.counts), joined(first_child), joined(roots), leaves)
