"""A tree as flat arrays, with its nodes in breadth-first order and siblings side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.kernels.sums.words import ROWS
from partree.tree.numbers import Numbers
from partree.tree.splits import NO_SURROGATES, Splits, Surrogates

# What a row does if a node's test has no branch for its value:
# - largest: it takes the branch that had the most training weight.
# - stay: it ends at that node.
# - spread: it takes every branch, in proportion to their training rows, as in C4.5.
# - surrogates: it follows the first surrogate test that has a branch for it, or else the largest.
Unseen = Literal["largest", "stay", "spread", "surrogates"]
TIE_FACTOR = 1 - 1e-12  # a class ties with the largest if it has at least this part of its weight


class Rules(NamedTuple):
    """An ordered rule set. The first rule that a row meets decides it.

    The last has no conditions.
    """

    conditions: list[list[int]]  # nodes: each stands for the branch that leads to it
    counts: NDArray[np.int32]  # (rules, classes), of the training rows that meet each


@dataclass(frozen=True)
class Tree:
    """A tree whose arrays have one entry for each node. The root is node 0.

    `counts` describes each node's training rows, in one of these forms:

    - Classes: (nodes, classes) of rows. They are int32, or float64 if C4.5 spread rows in parts.
    - With row weights: each class's weight, where a row weighs 1 on average.
    - Regression: one column, which has the node's weight.
    - While either of the last two grows: the nodes' int64 sums (engine/summing.py).
    """

    splits: Splits
    counts: NDArray[Any]
    removed: NDArray[np.bool_]  # a leaf that MDL pruning made to keep its parent's class
    unseen: Unseen = "largest"
    surrogates: Surrogates = field(default_factory=lambda: NO_SURROGATES)
    class_weights: NDArray[np.float64] | None = None  # scaled so that a row weighs 1 on average
    rules: Rules | None = None  # if there are any, they predict in place of the leaves
    row_counts: NDArray[np.int64] | None = None  # rows by node, if `counts` holds weights
    numbers: Numbers | None = None  # in a regression tree
    positive: int | None = None  # the class of --positive. Prediction does not depend on it

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self.splits.n_branches == 0)

    @cached_property
    def first_child(self) -> NDArray[np.int64]:
        """(nodes + 1,): node i's children run from first_child[i] to first_child[i + 1]."""
        return starts_of(self.splits.n_branches) + 1

    @cached_property
    def parent(self) -> NDArray[np.int64]:
        """Each node's parent. The root is its own."""
        return np.concatenate([[0], np.repeat(np.arange(len(self)), self.splits.n_branches)])

    @cached_property
    def rows(self) -> NDArray[Any]:
        """The number of training rows in each node."""
        return rows_of(self.counts) if self.row_counts is None else self.row_counts

    @cached_property
    def weights(self) -> NDArray[Any]:
        """The weight of each node's rows, without class weights."""
        return self.rows if self.row_counts is None else np.asarray(self.counts.sum(axis=1))

    @cached_property
    def is_mixed(self) -> NDArray[np.bool_]:
        """Whether a node's rows have different targets."""
        if self.numbers:
            return self.numbers.squared_errors > 0
        return np.asarray(np.count_nonzero(self.counts, axis=1) > 1)

    @cached_property
    def tested(self) -> NDArray[np.int32]:
        """The columns that prediction may read."""
        return np.union1d(self.splits.column[~self.is_leaf], self.surrogates.tests.column)

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes at each depth."""
        levels = [slice(0, 1)]
        while levels[-1].stop < len(self):
            levels.append(slice(levels[-1].stop, int(self.first_child[levels[-1].stop])))
        return levels

    @cached_property
    def depths(self) -> NDArray[np.int32]:
        sizes = [level.stop - level.start for level in self.levels]
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def defers(self) -> NDArray[np.bool_]:
        """The nodes that predict their parent's shares, because their own rows cannot serve.

        Such a node has no rows, or must keep its parent's class while its rows favour another.
        """
        defers, removed = np.asarray(self.rows == 0), np.flatnonzero(self.removed)
        own_class = likeliest(self.weighted(self.counts[removed]))
        parents_class = likeliest(self.weighted(self.counts[self.parent[removed]]))
        defers[removed[own_class != parents_class]] = True
        return defers

    @cached_property
    def deciding_counts(self) -> NDArray[Any]:
        """The weighted class counts from which each node predicts. Every view shows these."""
        return self.weighted(self.counts[np.where(self.defers, self.parent, np.arange(len(self)))])

    @cached_property
    def outcome_counts(self) -> NDArray[Any]:
        """`deciding_counts`, or in a rule set the weighted class counts of each rule."""
        return self.weighted(self.rules.counts) if self.rules else self.deciding_counts

    @cached_property
    def outcome_answers(self) -> NDArray[np.int64]:
        """Each node's or rule's prediction, as an index into `answers_of` (answers.py)."""
        return np.arange(len(self)) if self.numbers else likeliest(self.outcome_counts)

    @cached_property
    def predicted(self) -> NDArray[np.int64]:
        """The class that each node predicts."""
        return likeliest(self.deciding_counts)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The number of nodes in each node's subtree, itself included."""
        return self.summed_over_subtrees(np.ones(len(self), np.int64))

    def path_to(self, node: int) -> list[int]:
        """Return the nodes from the root's child down to this one."""
        nodes = []
        while node:
            nodes.append(node)
            node = int(self.parent[node])
        return nodes[::-1]

    def depth_first(self, depth: int | None = None) -> Iterator[int]:
        """Yield the nodes in preorder, down to `depth` if that is given."""
        pending = [0]
        while pending:
            yield (node := pending.pop())
            if self.depths[node] != depth:
                pending += range(self.first_child[node], self.first_child[node + 1])[::-1]

    def weighted(self, counts: NDArray[Any]) -> NDArray[Any]:
        """Multiply class counts by the class weights, if there are any."""
        return counts if self.class_weights is None else counts * self.class_weights

    def mistakes(self, counts: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Return the weight that each node gets wrong as a leaf, of its rows or of `counts`."""
        weights = self.weighted(self.counts if counts is None else counts).astype(np.float64)
        weights[np.arange(len(self)), self.predicted] = 0
        return np.asarray(weights.sum(axis=1))

    def risks(self) -> NDArray[np.float64]:
        """Return what each node would lose as a leaf: its mistakes, squared error or deviance."""
        return self.numbers.risks(self.weights).copy() if self.numbers else self.mistakes()

    def summed_over_subtrees(self, amounts: NDArray[Any]) -> NDArray[Any]:
        """Return each node's own amount plus those of all nodes below it."""
        sums = amounts.copy()
        for level in reversed(self.levels[1:]):
            np.add.at(sums, self.parent[level], sums[level])
        return sums

    def summed_over_children(self, amounts: NDArray[Any]) -> NDArray[np.float64]:
        return np.bincount(self.parent[1:], amounts[1:], len(self)).astype(np.float64)

    @cached_property
    def largest_branch(self) -> NDArray[np.int32]:
        """Each node's branch with the most weight. Ties go to the first, and a leaf has 0."""
        # Equal weights may differ in their last bits, once they are summed over the classes.
        weights = self.rows if self.row_counts is None else self.weights.astype(np.float32)
        most, parents = np.zeros_like(weights), self.parent[1:]
        np.maximum.at(most, parents, weights[1:])
        heaviest = np.flatnonzero(weights[1:] == most[parents]) + 1
        first = heaviest[np.diff(self.parent[heaviest], prepend=-1) > 0]  # of each parent's
        branch = np.zeros(len(self), np.int32)
        branch[self.parent[first]] = first - self.first_child[self.parent[first]]
        return branch

    @property
    def n_nodes(self) -> int:
        """The number of nodes. As in the SLIQ paper, this and `n_leaves` omit `removed` leaves."""
        return int((~self.removed).sum())

    @property
    def n_leaves(self) -> int:
        return int((self.is_leaf & ~self.removed).sum())

    @property
    def depth(self) -> int:
        return len(self.levels) - 1

    def pruned(
        self, to_leaf: NDArray[np.bool_], to_remove: NDArray[np.bool_] | bool = False
    ) -> "Tree":
        """Return the tree in which the nodes of both masks are leaves, with the nodes renumbered.

        Those of `to_remove` are also marked as `removed`, so they keep their parent's class.
        """
        closed = to_leaf | to_remove
        kept = np.ones(len(self), bool)
        for level in self.levels[1:]:
            kept[level] = kept[self.parent[level]] & ~closed[self.parent[level]]
        nodes = np.flatnonzero(kept)
        return replace(
            self,
            splits=self.splits.take(np.where(closed[nodes], -1, nodes)),
            counts=self.counts[nodes],
            removed=(self.removed | to_remove)[nodes],
            surrogates=self.surrogates.renumbered(np.where(kept & ~closed, kept.cumsum() - 1, -1)),
            row_counts=None if self.row_counts is None else self.row_counts[nodes],
            numbers=self.numbers and self.numbers.take(nodes),
        )


def rows_of(counts: NDArray[Any]) -> NDArray[Any]:
    """Return the rows in each node, from its class counts or its sums. Only sums are int64."""
    return counts[:, ROWS] if counts.dtype == np.int64 else np.asarray(counts.sum(axis=1))


def likeliest(weights: NDArray[Any]) -> NDArray[np.int64]:
    """Return the class with the most weight, along the last axis. Near-ties go to the first."""
    least = weights.max(axis=-1, keepdims=True) * TIE_FACTOR
    return np.asarray((weights >= least).argmax(axis=-1))


def shares_of(weights: NDArray[Any]) -> NDArray[np.float64]:
    """Return each class's fraction of the total weight, along the last axis."""
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def lone_leaf(counts: NDArray[Any]) -> Tree:
    return Tree(Splits.leaves(1), counts[np.newaxis], np.zeros(1, bool))


def broadcast_tree(tree: Tree | None, classes: int, comm: Communicator) -> Tree:
    """Collective. Give all ranks rank 0's tree. Only `splits`, `counts` and `removed` are sent."""
    own = tree or Tree(Splits.leaves(0), np.empty((0, classes), np.int32), np.empty(0, bool))
    splits = Splits(*(comm.broadcast(getattr(own.splits, each.name)) for each in fields(Splits)))
    return Tree(splits, comm.broadcast(own.counts), comm.broadcast(own.removed))
