"""The tests of a run of nodes, as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.kernels.routing import Subsets
from partree.kernels.scoring import NO_BRANCH, NO_COLUMN


@dataclass(frozen=True)
class Splits:
    """A numeric test sends `x <= cut` down branch 0. A categorical one lists its categories."""

    column: NDArray[np.int32]  # NO_COLUMN in a leaf
    n_branches: NDArray[np.int32]  # 0 in a leaf
    cut: NDArray[np.float64]  # NaN unless numeric; infinite for "is missing"
    missing_branch: NDArray[np.int32]  # NO_BRANCH unless numeric, with missing values in the node
    n_codes: NDArray[np.int32]  # how many of `codes` and `code_branches` are this node's
    codes: NDArray[np.int32]
    code_branches: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.column)

    @cached_property
    def subsets(self) -> Subsets:
        return Subsets(starts_of(self.n_codes), self.codes, self.code_branches)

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
        )

    @classmethod
    def binary(
        cls,
        column: NDArray[np.int32],
        cut: NDArray[np.float64],
        missing_branch: NDArray[np.int32],
        members: NDArray[np.int32],
    ) -> "Splits":
        """`members` has rows of (node, code, branch), with each node's codes in order."""
        nodes, codes, branches = members[np.argsort(members[:, 0], kind="stable")].T.copy()
        n_codes = np.bincount(nodes, minlength=len(column)).astype(np.int32)
        n_branches = 2 * (column != NO_COLUMN).astype(np.int32)
        return cls(column, n_branches, cut, missing_branch, n_codes, codes, branches)

    @classmethod
    def join(cls, parts: Sequence["Splits"]) -> "Splits":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, nodes: NDArray[np.int64]) -> "Splits":
        """These nodes' tests, in this order. A node of -1 gives a leaf."""
        padded = Splits.join([self, Splits.leaves(1)])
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
        )


def expand_runs(starts: NDArray[np.int64], sizes: NDArray[np.int32]) -> NDArray[np.int64]:
    """The ranges start, start + 1, ... of each size, one after another."""
    offsets = starts_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
