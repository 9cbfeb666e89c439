"""A tree as flat arrays, with its nodes in breadth-first order and siblings side by side."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.tree.splits import Splits


@dataclass(frozen=True)
class Tree:
    splits: Splits
    counts: NDArray[np.int32]  # (nodes, classes), of the training rows
    removed: NDArray[np.bool_]  # a leaf that pruning took away: it predicts as its parent does
    stops_at_unseen: bool = False  # a value with no branch stays, or else takes the largest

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
        """The root is its own parent."""
        return np.concatenate([[0], np.repeat(np.arange(len(self)), self.splits.n_branches)])

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        return np.asarray(self.counts.sum(axis=1))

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
    def deciding_counts(self) -> NDArray[np.int32]:
        """The class counts from which each node predicts."""
        return self.counts[np.where(self.removed, self.parent, np.arange(len(self)))]

    @cached_property
    def largest_branch(self) -> NDArray[np.int32]:
        """The first of each node's branches with most rows; 0 in a leaf."""
        children = np.lexsort((-self.rows[1:], self.parent[1:])) + 1
        inner = np.flatnonzero(~self.is_leaf)
        branch = np.zeros(len(self), np.int32)
        branch[inner] = children[self.first_child[inner] - 1] - self.first_child[inner]
        return branch

    @property
    def n_nodes(self) -> int:
        return int((~self.removed).sum())

    @property
    def n_leaves(self) -> int:
        return int((self.is_leaf & ~self.removed).sum())

    @property
    def depth(self) -> int:
        return len(self.levels) - 1

    def pruned(self, to_leaf: NDArray[np.bool_], to_remove: NDArray[np.bool_]) -> "Tree":
        """The tree without what lies below the nodes that become leaves or are removed."""
        closed = to_leaf | to_remove
        kept = np.ones(len(self), bool)
        for level in self.levels[1:]:
            kept[level] = kept[self.parent[level]] & ~closed[self.parent[level]]
        nodes = np.flatnonzero(kept)
        splits = self.splits.take(np.where(closed[nodes], -1, nodes))
        return Tree(
            splits, self.counts[nodes], (self.removed | to_remove)[nodes], self.stops_at_unseen
        )


def lone_leaf(counts: NDArray[np.int32]) -> Tree:
    return Tree(Splits.leaves(1), counts[np.newaxis], np.zeros(1, bool))


def broadcast_tree(tree: Tree | None, classes: int, comm: Communicator) -> Tree:
    """Collective. Rank 0 passes the tree."""
    own = tree or Tree(Splits.leaves(0), np.empty((0, classes), np.int32), np.empty(0, bool))
    splits = Splits(*(comm.broadcast(getattr(own.splits, each.name)) for each in fields(Splits)))
    stops = comm.broadcast(np.array([own.stops_at_unseen]))[0]
    return Tree(splits, comm.broadcast(own.counts), comm.broadcast(own.removed), bool(stops))
