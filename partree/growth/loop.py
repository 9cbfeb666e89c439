"""Grow a tree breadth first. This loop owns levels, stopping, node numbers, timing and progress.

frontier = the root
while it has open nodes:
    decisions = strategy.find_splits(frontier)
    frontier  = the children that may split again
    strategy.apply_splits(...)        # unless that frontier is empty
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.comm.meter import Meter
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.growth.frontier import Descent, Frontier, Strategy
from partree.kernels.scoring import ENTROPY, GINI, Scoring, make_scoring
from partree.options import Options
from partree.tree.splits import Splits
from partree.tree.tree import Tree


@dataclass(frozen=True)
class Limits:
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int

    @classmethod
    def of(cls, options: Options) -> "Limits":
        return cls(options.max_depth, options.min_samples_split, options.min_samples_leaf)

    @property
    def least_rows(self) -> int:
        return max(self.min_samples_split, 2 * self.min_samples_leaf)

    def may_split(self, counts: NDArray[np.int32], depth: int) -> NDArray[np.bool_]:
        rows = counts.sum(axis=1)
        big_enough = rows >= self.least_rows
        shallow = self.max_depth is None or depth < self.max_depth
        return np.asarray(big_enough & (counts.max(axis=1, initial=0) < rows) & shallow)


class Level(NamedTuple):
    level: int | None  # None while subtrees are finished: `rows` are those left on this rank
    open_nodes: int
    rows: int


OnLevel = Callable[[Level], None]


class Grown(NamedTuple):
    tree: Tree | None  # None on a rank that does not hold it
    schema: Schema  # the shard's, with any bins
    choices: dict[str, Any] | None = None  # that the algorithm made, for the report


def start_binary(
    shard: Shard, options: Options, comm: Communicator
) -> tuple[NDArray[np.int32], Scoring]:
    """Collective. The root's class counts, and how splits are scored."""
    with comm.meter.phase("setup"):
        counts = np.bincount(shard.labels, minlength=shard.n_classes).astype(np.int32)
        criterion = GINI if options.criterion == "gini" else ENTROPY
        scoring = make_scoring(criterion, options.min_samples_leaf, shard.total_rows)
        return comm.allreduce(counts, "sum"), scoring


def levels_of(tree: Tree, limits: Limits) -> list[Level]:
    """The nodes of a grown tree that were searched, however it was grown."""
    sizes = [
        tree.rows[nodes][limits.may_split(tree.counts[nodes], depth)]
        for depth, nodes in enumerate(tree.levels)
    ]
    return [Level(depth, len(s), int(s.sum())) for depth, s in enumerate(sizes) if len(s)]


def grow(
    strategy: Strategy,
    root_counts: NDArray[np.int32],
    limits: Limits,
    meter: Meter,
    on_level: OnLevel,
    leaves_for_later: Callable[[NDArray[np.int32], int], NDArray[np.bool_]] | None = None,
) -> Tree:
    """Collective. `on_level` is called as each level starts.

    `leaves_for_later` picks, by class counts and depth, children that this loop must not open.
    """
    counts = [root_counts[np.newaxis]]
    splits = []
    frontier, slots = _open_nodes(counts[0], 0, limits.may_split(counts[0], 0))
    while len(frontier):
        on_level(Level(frontier.depth, len(frontier), int(frontier.rows.sum())))
        with meter.phase("find", frontier.depth):
            decisions = strategy.find_splits(frontier)
        with meter.phase("apply", frontier.depth):
            splits.append(decisions.splits.take(slots.astype(np.int64)))
            counts.append(decisions.child_counts)
            depth, rows = frontier.depth + 1, counts[-1].sum(axis=1)
            goes_on = limits.may_split(counts[-1], depth)
            later = goes_on & (leaves_for_later(counts[-1], depth) if leaves_for_later else False)
            frontier, slots = _open_nodes(counts[-1], depth, goes_on & ~later)
            if goes_on.any():
                strategy.apply_splits(Descent(decisions.splits, rows, slots, later, frontier))
    all_counts = np.concatenate(counts)
    all_splits = Splits.join([*splits, Splits.leaves(len(slots))])
    return Tree(all_splits, all_counts, np.zeros(len(all_counts), bool))


def _open_nodes(
    counts: NDArray[np.int32], depth: int, is_open: NDArray[np.bool_]
) -> tuple[Frontier, NDArray[np.int32]]:
    """The frontier among a level's nodes, and each node's slot in it, or -1."""
    slots = np.where(is_open, np.cumsum(is_open) - 1, -1).astype(np.int32)
    return Frontier(depth, counts[is_open]), slots
