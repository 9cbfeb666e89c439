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
    """Algorithms of one family grow the same tree. The first of each choice is its default."""

    criteria: tuple[Criterion, ...]
    prunings: tuple[Pruning, ...]
    unseen: Unseen = "largest"
    defaults: Callable[[Options], dict[str, Any]] = lambda _: {}
    cp: float | None = None  # the default, in cost-complexity pruning
    takes_bins: bool = False
    is_multiway: bool = False
    guards_subsets: bool = False  # of many categories, where the options ask for that
    stays_in_memory: bool = False  # so it has no budget, and no checkpoints
    skips_blank_rows: bool = False
    tidy: Callable[[Tree], Tree] = lambda tree: tree  # between early stopping and pruning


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
    grow: Grower
    family: Family
    layouts: tuple[Layout, ...] = ("rows",)
    memory: MemoryNeeds = WITH_LISTS
    coordinator_keeps_tree: bool = False
    counts_values: bool = True  # of each node, which PUBLIC needs
    keeps_state: bool = False
    # Those of regression, with the default first. An algorithm that has any takes row weights too.
    number_criteria: tuple[Criterion, ...] = ()


def by_levels(strategy: Callable[[Shard, Scoring, Communicator, Layout], Strategy]) -> Grower:
    """The level loop from start to end, with a strategy that is set up once."""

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
