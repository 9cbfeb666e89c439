"""What the level loop and a strategy pass between them. All of it is the same on every rank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from partree.tree.splits import Splits
from partree.tree.tree import Tree, rows_of


@dataclass(frozen=True)
class Frontier:
    """The open nodes of one level: those that may split. They are numbered from 0 in this order."""

    counts: NDArray[Any]  # (open nodes, classes), or their sums
    # Builds the tree so far, and gives these nodes' indexes in it.
    locate: Callable[[], tuple[Tree, NDArray[np.int64]]]
    # Under PUBLIC pruning the search also counts each node's distinct values in every column. This
    # is then the number of columns, and otherwise 0.
    census_columns: int = 0
    # (open nodes, columns): what each node of a forest's tree may test. Only buckets/ obeys it.
    may_test: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        return rows_of(self.counts)


@dataclass(frozen=True)
class Decisions:
    """The split of each open node, or a leaf where it has none."""

    splits: Splits
    child_counts: NDArray[Any]  # (children, classes), in the order of parents and branches
    n_values: NDArray[np.int32] | None = None  # (columns, open nodes): distinct values, for PUBLIC


@dataclass(frozen=True)
class Descent:
    """How the rows of one frontier pass into the next.

    The arrays by child are in order of parent, and then of branch.
    """

    splits: Splits  # by open node of the old frontier
    child_rows: NDArray[np.int64]  # by child: its rows on all ranks
    child_numbers: NDArray[np.int32]  # by child: its number in the next frontier, or -1 if not open
    left_for_later: NDArray[np.bool_]  # by child: it may split, but will be finished as a subtree
    frontier: Frontier  # the next one

    @cached_property
    def winning_columns(self) -> set[int]:
        """The columns that any of the splits test."""
        return set(np.unique(self.splits.column[self.splits.n_branches > 0]).tolist())

    # The rest is for binary splits.

    @cached_property
    def child_pairs(self) -> NDArray[np.int32]:
        """(old open nodes, 2): the `child_numbers` of each node's left and right child."""
        return self._by_parent(self.child_numbers)

    @cached_property
    def smaller_child(self) -> NDArray[np.int32]:
        """By old open node: the branch that has fewer rows, or the left one in a tie."""
        rows = self._by_parent(self.child_rows.astype(np.int32))
        return np.asarray(rows.argmin(axis=1), np.int32)

    def _by_parent(self, by_child: NDArray[np.int32]) -> NDArray[np.int32]:
        """Reshape to (old open nodes, 2), with -1 twice for a node that did not split."""
        pairs = np.full((len(self.splits), 2), -1, np.int32)
        pairs[self.splits.n_branches > 0] = by_child.reshape(-1, 2)
        return pairs


class Strategy(Protocol):
    """Decides where the data lives and what is sent. Making one is collective."""

    def find_splits(self, frontier: Frontier) -> Decisions:
        """Collective. Find the best split of each open node."""

    def apply_splits(self, descent: Descent) -> None:
        """Collective. Move the rows to their children, ready for the next frontier."""
