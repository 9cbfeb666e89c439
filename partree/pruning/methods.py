"""From the options to a pruning method: what it closes during growth, and what it cuts after.

To *close* a node is to make it a leaf. Closing early only saves work, since pruning would cut
whatever grew below that node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema
from partree.engine.summing import described
from partree.engine.task import Closer, Task
from partree.engine.weighing import with_class_weights
from partree.kernels.arrays import Places
from partree.options import Options, Pruning
from partree.pruning import mdl, public
from partree.pruning.best_first import never_reached
from partree.pruning.cost_complexity import Step, Trials, best_step, closed_at, complexity_table
from partree.pruning.held_out import prune_reduced_error
from partree.pruning.likelihood import prune_likelihood
from partree.pruning.pessimistic import prune_pessimistic
from partree.pruning.stopping import weak_splits
from partree.tree.importance import impurities
from partree.tree.tree import Tree


class Pruned(NamedTuple):
    tree: Tree
    table: list[Step] | None = None  # the complexity table, if the method makes one


class _Request(NamedTuple):
    tree: Tree
    schema: Schema
    options: Options
    trials: Trials


def _pessimistic(request: _Request) -> Pruned:
    assert request.options.confidence
    return Pruned(prune_pessimistic(request.tree, request.options.confidence))


def _likelihood(request: _Request) -> Pruned:
    return Pruned(prune_likelihood(request.tree, len(request.schema.columns)))


def _reduced_error(request: _Request) -> Pruned:
    (trial,) = request.trials(0)  # the validation rows
    return Pruned(prune_reduced_error(request.tree, trial.held_out))


def _cost_complexity(request: _Request) -> Pruned:
    tree, _, options, trials = request
    if (alpha := options.ccp_alpha) is not None:  # as in scikit-learn, 0 prunes nothing
        risks = impurities(tree, options.criterion)
        return Pruned(tree.pruned(closed_at(tree, risks, alpha) & (alpha > 0)))
    table, risks = complexity_table(tree, options.cp or 0, trials), tree.risks()
    is_fixed = options.cp is not None and not (options.one_se or options.validation)
    # The table's last step is the tree at `cp`.
    step = table[-1] if is_fixed else best_step(table, options.one_se)
    return Pruned(tree.pruned(closed_at(tree, risks, step.cp * risks[0])), table)


_METHODS: dict[Pruning, Callable[[_Request], Pruned]] = {
    "none": lambda request: Pruned(request.tree),
    "mdl": lambda request: Pruned(mdl.prune_hybrid(request.tree)),
    "mdl-full": lambda request: Pruned(mdl.prune_full(request.tree)),
    "mdl-partial": lambda request: Pruned(mdl.prune_partial(request.tree)),
    "public": lambda request: Pruned(public.prune_public(request.tree, request.schema)),
    "pessimistic": _pessimistic,
    "likelihood": _likelihood,
    "reduced-error": _reduced_error,
    "cost-complexity": _cost_complexity,
}


def prune_tree(tree: Tree, schema: Schema, options: Options, trials: Trials) -> Pruned:
    """Prune by the options' method. Collective, if that calls `trials` and they need the ranks.

    `trials` gives this tree with the validation rows, or the trees of the folds, or nothing.
    """
    return _METHODS[options.prune or "none"](_Request(tree, schema, options, trials))


def closes_early(options: Options) -> bool:
    """Whether these options let some nodes be closed while the tree still grows."""
    stops = options.chi_square or options.min_impurity_decrease or options.max_leaves
    return bool(stops or options.cp or options.public_bound)


def closer_for(task: Task, least_alpha: float | None = None) -> Closer | None:
    """Make the function that tells the level loop which new leaves not to open, or return None.

    A fold's tree passes the `least_alpha` at which it will be cut, in place of the options' `cp`.
    """
    options, schema = task.options, task.shard.schema
    if not (closes_early(options) or least_alpha):
        return None

    def closes(tree: Tree, leaves: Places, n_values: NDArray[np.int32] | None) -> NDArray[np.bool_]:
        waiting = task.limits.unfinished(tree)  # the leaves that may yet split
        tree = with_class_weights(described(tree, task.shard.rounding), options, schema)
        is_weak = weak_splits(tree, options)
        closed = is_weak[tree.parent]
        # With `max_leaves`, pruning must close nothing: the splits that it cuts use up leaves too.
        if most := options.max_leaves:
            return closed[leaves] | never_reached(tree, leaves, most, options.criterion, is_weak)
        if options.public_bound:
            assert n_values is not None
            bits = public.least_value_bits(tree, schema, leaves, n_values)
            closed |= public.closed_early(tree, schema, waiting, bits, options.public_bound)
        # A node's own Poisson deviance is not known, so nothing bounds what it may yet gain.
        if (options.cp or least_alpha) and options.criterion != "poisson":
            risks = tree.risks()
            alpha = (options.cp or 0) * risks[0] if least_alpha is None else least_alpha
            # A split adds a leaf, at the cost of alpha, and at best saves all of the node's risk.
            closed[waiting[risks[waiting] <= alpha]] = True
            risks[waiting] = np.minimum(risks[waiting], alpha)
            closed |= closed_at(tree, risks, alpha)
        return closed[leaves]

    return closes
