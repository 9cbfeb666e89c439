"""How a strategy's file describes its algorithm to the rest of partree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.engine.frontier import Strategy
from partree.engine.loop import grow
from partree.engine.routing import rows_of_leaves
from partree.engine.task import Grower, Grown, Task
from partree.kernels.scoring import Scoring
from partree.options import Criterion, Layout, Options, Pruning
from partree.storage.budget import WITH_LISTS, MemoryNeeds
from partree.tree.tree import Tree, Unseen

MDL: tuple[Pruning, ...] = ("mdl", "mdl-full", "mdl-partial")
EITHER_LAYOUT: tuple[Layout, ...] = ("rows", "columns")


@dataclass(frozen=True, eq=False)
class Family:
    """What the algorithms that grow the same tree have in common."""

    criteria: tuple[Criterion, ...]  # with the default first
    prunings: tuple[Pruning, ...]  # with the default first
    unseen: Unseen = "largest"  # where a row goes if a test has no branch for its value
    defaults: Callable[[Options], dict[str, Any]] = lambda _: {}  # for options that were not given
    cp: float | None = None  # the default complexity parameter of cost-complexity pruning
    takes_bins: bool = False  # it accepts --bins
    is_multiway: bool = False  # a node may have more than two children
    guards_subsets: bool = False  # it can apply the rule of kernels/many_categories.py
    stays_in_memory: bool = False  # so it has no budget, and no checkpoints
    skips_blank_rows: bool = False  # it ignores rows in which every attribute is missing
    tidy: Callable[[Tree], Tree] = lambda tree: tree  # runs between early stopping and pruning


BINARY = Family(
    criteria=("gini", "entropy"),
    prunings=(
        *MDL,
        "public",
        "none",
        "cost-complexity",
        "reduced-error",
        "pessimistic",
        "likelihood",
    ),
    guards_subsets=True,
)


@dataclass(frozen=True)
class Algorithm:
    """A way to grow a family's tree. Each file of strategies/ has one, named ALGORITHM."""

    grow: Grower
    family: Family
    layouts: tuple[Layout, ...] = ("rows",)  # the values of --layout that it accepts
    memory: MemoryNeeds = WITH_LISTS
    coordinator_keeps_tree: bool = False  # `grow` returns the tree on rank 0 only
    counts_values: bool = True  # it can count each node's distinct values, as PUBLIC needs
    keeps_state: bool = False  # it can save a state to which `update` adds rows
    # Its criteria for regression, with the default first. If it has any, it takes row weights too.
    number_criteria: tuple[Criterion, ...] = ()


def by_levels(strategy: Callable[[Shard, Scoring, Communicator, Layout], Strategy]) -> Grower:
    """Make an `Algorithm.grow` that sets up a strategy once, and runs the level loop to the end."""

    def grow_tree(task: Task) -> Grown:
        tree, comm = task.start, task.comm
        if len(leaves := task.limits.unfinished(tree)):
            with comm.meter.phase("setup"):
                shard = rows_of_leaves(task.shard, tree, leaves, comm)
                ready = strategy(shard, task.scoring, comm, task.options.layout or "rows")
                del shard
            tree, _ = grow(ready, task, tree, leaves)
        return Grown(tree, task.shard.schema)

    return grow_tree
