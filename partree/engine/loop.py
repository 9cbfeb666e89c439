"""Grow a tree breadth first. This loop owns levels, stopping, node numbers, timing and progress.

frontier = the root, or some leaves of a partial tree
while it has open nodes:
    decisions = strategy.find_splits(frontier)
    frontier  = the children that may split again, and that no pruner closes
    strategy.apply_splits(...)        # unless no child may split
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.engine.frontier import Decisions, Descent, Frontier, Strategy
from partree.engine.size_limit import refuse_oversized_tree
from partree.engine.task import Level, Limits, Task
from partree.kernels.arrays import Ints, Places
from partree.tree.grafting import Subtrees, graft
from partree.tree.splits import Splits
from partree.tree.tree import Tree, rows_of


def levels_of(tree: Tree, limits: Limits) -> list[Level]:
    """Work out, from a grown tree, how many nodes and rows were searched at each depth."""
    is_open = limits.searched_in(tree)
    sizes = [tree.rows[nodes][is_open[nodes]] for nodes in tree.levels]
    return [Level(depth, len(s), round(s.sum())) for depth, s in enumerate(sizes) if len(s)]


def grow(
    strategy: Strategy,
    task: Task,
    top: Tree,
    leaves: Places,
    leaves_for_later: Callable[[Ints, Ints], NDArray[np.bool_]] | None = None,
    holders: Communicator | None = None,
) -> tuple[Tree, Places]:
    """Collective. Grow these leaves of `top`, which may lie at different depths.

    `leaves_for_later` is given new children's counts and depths, and picks those that the caller
    will finish in another way. `holders` are the ranks that run this loop, if not all do.

    Returns the tree, and the indexes in it of the picked leaves, in the order they were made.
    """
    meter, made = task.comm.meter, _NewNodes(top, leaves)
    # These three are by node of the newest level, whether it is open or not.
    depths = top.depths[leaves]
    is_open = np.ones(len(leaves), bool)
    numbers = np.arange(len(leaves), dtype=np.int32)  # in the frontier, or -1
    later_by_level = [np.zeros(len(leaves), bool)]
    level = int(depths.min()) if len(leaves) else 0
    census_columns = len(task.shard.schema.columns) if task.needs_every_level else 0
    new_frontier = partial(Frontier, census_columns=census_columns)
    frontier = new_frontier(made.counts[0], partial(made.locate, is_open))
    while len(frontier):
        task.on_level(Level(level, len(frontier), round(frontier.rows.sum())))
        with meter.phase("find", level):
            if task.column_rule:
                decisions = task.column_rule.find_splits(strategy, frontier)
            else:
                decisions = strategy.find_splits(frontier)
            nodes = len(made) + len(decisions.child_counts)
            refuse_oversized_tree(nodes, task.shard.schema.target, holders or task.comm)
        with meter.phase("apply", level):
            counts = decisions.child_counts
            made.add(decisions.splits.take(numbers.astype(np.int64)), counts)
            task.on_growth(made.tree)
            depths = np.repeat(depths[is_open] + 1, decisions.splits.n_branches)
            goes_on = _children_that_go_on(task, decisions, depths, made)
            later = goes_on & (leaves_for_later(counts, depths) if leaves_for_later else False)
            is_open = goes_on & ~later
            numbers = numbers_among(is_open)
            frontier = new_frontier(counts[is_open], partial(made.locate, is_open))
            if goes_on.any():
                rows = rows_of(counts)
                strategy.apply_splits(Descent(decisions.splits, rows, numbers, later, frontier))
        later_by_level.append(later)
        level += 1
    return made.locate(np.concatenate(later_by_level))


def numbers_among(chosen: NDArray[np.bool_]) -> Ints:
    """Number the chosen items from 0, in order, and give the others -1."""
    return np.where(chosen, np.cumsum(chosen) - 1, -1).astype(np.int32)


def _children_that_go_on(
    task: Task, decisions: Decisions, depths: Ints, made: "_NewNodes"
) -> NDArray[np.bool_]:
    """Mark the new children that the limits allow to split, and that no pruner closes."""
    goes_on = task.limits.may_split(decisions.child_counts, depths)
    if task.closes and goes_on.any():
        parents = np.repeat(np.arange(len(decisions.splits)), decisions.splits.n_branches)[goes_on]
        n_values = None if decisions.n_values is None else decisions.n_values[:, parents]
        goes_on[goes_on] = ~task.closes(*made.locate(goes_on), n_values)
    return goes_on


class _NewNodes:
    """The nodes that the loop has made below `leaves` of `top`, level by level.

    The leaves themselves are the first level. The nodes of the newest level have no splits yet.
    """

    def __init__(self, top: Tree, leaves: Places) -> None:
        self._top = top
        self._leaves = leaves
        self._splits: list[Splits] = []
        self._size = len(top)
        self.counts = [top.counts[leaves]]

    def __len__(self) -> int:
        """Count the nodes of the whole tree, with those of `top`."""
        return self._size

    def add(self, splits: Splits, child_counts: Ints) -> None:
        """Give every node of the newest level its split, and make their children the next level."""
        self._splits.append(splits)
        self._size += len(child_counts)
        self.counts.append(child_counts)

    def tree(self) -> Tree:
        return self.locate(np.empty(0, bool))[0]

    def locate(self, chosen: NDArray[np.bool_]) -> tuple[Tree, Places]:
        """Build the tree so far, and find some nodes' indexes in it.

        `chosen` is a mask over the last `len(chosen)` nodes that were made.
        """
        splits = Splits.join([*self._splits, Splits.leaves(len(self.counts[-1]))])
        counts, roots = np.concatenate(self.counts), np.arange(len(self._leaves))
        if len(self._top) == len(roots) == 1:  # grown from the root, so there is nothing to graft
            tree, places = Tree(splits, counts, np.zeros(len(counts), bool)), np.arange(len(counts))
        else:
            first_child = len(roots) + starts_of(splits.n_branches)[:-1]
            tree, places = graft(
                self._top, [Subtrees(splits, counts, first_child, roots, self._leaves)]
            )
        return tree, places[len(places) - len(chosen) :][chosen]
