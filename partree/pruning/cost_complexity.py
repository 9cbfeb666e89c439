"""Cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984).

At alpha, a subtree costs its risk plus alpha for each leaf. As alpha grows, the cheapest subtree
loses its weakest links one after another.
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

_SAME = 1 + 1e-9  # complexities within this factor differ only by rounding


class Trial(NamedTuple):
    """A tree with rows that it was not grown on."""

    tree: Tree
    held_out: HeldOut
    share: float = 1  # of the training weight that it was grown on


Trials = Callable[[float], Iterable[Trial]]  # given the least alpha at which they will be cut


class Step(NamedTuple):
    """A row of the complexity table. Errors are shares of the root's, as in rpart."""

    cp: float
    splits: int
    rel_error: float
    held_out_error: float | None = None
    standard_error: float | None = None


def closed_at(tree: Tree, risks: Floats, alpha: float) -> NDArray[np.bool_]:
    if tree.numbers:
        return closed_nodes(tree, risks + alpha, _rounding(tree, risks), (_SAME - 1) * alpha)
    return closed_nodes(tree, risks + alpha, slack=(_SAME - 1) * alpha + _rounding(tree, risks))


def _rounding(tree: Tree, risks: Floats) -> Any:
    """An outlier can make the root's squared error dwarf the others, so each node has its own."""
    return 1e-14 * np.abs(risks) if tree.numbers else 1e-15 * risks[0]


def complexities(tree: Tree, risks: Floats) -> Floats:
    """The alpha from which each node has no children."""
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
    """From the root alone down to the tree at `least_cp`."""
    risks = tree.risks()
    alphas, root_risk = complexities(tree, risks), risks[0] or 1
    steps, risks_left = _steps(tree, risks, alphas, least_cp * root_risk)
    columns = [
        steps / root_risk,
        _sum_above(alphas, np.ones(len(tree)), steps).astype(int),
        risks_left / root_risk,
    ]
    tested = np.append(np.inf, np.sqrt(steps[:-1] * steps[1:]))
    sums = sum(
        (_losses(trial, tested) for trial in trials(min(tested[-1], root_risk))),
        np.zeros((4, len(steps))),
    )
    losses, squares, weight, rows = sums
    if rows[0]:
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
    above = np.unique(alphas[alphas > least * _SAME])
    steps = np.append(above[np.append(above[1:], np.inf) > above * _SAME][::-1], least)
    changes = np.where(tree.is_leaf, 0, tree.summed_over_children(risks) - risks)
    return steps, risks[0] + _sum_above(alphas, changes, steps)


def best_step(table: list[Step], one_se: bool) -> Step:
    """The smallest tree with the least held-out error, or within a standard error of that."""
    best = min(table, key=lambda step: round(step.held_out_error or 0, 9))
    limit = (best.held_out_error or 0) + one_se * (best.standard_error or 0) + 1e-9
    return next(step for step in table if (step.held_out_error or 0) <= limit)


def _losses(trial: Trial, tested: Floats) -> Floats:
    """At each alpha: the held-out loss, the sum of its squares, the weight and the rows."""
    tree, held_out = trial.tree, trial.held_out
    alphas, sums = complexities(tree, tree.risks()), []
    for kind in (LOSSES, SQUARES):
        as_leaf, staying = held_out.as_leaf[kind], held_out.staying[kind]
        changes = np.where(tree.is_leaf, 0, tree.summed_over_children(as_leaf) + staying - as_leaf)
        sums.append(as_leaf[0] + _sum_above(alphas, changes, tested * trial.share))
    totals = [held_out.weight, held_out.rows]
    return np.array([*sums, *(np.full(len(tested), total) for total in totals)])


def _sum_above(alphas: Floats, amounts: Floats, limits: Floats) -> Floats:
    """For each limit, over the nodes that still have children there."""
    order = np.argsort(-alphas, kind="stable")
    sums = np.append(0, amounts[order].cumsum())
    return np.asarray(sums[np.searchsorted(-alphas[order], -limits * _SAME)])
