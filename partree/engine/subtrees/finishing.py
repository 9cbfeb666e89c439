"""Send the rows of unfinished leaves to single ranks, and graft on the subtrees that they grow.

Each leaf has an *owner*, the rank that grows its subtree. The owners get runs of leaves with about
equally many rows. They work in *rounds*, and take as many subtrees in each as fit in memory.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.shard import Rows
from partree.engine.routing import router
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.subtrees.builder import SubtreeProgress
from partree.engine.task import Level, Task
from partree.kernels.arrays import Ints, Places
from partree.kernels.scoring import NO_COLUMN
from partree.storage.piles import Piles
from partree.tree.grafting import Subtrees, graft
from partree.tree.splits import Splits
from partree.tree.tree import Tree

# Grows some leaves of a tree, with no messages, and returns their subtrees in any order. The rows'
# `open_nodes` are indexes into those leaves, or -1 for a row to skip.
SubtreeGrower = Callable[[Task, Rows, Tree, Places, SubtreeProgress], Subtrees]


class Finisher:
    """Finishes leaves as subtrees, and counts them in `choices`, for the run report."""

    def __init__(self, task: Task, grow_subtrees: SubtreeGrower) -> None:
        self._task = task
        self._grow_subtrees = grow_subtrees
        self.choices = {"subtrees": 0, "subtree_rows": 0}

    def finish(
        self, top: Tree, leaves: Places, round_rows: int, routed: Iterable[Rows] | None = None
    ) -> Tree:
        """Collective. Grow these leaves of `top` to the end. Every rank gets the whole tree.

        A rank takes about `round_rows` rows in a round. `routed` has this rank's rows, with
        `open_nodes` as indexes into `leaves`. Without it, the shard's rows are sent down `top` to
        find their leaves.
        """
        if not len(leaves):
            return top
        task, comm, sizes = self._task, self._task.comm, top.rows[leaves]
        self.choices["subtrees"] += len(leaves)
        self.choices["subtree_rows"] += int(sizes.sum())
        # With all leaves' rows cut into equal shares, a leaf goes to the rank that has its middle.
        owners = (np.cumsum(sizes) - sizes // 2 - 1) * comm.size // sizes.sum()
        rounds = _rounds(sizes, owners, round_rows)
        parts: list[Subtrees] = []
        if len(top) == 1:  # the level loop never ran, so report the root's level here
            task.on_level(Level(0, 1, int(sizes[0])))
        with comm.meter.phase("subtrees"):
            for number, rows in enumerate(self._deal(top, leaves, routed, owners, rounds)):
                own = np.flatnonzero((owners == comm.rank) & (rounds == number))
                rows_after = int(sizes[(owners == comm.rank) & (rounds > number)].sum())
                progress = partial(self._progress, top, parts, rows_after)
                if len(own) and own[0] > 0:  # `own` is a run, so this numbers its leaves from 0
                    rows = rows._replace(open_nodes=rows.open_nodes - np.int32(own[0]))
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
        """Collective. Send each row to its leaf's owner, and yield this rank's for each round."""
        shard, comm = self._task.shard, self._task.comm
        is_here = comm.size == 1 and not shard.store.on_disk and not rounds.any()
        if routed is None and is_here and len(top) == 1:
            routed = shard.scan()
        elif routed is None:
            open_nodes_of = router(top, leaves, shard.schema)
            routed = (rows._replace(open_nodes=open_nodes_of(rows)) for rows in shard.scan())
        if is_here:
            yield from routed
            return
        piles = Piles(shard.store, int(rounds.max()) + 1)
        for rows in shard.store.in_step(routed, shard.no_rows, comm):
            own = _send_to_owners(rows, owners, comm)
            piles.add(rounds.take(own.open_nodes), *own.arrays)
        for number in range(rounds.max() + 1):
            yield Rows.of(piles.take(number))

    def _progress(
        self,
        top: Tree,
        parts: list[Subtrees],
        rows_after: int,
        rows_left: int,
        own_so_far: Callable[[], Subtrees],
    ) -> None:
        """Report this rank's progress. `rows_after` are those of its later rounds."""
        self._task.on_level(Level(None, 0, rows_after + rows_left))
        self._task.on_growth(lambda: graft(top, [*parts, own_so_far()])[0])


def _rounds(sizes: Places, owners: Places, round_rows: int) -> Ints:
    """Give each leaf the round in which its owner grows it.

    A round has at most `round_rows` rows, unless a single leaf has more.
    """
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
    """Collective. Send each row to the owner of its open node, and drop those that have -1."""
    if comm.size == 1:
        return rows.where(rows.open_nodes >= 0)
    chosen = np.flatnonzero(rows.open_nodes >= 0)
    targets = owners.astype(np.uint16 if comm.size <= 2**16 else np.int32)[rows.open_nodes[chosen]]
    chosen = chosen[np.argsort(targets, kind="stable")]
    outgoing = np.bincount(targets, minlength=comm.size)
    open_nodes, incoming = comm.alltoall(rows.open_nodes[chosen], outgoing)

    def dealt(local: NDArray[Any]) -> NDArray[Any]:
        return comm.alltoall(local.take(chosen), outgoing, incoming)[0]

    return Rows(list(map(dealt, rows.columns)), dealt(rows.labels), open_nodes)


def _gather(own: Subtrees, first_node: int, leaves: Places, comm: Communicator) -> Subtrees:
    """Collective. Give every rank all ranks' subtrees of one round, joined in rank order.

    This rank's nodes start at `first_node` in the result. `leaves` are those of the joined roots.
    """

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
