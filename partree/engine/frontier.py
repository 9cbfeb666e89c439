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
    """The open nodes of one level. A node's place here is its slot."""

    counts: NDArray[Any]  # (open nodes, classes), or their sums
    locate: Callable[[], tuple[Tree, NDArray[np.int64]]]  # the tree so far, and these nodes in it
    census_columns: int = 0  # all of them, if the search must count their values for PUBLIC
    # (open nodes, columns), if a node may test only some. Only the counting engine is given one.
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
    n_values: NDArray[np.int32] | None = None  # (columns, open nodes), if they were counted


@dataclass(frozen=True)
class Descent:
    """How the rows of one frontier pass into the next."""

    splits: Splits
    child_rows: NDArray[np.int64]  # (children,)
    child_slots: NDArray[np.int32]  # (children,): the slot in the next frontier, or -1 if closed
    left_for_later: NDArray[np.bool_]  # (children,): closed here, though they may split
    frontier: Frontier  # the next one

    @cached_property
    def winning_columns(self) -> set[int]:
        return set(np.unique(self.splits.column[self.splits.n_branches > 0]).tolist())

    # The rest is for binary splits.

    def pairs(self, by_child: NDArray[np.int32]) -> NDArray[np.int32]:
        """(open nodes, 2), with -1 twice for a node that did not split."""
        pairs = np.full((len(self.splits), 2), -1, np.int32)
        pairs[self.splits.n_branches > 0] = by_child.reshape(-1, 2)
        return pairs

    @cached_property
    def slot_pairs(self) -> NDArray[np.int32]:
        return self.pairs(self.child_slots)

    @cached_property
    def smaller_child(self) -> NDArray[np.int32]:
        return np.asarray(self.pairs(self.child_rows.astype(np.int32)).argmin(axis=1), np.int32)


class Strategy(Protocol):
    """Where the data lives and what is sent. Both methods, and the constructor, are collective."""

    def find_splits(self, frontier: Frontier) -> Decisions: ...

    def apply_splits(self, descent: Descent) -> None: ...
