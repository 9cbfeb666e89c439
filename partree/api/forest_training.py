"""Train a forest: ranks and threads take whole trees, and every rank gets them all."""

from collections.abc import Callable
from itertools import chain, islice
from typing import Any

import numpy as np

from partree.api.class_scores import ClassScores
from partree.api.forest import Forest
from partree.api.number_scores import NumberScores
from partree.comm.communicator import Communicator
from partree.configs import expanded
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.task import Task
from partree.engine.weighing import positive_label
from partree.forests.forest_file import Stored, pack_tree, unpack_tree
from partree.forests.growing import TreeGrower, draws_of_rows
from partree.forests.permuting import losses_from_shuffling
from partree.forests.saved_trees import FinishedTree, SavedTrees
from partree.forests.voting import Voters
from partree.tree.prediction import Floats, Places

_ROWS_AT_ONCE = 2**17


def grow_forest(task: Task, on_trees: Callable[[int, int], None] = lambda *_: None) -> Forest:
    """Collective. `on_trees` is told how many trees are finished, and how many are wanted.

    In each round every rank hands in one tree. Its threads meanwhile grow those of later rounds.
    """
    shard, options, comm, wanted = task.shard, task.options, task.comm, task.options.trees or 0
    with comm.meter.phase("setup"):
        grower = TreeGrower(task)
        saved = None
        if options.checkpoint and comm.rank == 0:
            saved = SavedTrees(expanded(options.checkpoint), grower.rows, shard.schema, options)
        finished = _resumed(saved, wanted, comm) if options.checkpoint else []

    def grow(number: int) -> FinishedTree:
        tree = grower.grow(number)
        losses = losses_from_shuffling(tree, number, grower.rows, shard, options)
        return FinishedTree(pack_tree(tree), losses.tolist())

    trees, losses = (
        [unpack_tree(each.tree) for each in finished],
        [each.permutation_losses for each in finished],
    )
    own = task.workers.stream(grow, range(len(trees) + comm.rank, wanted, comm.size))
    nodes = sum(map(len, trees))
    del finished
    while len(trees) < wanted:
        with comm.meter.phase("trees"):
            with comm.sharing_input_errors():
                handed_in = list(islice(own, 1))
            by_rank = comm.allgather_messages(handed_in, list[FinishedTree])
            with comm.sharing_input_errors():
                for each in chain.from_iterable(by_rank):
                    if saved:
                        saved.save(len(trees), each)
                    trees.append(unpack_tree(each.tree))
                    losses.append(each.permutation_losses)
                    nodes += len(trees[-1])
            refuse_oversized_tree(nodes, shard.schema.target, comm)
        on_trees(len(trees), wanted)
    return Forest(Stored(trees, shard.schema, options, np.mean(losses, axis=0).tolist()))


def _resumed(saved: SavedTrees | None, wanted: int, comm: Communicator) -> list[FinishedTree]:
    """Collective. Only rank 0 has `saved`."""
    finished = []
    for number in range(comm.broadcast_message(saved.count(wanted) if saved else 0, int)):
        with comm.sharing_input_errors():
            own = saved.load(number) if saved else None
        finished.append(comm.broadcast_message(own, FinishedTree))
    return finished


class _Voted:
    """Stands in for a predictor, where the votes are in hand: its `values` are (classes, rows)."""

    def outcomes(self, values: Floats) -> tuple[Floats, Places]:
        return values.T, np.arange(values.shape[1])


def measure_out_of_bag(forest: Forest, task: Task) -> dict[str, Any] | None:
    """Collective. Each row is predicted by the trees whose samples lack it, if there are any.

    The measures are rank 0's. None if there is no such row.
    """
    shard, target, voters = task.shard, task.shard.schema.target, forest._predictor
    classes = ClassScores(target, positive_label(task.options, shard.schema))
    numbers, first_row = NumberScores(target.type == "count"), shard.first_row
    for rows in shard.scan(_ROWS_AT_ONCE):
        votes, has_votes = _votes_of_others(voters, voters.values_of(rows), first_row, task)
        targets, weights = shard.targets_of(rows.where(has_votes))
        if target.is_numeric:
            numbers.add(votes[:, 0], targets, weights)
        else:
            classes.add(_Voted(), votes.T, targets, weights)
        first_row += len(rows.labels)
    if target.is_numeric:
        summary = numbers.summary(task.comm)
        return summary if summary["rows"] else None
    classes.collect(task.comm)
    return classes.summary() if task.comm.rank == 0 and classes.rows else None


def _votes_of_others(
    voters: Voters, values: Floats, first_row: int, task: Task
) -> tuple[Floats, Any]:
    """The mean vote of each row that has any, and which rows those are."""
    size, options = values.shape[1], task.options
    totals, voting = np.zeros((size, max(task.shard.n_classes, 1))), np.zeros(size)

    def vote(tree: int) -> tuple[Places, Floats]:
        unseen = np.flatnonzero(draws_of_rows(options, tree, first_row, size) == 0)
        return unseen, voters.votes_of(tree, values.take(unseen, axis=1))

    for unseen, votes in task.workers.stream(vote, range(options.trees or 0)):
        totals[unseen] += votes
        voting[unseen] += 1
    return totals[voting > 0] / voting[voting > 0, np.newaxis], voting > 0
