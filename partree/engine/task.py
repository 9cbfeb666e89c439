"""What an algorithm is given (`Task`), and what it gives back (`Grown`).

"Counts" are class counts, or with row weights or a numeric target, sums: see summing.py.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.schema import Schema
from partree.data.shard import LABELS, Rows, Shard
from partree.engine.frontier import Decisions, Frontier, Strategy
from partree.engine.summing import add_rows, are_mixed, summed_for, weights_in
from partree.engine.weighing import weighed
from partree.kernels import stopping
from partree.kernels.arrays import Places
from partree.kernels.jit import in_python
from partree.kernels.scoring import (
    ENTROPY,
    EXACT_TIE_ROWS,
    GINI,
    POISSON,
    SQUARED_ERROR,
    Scoring,
    make_scoring,
)
from partree.kernels.sums.words import SumLayout
from partree.options import MAX_ROWS, Options
from partree.threads import Workers
from partree.tree.grafting import Subtrees
from partree.tree.tree import Tree, lone_leaf, rows_of

_CRITERIA = {"gini": GINI, "squared-error": SQUARED_ERROR, "poisson": POISSON}  # or else entropy


@dataclass(frozen=True)
class Limits:
    """The options that stop a node from splitting. kernels/stopping.py has the rule itself."""

    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    sum_layout: SumLayout | None = None  # None if the nodes have class counts

    @classmethod
    def of(cls, options: Options, sum_layout: SumLayout | None = None) -> "Limits":
        least_rows = (options.min_samples_split or 2, options.min_samples_leaf or 1)
        return cls(options.max_depth, *least_rows, sum_layout)

    @property
    def least_rows(self) -> int:
        """The fewest rows with which a node may split."""
        return max(self.min_samples_split, 2 * self.min_samples_leaf)

    def may_split(self, counts: NDArray[Any], depths: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Mark the nodes of a growing tree that are large, mixed and shallow enough to split."""
        return self._allow(rows_of(counts), are_mixed(counts, self.sum_layout), depths)

    def searched_in(self, tree: Tree) -> NDArray[np.bool_]:
        """Mark the nodes of a finished tree that the limits allowed to split."""
        return self._allow(tree.rows, tree.is_mixed, tree.depths)

    def _allow(self, rows: Any, is_mixed: Any, depths: NDArray[np.int32]) -> NDArray[np.bool_]:
        least_rows = self.least_rows - 1e-6  # C4.5's fractions of rows have rounding errors
        node = (rows, is_mixed, self.levels_left(depths))
        return np.asarray(in_python(stopping.may_split)(*node, least_rows))

    def levels_left(self, depths: NDArray[np.int32]) -> NDArray[np.int32]:
        """Return how many more levels may grow below nodes at these depths."""
        return np.asarray(
            (MAX_ROWS if self.max_depth is None else self.max_depth) - depths, np.int32
        )

    def unfinished(self, tree: Tree) -> Places:
        """Return the indexes of the leaves that the limits allow to split.

        That includes a leaf in which a search has found no split. Searching it again does no harm.
        """
        leaves = np.flatnonzero(tree.is_leaf)
        return leaves[self.may_split(tree.counts[leaves], tree.depths[leaves])]


class Level(NamedTuple):
    """The size of the level that is about to be searched, for progress and the run report.

    While subtrees are being finished, `level` is None, and `rows` are those left on this rank.
    """

    level: int | None
    open_nodes: int
    rows: int


# Marks the new leaves that need not grow, since pruning is sure to keep nothing below them. It is
# given the tree so far, the leaves' indexes, and under PUBLIC the number of distinct values that
# their parents have, as (columns, leaves).
Closer = Callable[[Tree, Places, NDArray[np.int32] | None], NDArray[np.bool_]]


class Subset(NamedTuple):
    """Says that a task's rows are some of a larger table's, as a fold's are."""

    whole: Shard
    holds: Callable[[range], NDArray[np.bool_]]  # marks the task's rows in a run of the whole's ids
    prepared: dict[type, Any]  # shared by all folds: what an algorithm has built from the whole


class ColumnRule(Protocol):
    """Lets each node test only some of the columns, as in a forest's tree."""

    def find_splits(self, strategy: Strategy, frontier: Frontier) -> Decisions:
        """Collective. Have the strategy search each node in the columns that it may test."""

    def grow_subtrees(self, rows: Rows, top: Tree, leaves: Places) -> Subtrees:
        """Grow these leaves of `top` to the end, on the calling thread.

        `rows.open_nodes` are indexes into `leaves`, or ALL_IN_ONE_NODE if there is one leaf.
        """


