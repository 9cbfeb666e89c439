"""Train a forest, and measure it *out of bag*: each row by the trees that did not see it."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.api.forest import Forest
from partree.api.measures.class_scores import ClassScores
from partree.api.measures.number_scores import NumberScores
from partree.comm.communicator import Communicator, even_blocks
from partree.configs import expanded
from partree.data.fingerprint import fingerprint
from partree.engine.size_limit import refuse_oversized_forest
from partree.engine.task import Task
from partree.engine.weighing import positive_label
from partree.forests.by_rows import grow_by_rows
from partree.forests.by_trees import grow_by_trees, table_fits_each_rank
from partree.forests.forest_file import Stored, unpack_tree
from partree.forests.samples import draws_of_rows
from partree.forests.saved_trees import FinishedTree, SavedTrees
from partree.forests.voting import Voters
from partree.kernels.arrays import Floats, Places

_ROWS_AT_ONCE, _MOST_BYTES_AT_ONCE = 2**17, 2**28


def grow_forest(
    task: Task,
    on_trees: Callable[[int, int], None] = lambda *_: None,
    on_resuming: Callable[[int, int], None] = lambda *_: None,
) -> tuple[Forest, dict[str, Any]]:
    """Collective. Return the forest, on every rank, and the `choices` for its report.

    `on_trees` is told how many trees are finished, and how many are wanted. `on_resuming` is told
    the same of a checkpoint. Ranks grow whole trees if the table fits in each one's memory, and
    otherwise they grow every tree together.
    """
    shard, options, comm = task.shard, task.options, task.comm
    wanted = options.trees or 0
    saved, resumed = None, []
    with comm.meter.phase("setup"):
        if options.checkpoint:
            rows = fingerprint(shard, comm, in_order=True)
            if comm.rank == 0:
                saved = SavedTrees(expanded(options.checkpoint), rows, shard, options)
            resumed = _resumed(saved, wanted, comm)
            on_resuming(len(resumed), wanted)
        is_by_trees = table_fits_each_rank(task)
    trees = [unpack_tree(each.tree) for each in resumed]
    losses = [each.permutation_losses for each in resumed]
    choices = {"shared_by": "trees" if is_by_trees else "rows", "resumed_trees": len(trees)}
    nodes = sum(map(len, trees))
    grow = grow_by_trees if is_by_trees else grow_by_rows
    del resumed  # to free the packed copies
    with comm.meter.phase("trees"):
        for each in grow(task, range(len(trees), wanted)):
            if options.checkpoint:
                with comm.sharing_input_errors():
                    if saved:
                        saved.save(len(trees), each)
            trees.append(unpack_tree(each.tree))
            losses.append(each.permutation_losses)
            nodes += len(trees[-1])
            refuse_oversized_forest(nodes, len(trees), wanted, shard.schema.target, comm)
            on_trees(len(trees), wanted)
    mean_losses = np.mean(losses, axis=0).tolist()
    return Forest(Stored(trees, shard.schema, options, mean_losses)), choices


def _resumed(saved: SavedTrees | None, wanted: int, comm: Communicator) -> list[FinishedTree]:
    """Collective. Send every rank the checkpoint's trees. Only rank 0 has `saved`."""
    finished = []
    for number in range(comm.broadcast_message(saved.count(wanted) if saved else 0, int)):
        with comm.sharing_input_errors():
            own = saved.load(number) if saved else None
        finished.append(comm.broadcast_message(own, FinishedTree))
    return finished


class _Voted:
    """Passes votes to `ClassScores.add`, which expects a predictor.

    The `values` that it is given are the class shares themselves, as (classes, rows).
    """

    def outcomes(self, values: Floats) -> tuple[Floats, Places]:
        return values.T, np.arange(values.shape[1])


def measure_out_of_bag(forest: Forest, task: Task) -> dict[str, Any] | None:
    """Collective. Return the measures of `evaluate`, with each row predicted out of bag.

    Only rank 0's result counts. A row that is in every tree's sample is left out, and if all are,
    the result is None.
    """
    shard, target, voters = task.shard, task.shard.schema.target, forest._predictor
    classes = ClassScores(target, positive_label(task.options, shard.schema))
    numbers = NumberScores(target.type == "count")
    # A row's values and votes are doubles, which are copied in each thread, and to be measured.
    row_bytes = 8 * (len(shard.schema.columns) + 2 * shard.n_classes) * (2 + task.workers.count)
    step = min(shard.store.block_length(row_bytes), max(_MOST_BYTES_AT_ONCE // row_bytes, 1))
    for row_numbers, rows in shard.numbered(min(step, _ROWS_AT_ONCE)):
        votes, has_votes = _votes_of_others(voters, voters.values_of(rows), row_numbers, task)
        targets, weights = shard.targets_of(rows.where(has_votes))
        if target.is_numeric:
            numbers.add(votes[:, 0], targets, weights)
        else:
            classes.add(_Voted(), votes.T, targets, weights)
    if target.is_numeric:
        summary = numbers.summary(task.comm)
        return summary if summary["rows"] else None
    classes.collect(task.comm)
    return classes.summary() if task.comm.rank == 0 and classes.rows else None


def _votes_of_others(
    voters: Voters, values: Floats, row_numbers: NDArray[np.int64], task: Task
) -> tuple[Floats, Any]:
    """Return the mean out-of-bag vote of each row that has any, and a mask of those rows."""
    size, options = values.shape[1], task.options
    totals, voting = np.zeros((size, max(task.shard.n_classes, 1))), np.zeros(size)

    def vote(ends: tuple[int, int]) -> None:
        """Add every tree's votes for one thread's run of the rows."""
        for tree in range(options.trees or 0):
            draws = draws_of_rows(options, tree, row_numbers[slice(*ends)])
            unseen = ends[0] + np.flatnonzero(draws == 0)
            totals[unseen] += voters.votes_of(tree, values.take(unseen, axis=1))
            voting[unseen] += 1

    task.workers.run(vote, pairwise(even_blocks(size, task.workers.count)))
    return totals[voting > 0] / voting[voting > 0, np.newaxis], voting > 0
