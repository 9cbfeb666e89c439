"""The tests of a run of nodes, as parallel arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.kernels.routing import Subsets, Tests, take_branches
from partree.kernels.scoring import NO_BRANCH, NO_COLUMN


@dataclass(frozen=True)
class Splits:
    """One test for each node. A numeric test sends `x <= cut` down branch 0.

    A categorical test lists category codes in order, each with its branch. The lists of all nodes
    lie end to end in `codes` and `code_branches`. The other arrays have one entry for each node.
    """

    column: NDArray[np.int32]  # NO_COLUMN in a leaf
    n_branches: NDArray[np.int32]  # 0 in a leaf
    cut: NDArray[np.float64]  # NaN unless numeric; infinite for "is missing"
    missing_branch: NDArray[np.int32]  # NO_BRANCH unless numeric, with missing values in the node
    n_codes: NDArray[np.int32]  # how many of `codes` and `code_branches` are this node's
    codes: NDArray[np.int32]
    code_branches: NDArray[np.int32]
    n_values: NDArray[np.int32]  # the column's distinct values in the node, for PUBLIC, or 0

    def __len__(self) -> int:
        return len(self.column)

    @cached_property
    def subsets(self) -> Subsets:
        """The categorical tests, in the form that kernels take."""
        return Subsets(starts_of(self.n_codes), self.codes, self.code_branches)

    @cached_property
    def tests(self) -> Tests:
        """All the tests, in the form that kernels take."""
        return Tests(self.cut, self.missing_branch, self.subsets)

    def branches(self, places: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.int32]:
        """Return the branch of `values[i]` in the test at `places[i]`, or NO_BRANCH."""
        branches = np.empty(len(values), np.int32)
        take_branches(self.tests, places, values, branches)
        return branches

    @classmethod
    def leaves(cls, count: int) -> "Splits":
        return cls(
            column=np.full(count, NO_COLUMN, np.int32),
            n_branches=np.zeros(count, np.int32),
            cut=np.full(count, np.nan),
            missing_branch=np.full(count, NO_BRANCH, np.int32),
            n_codes=np.zeros(count, np.int32),
            codes=np.empty(0, np.int32),
            code_branches=np.empty(0, np.int32),
            n_values=np.zeros(count, np.int32),
        )

    @classmethod
    def binary(
        cls,
        column: NDArray[np.int32],
        cut: NDArray[np.float64],
        missing_branch: NDArray[np.int32],
        members: NDArray[np.int32],
    ) -> "Splits":
        """Make two-way tests.

        `members` has rows of (node, code, branch), each node's codes in order.
        """
        nodes, codes, branches = members[np.argsort(members[:, 0], kind="stable")].T.copy()
        n_codes = np.bincount(nodes, minlength=len(column)).astype(np.int32)
        n_branches = 2 * (column != NO_COLUMN).astype(np.int32)
        n_values = np.zeros_like(n_codes)
        return cls(column, n_branches, cut, missing_branch, n_codes, codes, branches, n_values)

    @classmethod
    def join(cls, parts: Sequence["Splits"]) -> "Splits":
        return cls(*map(np.concatenate, zip(*map(_ARRAYS, parts), strict=True)))

    def take(self, nodes: NDArray[np.int64]) -> "Splits":
        """Return these nodes' tests, in this order. A node of -1 gives a leaf."""
        padded = Splits.join([self, _LEAF]) if nodes.min(initial=0) < 0 else self
        n_codes = padded.n_codes[nodes]
        places = expand_runs(padded.subsets.starts[:-1][nodes], n_codes)
        return Splits(
            padded.column[nodes],
            padded.n_branches[nodes],
            padded.cut[nodes],
            padded.missing_branch[nodes],
            n_codes,
            self.codes[places],
            self.code_branches[places],
            padded.n_values[nodes],
        )


_ARRAYS = attrgetter(*(field.name for field in fields(Splits)))
_LEAF = Splits.leaves(1)


@dataclass(frozen=True)
class Surrogates:
    """CART's binary tests that stand in where a node's own test has no branch for a value.

    They are sorted by `node`, with each node's best first. A reversed one swaps its branches.
    """

    node: NDArray[np.int64]
    tests: Splits
    is_reversed: NDArray[np.bool_]

    @classmethod
    def join(cls, parts: Sequence["Surrogates"]) -> "Surrogates":
        parts = [NO_SURROGATES, *parts]
        return cls(
            np.concatenate([each.node for each in parts]),
            Splits.join([each.tests for each in parts]),
            np.concatenate([each.is_reversed for each in parts]),
        )

    def renumbered(self, numbers: NDArray[np.int64]) -> "Surrogates":
        """Give the nodes new `numbers`. A node whose new number is -1 loses its surrogates."""
        kept = np.flatnonzero(numbers[self.node] >= 0)
        return Surrogates(numbers[self.node[kept]], self.tests.take(kept), self.is_reversed[kept])

    def branches(
        self,
        nodes: NDArray[np.int64],
        ask: Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.int32]],
    ) -> NDArray[np.int32]:
        """Return each row's branch by the first surrogate that has one for it, or NO_BRANCH.

        The rows are at `nodes`. `ask(rows, places)` must return those rows' branches in the
        surrogate tests at those places.
        """
        branches, waiting = np.full(len(nodes), NO_BRANCH, np.int32), np.arange(len(nodes))
        places, stops = self.node.searchsorted(nodes), self.node.searchsorted(nodes, "right")
        while len(waiting := waiting[places[waiting] < stops[waiting]]):
            found = ask(waiting, places[waiting])
            is_known = found != NO_BRANCH
            branches[waiting[is_known]] = (found ^ self.is_reversed[places[waiting]])[is_known]
            waiting = waiting[~is_known]
            places[waiting] += 1
        return branches


NO_SURROGATES = Surrogates(np.empty(0, np.int64), Splits.leaves(0), np.empty(0, bool))


def expand_runs(starts: NDArray[np.int64], sizes: NDArray[np.integer]) -> NDArray[np.int64]:
    """Join ranges of these starts and sizes: ([5, 0], [2, 3]) gives [5, 6, 0, 1, 2]."""
    offsets = starts_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
