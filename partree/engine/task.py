"""What an algorithm is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.schema import Schema
from partree.data.shard import LABELS, Shard
from partree.engine.weighing import weighed
from partree.kernels import stopping
from partree.kernels.jit import in_python
from partree.kernels.scoring import ENTROPY, GINI, Scoring, make_scoring
from partree.options import MAX_ROWS, Options
from partree.threads import Workers
from partree.tree.grafting import Places
from partree.tree.tree import Tree, lone_leaf

_FEW_CLASSES = 8  # for which a vectorised pass each is faster than one `bincount`


@dataclass(frozen=True)
class Limits:
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int

    @classmethod
    def of(cls, options: Options) -> "Limits":
        return cls(options.max_depth, options.min_samples_split or 2, options.min_samples_leaf or 1)

    @property
    def least_rows(self) -> int:
        return max(self.min_samples_split, 2 * self.min_samples_leaf)

    def may_split(self, counts: NDArray[np.int32], depths: NDArray[np.int32]) -> NDArray[np.bool_]:
        least_rows = self.least_rows - 1e-6  # fractions of rows are rounded
        node = (counts.sum(axis=1), counts.max(axis=1, initial=0), self.levels_left(depths))
        return np.asarray(in_python(stopping.may_split)(*node, least_rows))

    def levels_left(self, depths: NDArray[np.int32]) -> NDArray[np.int32]:
        return np.asarray(
            (MAX_ROWS if self.max_depth is None else self.max_depth) - depths, np.int32
        )

    def unfinished(self, tree: Tree) -> Places:
        """The leaves that may split. Searching one again, after it found no split, does no harm."""
        return np.flatnonzero(tree.is_leaf & self.may_split(tree.counts, tree.depths))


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

    @cached_property
    def limits(self) -> Limits:
        return Limits.of(self.options)

    @property
    def needs_every_level(self) -> bool:
        """PUBLIC's costs need each node's distinct values, which only a level's search counts."""
        return self.options.prune == "public"

    @cached_property
    def scoring(self) -> Scoring:
        criterion = GINI if self.options.criterion == "gini" else ENTROPY
        counts = self.start.counts[0]
        plain = make_scoring(criterion, self.limits.min_samples_leaf, int(counts.sum()))
        return weighed(plain, self.options, self.shard.schema, counts)

    @property
    def least_gain(self) -> float:
        """A split that gains less is sure to be undone by --min-impurity-decrease."""
        if not (decrease := self.options.min_impurity_decrease):
            return -np.inf
        weights = self.scoring.weights if self.scoring.weights.size else 1
        return (decrease - 1e-12) * float((self.start.counts[0] * weights).sum())

    @cached_property
    def start(self) -> Tree:
        """Collective, the first time. The partial tree, or else the root."""
        if self.partial_tree is not None:
            return self.partial_tree
        with self.comm.meter.phase("setup"):
            counts = np.zeros(self.shard.n_classes, np.int32)
            for block in self.shard.blocks:
                counts += _class_counts(block.read(LABELS), len(counts))
            return lone_leaf(self.comm.allreduce(counts, "sum"))


def _class_counts(labels: NDArray[np.int32], classes: int) -> NDArray[np.int64]:
    if classes > _FEW_CLASSES:
        return np.bincount(labels, minlength=classes)
    return np.array([np.count_nonzero(labels == label) for label in range(classes)])


class Grown(NamedTuple):
    tree: Tree | None  # None on a rank that does not hold it
    schema: Schema  # the shard's, with any bins
    choices: dict[str, Any] | None = None  # that the algorithm made, for the report
    state: dict[str, NDArray[Any]] | None = None  # for later updates, if that was asked for
    pruned: Tree | None = None  # if the algorithm does its own pruning


Grower = Callable[[Task], Grown]