@dataclass(frozen=True)
class Task:
    """Everything that an algorithm needs to grow one tree on this rank."""

    shard: Shard
    options: Options
    comm: Communicator
    on_level: Callable[[Level], None] = lambda _: None  # shows progress
    # Called whenever the tree has grown, with a function that builds the tree so far, as for a
    # checkpoint. Ranks may call it at different times, so it must not send messages.
    on_growth: Callable[[Callable[[], Tree]], None] = lambda _: None
    partial_tree: Tree | None = None  # to resume, in place of starting at the root
    closes: Closer | None = None
    # For a fold's tree: which columns have missing values anywhere in the whole table. CART uses it
    # to skip surrogates that no held-out row will need.
    has_gaps: NDArray[np.bool_] | None = None
    workers: Workers = field(default_factory=Workers)
    subset: Subset | None = None
    # Keep the best split even if kernels/many_categories.py would bar it, or C4.5 collapse it.
    takes_any_split: bool = False
    column_rule: ColumnRule | None = None
    # For a forest's tree: the sums of the whole table. They scale the weights in place of the
    # root's, so that all trees weigh their rows and classes alike.
    table_sums: NDArray[np.int64] | None = None

    @cached_property
    def limits(self) -> Limits:
        return Limits.of(self.options, self.shard.sum_layout)

    @property
    def needs_every_level(self) -> bool:
        """Whether no node may be finished as a subtree.

        PUBLIC pruning needs each node's distinct values, which only a level's search counts.
        """
        return self.options.prune == "public"

    @cached_property
    def scoring(self) -> Scoring:
        """How the kernels score a split. Collective if `start` has not yet been read."""
        is_guarded = self.options.guards_subsets and not self.takes_any_split
        columns = len(self.shard.schema.columns) if is_guarded else 0
        return self._unguarded_scoring()._replace(guarded_columns=columns)

    def _unguarded_scoring(self) -> Scoring:
        """Make the scoring, without the rule against subsets of many categories."""
        criterion = _CRITERIA.get(self.options.criterion or "", ENTROPY)
        root = self.start.counts[0] if self.table_sums is None else self.table_sums
        schema, min_leaf = self.shard.schema, self.limits.min_samples_leaf
        if (rounding := self.shard.rounding) is None:
            plain = make_scoring(criterion, min_leaf, int(root.sum()))
            return weighed(plain, self.options, schema, root)
        # With sums, the table of n log n serves only small nodes, and only if classes weigh alike.
        takes_logs = criterion in (ENTROPY, POISSON)
        plain = make_scoring(ENTROPY if takes_logs else GINI, min_leaf, EXACT_TIE_ROWS)
        weights = weights_in(root, rounding.layout)
        scoring = weighed(plain, self.options, schema, weights, always=True)
        least_share = self.options.min_weight_fraction_leaf or 0.0
        least_weight = least_share * math.fsum(scoring.weights * weights)
        return scoring._replace(
            criterion=criterion,
            n_log_n=plain.n_log_n[:0] if np.ptp(scoring.weights) else plain.n_log_n,
            summed=summed_for(rounding, root, least_weight),
        )

    @property
    def least_gain(self) -> float:
        """The gain below which --min-impurity-decrease is sure to undo a split.

        It is in the units of `stopping.most_gain`, and a little low, to allow for rounding.
        """
        if not (decrease := self.options.min_impurity_decrease):
            return -np.inf
        weights = self.scoring.weights if self.scoring.weights.size else 1
        weight = float((weights_in(self.start.counts[0], self.shard.sum_layout) * weights).sum())
        if not (self.shard.rounding and self.options.is_regression):
            return (decrease - 1e-12) * weight
        step = self.shard.rounding.values.size  # of the target, for each unit of a row's amount
        impurity_unit = step if self.scoring.criterion == POISSON else step**2
        return decrease * (1 - 1e-6) * weight / impurity_unit

    @cached_property
    def start(self) -> Tree:
        """The tree to grow from: the partial tree, or a lone root. The first read is collective."""
        if self.partial_tree is not None:
            return self.partial_tree
        with self.comm.meter.phase("setup"):
            counts = self.shard.zero_counts(1)
            for block in self.shard.blocks:
                add_rows(counts, block.read(LABELS), self.shard.sum_layout)
            return lone_leaf(self.comm.allreduce(counts[0], "sum"))


class Grown(NamedTuple):
    tree: Tree | None  # None on a rank that does not hold it
    schema: Schema  # the shard's, with any bins
    choices: dict[str, Any] | None = None  # that the algorithm made, for the report
    state: dict[str, NDArray[Any]] | None = None  # for later updates, if that was asked for
    pruned: Tree | None = None  # if the algorithm does its own pruning


Grower = Callable[[Task], Grown]
