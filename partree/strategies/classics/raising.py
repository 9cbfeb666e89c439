"""C4.5's pruning: a node becomes a leaf, or is replaced by its heaviest child, or stays.

The second choice is *subtree raising*. To judge it, all the parent's rows are sent through the
child's subtree. The nodes of one depth are judged together, so the ranks exchange branches once for
each level below them. An *estimate* is the pessimistic number of errors, from
pruning/pessimistic.py.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.kernels.arrays import Floats, Places
from partree.kernels.members import Members
from partree.pruning.pessimistic import SLACK, estimated_errors
from partree.strategies.classics.table import WholeColumns, of_nodes
from partree.tree.splits import expand_runs
from partree.tree.tree import Tree


def prune_and_raise(tree: Tree, table: WholeColumns, confidence: float) -> Tree:
    """Collective. Prune `tree`, which was grown on `table`."""
    pruner = _Pruner(tree, table, confidence)
    pruner.prune(np.zeros(1, np.int64), table.root())
    return pruner.result()


class _Pruner:
    """Prunes by changing which test each node has. Methods that take members are collective.

    A node keeps its number throughout. Raising gives it its child's test, and with that its
    children.
    """

    def __init__(self, tree: Tree, table: WholeColumns, confidence: float) -> None:
        self._tree = tree
        self._table = table
        self._confidence = confidence
        #: By node: the node of `tree` whose test it now has, or -1 if it is a leaf.
        self._test = np.where(tree.is_leaf, -1, np.arange(len(tree)))
        self._counts = tree.counts.copy()
        self._estimates = self._leaf_estimates(self._counts)  # of each subtree as it stands

    def prune(self, nodes: Places, members: Members) -> None:
        """Count these nodes' rows into their subtrees, and prune those from the bottom up."""
        levels = []
        while (is_inner := self._test[nodes] >= 0).any():
            nodes, members = nodes[is_inner], of_nodes(members, is_inner)
            levels.append((nodes, members))
            nodes, members, counts = self._descend(nodes, members)
            self._counts[nodes], self._estimates[nodes] = counts, self._leaf_estimates(counts)
        while levels:
            self._judge(*levels.pop())

    def result(self) -> Tree:
        """The pruned tree, with its nodes numbered breadth first again."""
        levels = [np.zeros(1, np.int64)]
        while len(level := levels[-1]):
            levels.append(self._children(level[self._test[level] >= 0])[0])
        nodes = np.concatenate(levels)
        splits, removed = self._tree.splits.take(self._test[nodes]), np.zeros(len(nodes), bool)
        return replace(self._tree, splits=splits, counts=self._counts[nodes], removed=removed)

    def _judge(self, nodes: Places, members: Members) -> None:
        """Make the best of the three choices at these inner nodes, whose children are pruned."""
        children, sizes = self._children(nodes)
        firsts, weights = starts_of(sizes)[:-1], self._counts[children].sum(axis=1)
        is_heaviest = weights > np.maximum.reduceat(weights, firsts).repeat(sizes) - 1e-6
        heaviest = np.maximum.reduceat(children * is_heaviest, firsts)  # the last on a tie
        as_leaf = self._leaf_estimates(self._counts[nodes])
        as_tree = np.add.reduceat(self._estimates[children], firsts)
        as_raised = np.where(
            self._test[heaviest] < 0, as_leaf, self._estimates_with(heaviest, members)
        )
        becomes_leaf = as_leaf <= np.minimum(as_tree, as_raised) + SLACK
        raises = ~becomes_leaf & (as_raised <= as_tree + SLACK)
        self._estimates[nodes] = np.where(becomes_leaf, as_leaf, as_tree)
        self._test[nodes[becomes_leaf]] = -1
        self._test[nodes[raises]] = self._test[heaviest[raises]]
        if raises.any():  # a raised subtree has more rows than before, so it is pruned again
            self.prune(nodes[raises], of_nodes(members, raises))

    def _estimates_with(self, nodes: Places, members: Members) -> Floats:
        """The estimate of each node's subtree if these were its members. A leaf gets 0."""
        estimates, root_of = np.zeros(len(nodes)), np.arange(len(nodes))
        while (is_inner := self._test[nodes] >= 0).any():
            root_of = root_of[is_inner].repeat(self._children(nodes[is_inner])[1])
            nodes, members, counts = self._descend(nodes[is_inner], of_nodes(members, is_inner))
            is_leaf = self._test[nodes] < 0
            np.add.at(estimates, root_of[is_leaf], self._leaf_estimates(counts[is_leaf]))
        return estimates

    def _descend(self, nodes: Places, members: Members) -> tuple[Places, Members, Floats]:
        """Return the children of these inner nodes, with their members and class counts."""
        children, sizes = self._children(nodes)
        branches = self._table.branches(self._tree.splits, self._test[nodes], members)
        return children, *self._table.descend(members, branches, sizes)

    def _children(self, nodes: Places) -> tuple[Places, NDArray[np.int32]]:
        """The children that these inner nodes now have, and how many each has."""
        sizes = self._tree.splits.n_branches[self._test[nodes]]
        return expand_runs(self._tree.first_child[self._test[nodes]], sizes), sizes

    def _leaf_estimates(self, counts: Floats) -> Floats:
        weights = self._tree.weighted(counts)
        totals = weights.sum(axis=1)
        return estimated_errors(totals, totals - weights.max(axis=1), self._confidence)
