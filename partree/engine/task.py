"""What an algorithm is given, and what it gives back."""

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
from partree.kernels.sums.words import Layout
from partree.options import MAX_ROWS, Options
from partree.threads import Workers
from partree.tree.grafting import Subtrees
from partree.tree.tree import Tree, lone_leaf, rows_of

_CRITERIA = {"gini": GINI, "squared-error": SQUARED_ERROR, "poisson": POISSON}  # or else entropy


@dataclass(frozen=True)
class Limits:
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    layout: Layout | None = None  # of the nodes' sums, if they have those

    @classmethod
    def of(cls, options: Options, layout: Layout | None = None) -> "Limits":
        least_rows = (options.min_samples_split or 2, options.min_samples_leaf or 1)
        return cls(options.max_depth, *least_rows, layout)

    @property
    def least_rows(self) -> int:
        return max(self.min_samples_split, 2 * self.min_samples_leaf)

    def may_split(self, counts: NDArray[Any], depths: NDArray[np.int32]) -> NDArray[np.bool_]:
        """For the nodes of a tree that is growing."""
        return self._allow(rows_of(counts), are_mixed(counts, self.layout), depths)

    def searched_in(self, tree: Tree) -> NDArray[np.bool_]:
        """The same, for all nodes of a finished tree."""
        return self._allow(tree.rows, tree.is_mixed, tree.depths)

    def _allow(self, rows: Any, is_mixed: Any, depths: NDArray[np.int32]) -> NDArray[np.bool_]:
        least_rows = self.least_rows - 1e-6  # fractions of rows are rounded
        node = (rows, is_mixed, self.levels_left(depths))
        return np.asarray(in_python(stopping.may_split)(*node, least_rows))

    def levels_left(self, depths: NDArray[np.int32]) -> NDArray[np.int32]:
        return np.asarray(
            (MAX_ROWS if self.max_depth is None else self.max_depth) - depths, np.int32
        )

    def unfinished(self, tree: Tree) -> Places:
        """The leaves that may split. Searching one again, after it found no split, does no harm."""
        leaves = np.flatnonzero(tree.is_leaf)
        return leaves[self.may_split(tree.counts[leaves], tree.depths[leaves])]


class Level(NamedTuple):
    level: int | None  # None while subtrees are finished: `rows` are those left on this rank
    open_nodes: int
    rows: int


# Of some new leaves, those below which pruning is sure to keep nothing. It is also given the
# distinct values of their parents, as (columns, leaves), if those were counted.
Closer = Callable[[Tree, Places, NDArray[np.int32] | None], NDArray[np.bool_]]


class Subset(NamedTuple):
    """Says that a task's rows are some of a larger table's, as a fold's are."""

    whole: Shard
    holds: Callable[[range], NDArray[np.bool_]]  # which of a run of the whole's row numbers
    prepared: dict[type, Any]  # what an algorithm has made of the whole, for its next tree


class ColumnRule(Protocol):
    """Lets each node test only some of the columns, as in a forest's tree."""

    def find_splits(self, strategy: Strategy, frontier: Frontier) -> Decisions:
        """Collective. Has the strategy search each node in the columns that it may test."""

    def grow_subtrees(self, rows: Rows, top: Tree, leaves: Places) -> Subtrees:
        """On one thread. `rows.slots` are places among `leaves`, and are empty for a lone leaf."""


@dataclass(frozen=True)
class Task:
    shard: Shard
    options: Options
    comm: Communicator
    on_level: Callable[[Level], None] = lambda _: None
    # Told when the tree has grown, with a way to get it. Not collective.
    on_growth: Callable[[Callable[[], Tree]], None] = lambda _: None
    partial_tree: Tree | None = None  # to go on from
    closes: Closer | None = None
    # By column, for a tree that will only be tried on rows whose gaps are known beforehand.
    has_gaps: NDArray[np.bool_] | None = None
    workers: Workers = field(default_factory=Workers)
    subset: Subset | None = None
    # Even one among many categories that the options guard against, or that C4.5 would collapse.
    takes_any_split: bool = False
    column_rule: ColumnRule | None = None
    # The root's sums in the table that these rows are a sample of. They balance the classes.
    table_sums: NDArray[np.int64] | None = None

    @cached_property
    def limits(self) -> Limits:
        return Limits.of(self.options, self.shard.layout)

    @property
    def needs_every_level(self) -> bool:
        """PUBLIC's costs need each node's distinct values, which only a level's search counts."""
        return self.options.prune == "public"

    @cached_property
    def scoring(self) -> Scoring:
        is_guarded = self.options.guards_subsets and not self.takes_any_split
        columns = len(self.shard.schema.columns) if is_guarded else 0
        return self._unguarded_scoring()._replace(guarded_columns=columns)

    def _unguarded_scoring(self) -> Scoring:
        criterion = _CRITERIA.get(self.options.criterion or "", ENTROPY)
        root = self.start.counts[0] if self.table_sums is None else self.table_sums
        schema, min_leaf = self.shard.schema, self.limits.min_samples_leaf
        if (rounding := self.shard.rounding) is None:
            return weighed(
                make_scoring(criterion, min_leaf, int(root.sum())), self.options, schema, root
            )
        # Of sums, only the smallest nodes' logarithms come from a table.
        plain = make_scoring(
            ENTROPY if criterion in (ENTROPY, POISSON) else GINI, min_leaf, EXACT_TIE_ROWS
        )
        weights = weights_in(root, rounding.layout)
        scoring = weighed(plain, self.options, schema, weights, always=True)
        least_share = self.options.min_weight_fraction_leaf or 0.0
        least_weight = least_share * math.fsum(scoring.weights * weights)
        return scoring._replace(
            criterion=criterion,
            n_log_n=plain.n_log_n[: 0 if np.ptp(scoring.weights) else None],
            summed=summed_for(rounding, root, least_weight),
        )

    @property
    def least_gain(self) -> float:
        """A split that gains less is sure to be undone by --min-impurity-decrease."""
        if not (decrease := self.options.min_impurity_decrease):
            return -np.inf
        weights = self.scoring.weights if self.scoring.weights.size else 1
        weight = float((weights_in(self.start.counts[0], self.shard.layout) * weights).sum())
        if not (self.shard.rounding and self.options.is_regression):
            return (decrease - 1e-12) * weight
        step = self.shard.rounding.values.size
        return (
            decrease
            * (1 - 1e-6)
            * weight
            / (step if self.scoring.criterion == POISSON else step**2)
        )

    @cached_property
    def start(self) -> Tree:
        """Collective, the first time. The partial tree, or else the root."""
        if self.partial_tree is not None:
            return self.partial_tree
        with self.comm.meter.phase("setup"):
            counts = self.shard.zero_counts(1)
            for block in self.shard.blocks:
                add_rows(counts, block.read(LABELS), self.shard.layout)
            return lone_leaf(self.comm.allreduce(counts[0], "sum"))


class Grown(NamedTuple):
    tree: Tree | None  # None on a rank that does not hold it
    schema: Schema  # the shard's, with any bins
    choices: dict[str, Any] | None = None  # that the algorithm made, for the report
    state: dict[str, NDArray[Any]] | None = None  # for later updates, if that was asked for
    pruned: Tree | None = None  # if the algorithm does its own pruning


Grower = Callable[[Task], Grown]
