"""From a task to a finished tree: grow it, prune it, and turn it into rules if that is asked for.

Some pruning methods need *trials*: trees, each with the counts of held-out rows at its nodes. A
trial is the tree itself with the validation rows, or one fold's tree with that fold.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from partree.api.folds.partitions import by_row_number, folds_of
from partree.api.validation import Validation, validation_trials
from partree.engine.summing import described
from partree.engine.task import Grower, Grown, Task
from partree.engine.weighing import with_class_weights
from partree.pruning.cost_complexity import Trial, Trials
from partree.pruning.held_out import count_held_out, labelled_for
from partree.pruning.methods import Pruned, closer_for, prune_tree
from partree.pruning.rules import with_rules
from partree.pruning.stopping import stop_early
from partree.strategies import algorithm_for, algorithm_named
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree, broadcast_tree


def grow_tree(task: Task, grower: Grower | None = None, least_alpha: float | None = None) -> Grown:
    """Collective. Grow the unpruned tree. Every rank gets it, unless it is a site.

    `grower` takes the place of the algorithm's own. A fold's tree is given `least_alpha`, the least
    cost of a leaf at which it will be pruned, so that it need not grow what is sure to be cut.
    """
    options, comm, algorithm = task.options, task.comm, algorithm_for(task.options)
    closes = closer_for(task, least_alpha)
    grown = (grower or algorithm.grow)(replace(task, closes=closes))
    if algorithm.coordinator_keeps_tree and not comm.site:
        with comm.meter.phase("share"):
            grown = grown._replace(tree=broadcast_tree(grown.tree, task.shard.n_classes, comm))

    def for_model(tree: Tree | None) -> Tree | None:
        """Turn any sums into weights and means, and add what prediction needs."""
        if tree is None:
            return None
        tree = replace(described(tree, task.shard.rounding), unseen=algorithm.family.unseen)
        return with_class_weights(tree, options, grown.schema)

    return grown._replace(tree=for_model(grown.tree), pruned=for_model(grown.pruned))


def finish_tree(grown: Grown, task: Task, validation: Validation) -> Pruned:
    """Apply the stopping rules, prune, and make any rule set.

    It is collective if the options ask for folds, validation rows or rules.
    """
    options, schema, comm = task.options, grown.schema, task.comm
    assert grown.tree is not None
    with comm.meter.phase("prune", is_sealed=True):
        tree = stop_early(grown.tree, options)
        trials: Trials = partial(_fold_trials, tree, task)
        if options.validation:
            trials = validation_trials(tree, schema, validation, comm)
        if grown.pruned is not None:
            pruned = Pruned(grown.pruned)
        else:
            pruned = prune_tree(tree, schema, options, trials)
        if not options.rules:
            return pruned
        assert options.confidence
        ruled = with_rules(pruned.tree, schema, task.shard, options.confidence, comm)
        return pruned._replace(tree=ruled)


def _fold_trials(tree: Tree, task: Task, least_alpha: float) -> Iterator[Trial]:
    """Collective. Yield a trial for each fold: a tree grown on the other rows, and tried on it."""
    shard, options, comm = task.shard, task.options, task.comm
    if not options.folds or len(tree) == 1:
        return
    gaps = [[each.any() for each in rows.gaps(shard.schema)] for rows in shard.scan()]
    has_gaps = comm.allreduce(np.max(gaps, axis=0).astype(np.int32), "max") > 0
    for rest, subset, held in folds_of(shard, by_row_number(options.folds, options.seed), comm):
        share = rest.total_rows / shard.total_rows
        own_task = Task(rest, options, comm, has_gaps=has_gaps, workers=task.workers, subset=subset)
        grown = grow_tree(own_task, least_alpha=share * least_alpha)
        assert grown.tree is not None
        own = stop_early(grown.tree, options)
        predictor = Predictor(own, grown.schema)
        if algorithm_named(options.algorithm).family.skips_blank_rows:
            # They are dropped only now, since a row's fold depends on its number among all rows.
            held = (rows.with_a_value(shard.schema) for rows in held)
        batches = labelled_for(predictor, held, shard)
        yield Trial(own, count_held_out(own, predictor, batches, comm), share)
