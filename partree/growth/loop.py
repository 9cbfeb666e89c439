"""Grow a tree breadth first. This loop owns levels, stopping, node numbers, timing and progress.

frontier = the root
while it has open nodes:
    decisions = strategy.find_splits(frontier)
    frontier  = the children that may split again
    strategy.apply_splits(...)        # unless that frontier is empty
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.meter import Meter
from partree.data.schema import Schema
from partree.growth.frontier import Descent, Frontier, Strategy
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

    def may_split(self, counts: NDArray[np.int32], depth: int) -> NDArray[np.bool_]:
        rows = counts.sum(axis=1)
        big_enough = rows >= max(self.min_samples_split, 2 * self.min_samples_leaf)
        shallow = self.max_depth is None or depth < self.max_depth
        return np.asarray(big_enough & (counts.max(axis=1, initial=0) < rows) & shallow)


class Level(NamedTuple):
    level: int
    open_nodes: int
    rows: int


OnLevel = Callable[[Level], None]


class Grown(NamedTuple):
    tree: Tree | None  # None on a rank that does not hold it
    schema: Schema  # the shard's, with any bins


def grow(
    strategy: Strategy,
    root_counts: NDArray[np.int32],
    limits: Limits,
    meter: Meter,
    on_level: OnLevel,
) -> Tree:
    """Collective. `on_level` is called as each level starts."""
    counts = [root_counts[np.newaxis]]
    splits = []
    frontier, slots = _open_nodes(counts[0], 0, limits)
    while len(frontier):
        on_level(Level(frontier.depth, len(frontier), int(frontier.rows.sum())))
        with meter.phase("find", frontier.depth):
            decisions = strategy.find_splits(frontier)
        with meter.phase("apply", frontier.depth):
            splits.append(decisions.splits.take(slots.astype(np.int64)))
            counts.append(decisions.child_counts)
            frontier, slots = _open_nodes(counts[-1], frontier.depth + 1, limits)
            if len(frontier):
                child_rows = decisions.child_counts.sum(axis=1)
                strategy.apply_splits(Descent(decisions.splits, child_rows, slots, frontier))
    all_counts = np.concatenate(counts)
    all_splits = Splits.join([*splits, Splits.leaves(len(slots))])
    return Tree(all_splits, all_counts, np.zeros(len(all_counts), bool))


def _open_nodes(
    counts: NDArray[np.int32], depth: int, limits: Limits
) -> tuple[Frontier, NDArray[np.int32]]:
    """The frontier among a level's nodes, and each node's slot in it, or -1."""
    is_open = limits.may_split(counts, depth)
    slots = np.where(is_open, np.cumsum(is_open) - 1, -1).astype(np.int32)
    return Frontier(depth, counts[is_open]), slots
