"""Cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984).

A node's *risk* is its loss as a leaf, on the training rows. At *alpha*, a subtree costs its leaves'
risks plus alpha for each leaf. As alpha grows, the cheapest subtree loses its weakest links one
after another. A *link* is a group of splits that go at the same alpha. rpart's *cp* is alpha over
the root's risk.
"""

import heapq
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Floats
from partree.pruning.cheapest import closed_nodes
from partree.pruning.held_out import LOSSES, SQUARES, HeldOut
from partree.tree.tree import Tree

_SAME_ALPHA = 1 + 1e-9  # complexities within this factor differ only by rounding


class Trial(NamedTuple):
    """A tree, with its losses on a fold's held-out rows or on the validation rows."""

    tree: Tree
    held_out: HeldOut
    share: float = 1  # of the training weight that it was grown on


# Makes the trials. It is given the least alpha at which they will be cut, so need grow no further.
Trials = Callable[[float], Iterable[Trial]]


class Step(NamedTuple):
    """A row of the complexity table. Errors are shares of the root's, as in rpart."""

    cp: float
    splits: int
    rel_error: float
    held_out_error: float | None = None
    standard_error: float | None = None


def closed_at(tree: Tree, risks: Floats, alpha: float) -> NDArray[np.bool_]:
    """Mark the nodes that the cheapest subtree at `alpha` turns into leaves, and all below them."""
    slack, rounding = (_SAME_ALPHA - 1) * alpha, _rounding(tree, risks)
    if tree.numbers:  # `rounding` is by node, so it is charged to each split
        return closed_nodes(tree, risks + alpha, split_costs=rounding, slack=slack)
    return closed_nodes(tree, risks + alpha, slack=slack + rounding)


def _rounding(tree: Tree, risks: Floats) -> Any:
    """How far rounding may have moved a risk: one number, or in a regression one for each node.

    There an outlier can make the root's squared error dwarf the others.
    """
    return 1e-14 * np.abs(risks) if tree.numbers else 1e-15 * risks[0]


def complexities(tree: Tree, risks: Floats) -> Floats:
    """For each node, the least alpha at which it has no children. It is 0 for a leaf."""
    first_child = tree.first_child.tolist()
    savings = (risks - tree.summed_over_children(risks)).tolist()
    alphas = np.zeros(len(tree))
    # By node: the links below it as (-alpha, risk saved, leaves added), with the strongest on top.
    links: dict[int, list[tuple[float, float, int]]] = {}
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        children = range(first_child[node], first_child[node + 1])
        *smaller, heap = sorted((links.pop(child, []) for child in children), key=len)
        for link in (link for other in smaller for link in other):
            heapq.heappush(heap, link)
        saved, added = savings[node], len(children) - 1
        while heap and -heap[0][0] * added > saved:  # it outlasts this node, so they go together
            _, more_saved, more_added = heapq.heappop(heap)
            saved, added = saved + more_saved, added + more_added
        alphas[node] = saved / added
        heapq.heappush(heap, (-saved / added, saved, added))
        links[node] = heap
    for level in tree.levels[1:]:
        alphas[level] = np.minimum(alphas[level], alphas[tree.parent[level]])
    return np.where(alphas > _rounding(tree, risks), alphas, 0)


def complexity_table(tree: Tree, least_cp: float, trials: Trials) -> list[Step]:
    """List the cheapest subtrees, from the root alone down to the tree at `least_cp`.

    Their held-out errors are filled in if `trials` gives any rows.
    """
    risks = tree.risks()
    alphas, root_risk = complexities(tree, risks), risks[0] or 1
    steps, risks_left = _steps(tree, risks, alphas, least_cp * root_risk)
    columns = [
        steps / root_risk,
        _sum_above(alphas, np.ones(len(tree)), steps).astype(int),
        risks_left / root_risk,
    ]
    # As in rpart, a subtree is tried at the geometric mean of the two ends of its range of alpha.
    tested = np.append(np.inf, np.sqrt(steps[:-1] * steps[1:]))
    sums = np.zeros((4, len(steps)))
    for trial in trials(min(tested[-1], root_risk)):
        sums += _losses(trial, tested)
    losses, squares, weight, rows = sums
    if rows[0]:
        # Scale the held-out weight up to the training weight, and then divide by the root's risk.
        scale = tree.weighted(tree.counts[0]).sum() / weight / root_risk
        deviations = np.sqrt(np.maximum(squares - losses**2 / rows, 0))
        columns += [losses * scale, deviations * scale]
    return [Step(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def pruning_path(tree: Tree, risks: Floats) -> tuple[Floats, Floats]:
    """Each alpha at which the tree shrinks, from 0 upwards, and its leaves' risk from there on."""
    steps, risks_left = _steps(tree, risks, complexities(tree, risks), 0)
    return steps[::-1], risks_left[::-1]


def _steps(tree: Tree, risks: Floats, alphas: Floats, least: float) -> tuple[Floats, Floats]:
    """The different alphas, from the greatest down to `least`, and the tree's risk at each."""
    above = np.unique(alphas[alphas > least * _SAME_ALPHA])
    steps = np.append(above[np.append(above[1:], np.inf) > above * _SAME_ALPHA][::-1], least)
    changes = np.where(tree.is_leaf, 0, tree.summed_over_children(risks) - risks)
    return steps, risks[0] + _sum_above(alphas, changes, steps)


def best_step(table: list[Step], one_se: bool) -> Step:
    """The smallest tree with the least held-out error, or with `one_se` within a standard error."""
    best = min(table, key=lambda step: round(step.held_out_error or 0, 9))
    allowance = (best.standard_error or 0) if one_se else 0
    limit = (best.held_out_error or 0) + allowance + 1e-9
    return next(step for step in table if (step.held_out_error or 0) <= limit)


def _losses(trial: Trial, tested: Floats) -> Floats:
    """As (4, `tested` alphas): the held-out loss, the sum of its squares, the weight, the rows."""
    tree, held_out = trial.tree, trial.held_out
    alphas, sums = complexities(tree, tree.risks()), []
    for kind in (LOSSES, SQUARES):
        as_leaf, staying = held_out.as_leaf[kind], held_out.staying[kind]
        changes = np.where(tree.is_leaf, 0, tree.summed_over_children(as_leaf) + staying - as_leaf)
        sums.append(as_leaf[0] + _sum_above(alphas, changes, tested * trial.share))
    totals = [held_out.weight, held_out.rows]
    return np.array([*sums, *(np.full(len(tested), total) for total in totals)])


def _sum_above(alphas: Floats, amounts: Floats, limits: Floats) -> Floats:
    """For each limit, add up the `amounts` of the nodes that still have children at that alpha."""
    order = np.argsort(-alphas, kind="stable")
    sums = np.append(0, amounts[order].cumsum())
    return np.asarray(sums[np.searchsorted(-alphas[order], -limits * _SAME_ALPHA)])
