"""From an algorithm's name to its strategy and defaults, and from a pruning's name to its code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.errors import InputError
from partree.growth.frontier import Strategy
from partree.growth.loop import grow
from partree.growth.routing import rows_of_leaves
from partree.growth.task import Grower, Grown, Task
from partree.kernels import jit
from partree.kernels.scoring import Scoring
from partree.options import Criterion, Layout, Options, Pruning
from partree.pruning import mdl
from partree.strategies.auto import grow_auto
from partree.strategies.boat import grow_boat
from partree.strategies.id3 import grow_id3
from partree.strategies.rainforest import grow_rainforest
from partree.strategies.scalparc import ScalParC
from partree.strategies.sliq_d import SliqD
from partree.strategies.sliq_r import SliqR
from partree.strategies.sprint import Sprint
from partree.tree.tree import Tree


@dataclass(frozen=True)
class Family:
    """Algorithms of one family grow the same tree. The first of each choice is its default."""

    criteria: tuple[Criterion, ...]
    prunings: tuple[Pruning, ...]
    bins: int | None = None
    stays_in_memory: bool = False  # so it has no budget, and no checkpoints


@dataclass(frozen=True)
class Algorithm:
    grow: Grower
    family: Family
    kernels: tuple[str, ...]  # the modules that it runs, with the slowest to compile first
    has_layouts: bool = False
    coordinator_keeps_tree: bool = False
    kernels_alone: tuple[str, ...] | None = None  # if one rank with all in memory needs fewer


_LIST_KERNELS = ("count_tables", "cuts", "probe", "sorting", "dealing")
_ALL_KERNELS = ("depth_first", *_LIST_KERNELS, "counted", "coding")
_BINARY = Family(("gini", "entropy"), ("mdl", "mdl-full", "mdl-partial", "none"))
_ID3 = Family(("entropy", "gain-ratio"), ("none",), bins=10, stays_in_memory=True)


def _by_levels(strategy: Callable[[Shard, Scoring, Communicator, Layout], Strategy]) -> Algorithm:
    def grow_binary(task: Task) -> Grown:
        tree, comm = task.start(), task.comm
        if len(leaves := task.limits.unfinished(tree)):
            with comm.meter.phase("setup"):
                shard = rows_of_leaves(task.shard, tree, leaves, comm)
                ready = strategy(shard, task.scoring, comm, task.options.layout or "rows")
                del shard
            tree, _ = grow(ready, task, tree, leaves)
        return Grown(tree, task.shard.schema)

    return Algorithm(grow_binary, _BINARY, (*_LIST_KERNELS, "class_list"), has_layouts=True)


ALGORITHMS = {
    "auto": Algorithm(
        grow_auto,
        _BINARY,
        _ALL_KERNELS,
        has_layouts=True,
        kernels_alone=("depth_first", "sorting", "coding"),
    ),
    "sliq-r": _by_levels(SliqR),
    "sliq-d": _by_levels(SliqD),
    "sprint": _by_levels(Sprint),
    "scalparc": _by_levels(ScalParC),
    "rainforest": Algorithm(grow_rainforest, _BINARY, (*_ALL_KERNELS, "routing")),
    "boat": Algorithm(
        partial(grow_boat, rebuild=grow_rainforest), _BINARY, (*_ALL_KERNELS, "routing", "boat")
    ),
    "id3": Algorithm(grow_id3, _ID3, ("multiway",), coordinator_keeps_tree=True),
}
PRUNERS: dict[str | None, Callable[[Tree], Tree]] = {
    "none": lambda tree: tree,
    "mdl": mdl.prune_hybrid,
    "mdl-full": mdl.prune_full,
    "mdl-partial": mdl.prune_partial,
}


def load_kernels(
    options: Options, ranks: int, on_disk: bool, on_compile: Callable[[], None]
) -> None:
    algorithm = ALGORITHMS[options.algorithm]
    is_plain = not (on_disk or options.checkpoint or options.keep_state)
    modules = (ranks == 1 and is_plain and algorithm.kernels_alone) or algorithm.kernels
    jit.load(modules + ("routing", "fingerprint") * (not is_plain), on_compile)


def with_defaults(options: Options) -> Options:
    """Refuses what the algorithm cannot do."""
    name = "sliq-r" if options.algorithm == "sliq" else options.algorithm
    family = ALGORITHMS[name].family
    chosen: dict[str, Any] = {}
    for key, allowed in (("criterion", family.criteria), ("prune", family.prunings)):
        chosen[key] = getattr(options, key) or allowed[0]
        if chosen[key] not in allowed:
            raise InputError(f"{name} has no {key} {chosen[key]!r}: use {' or '.join(allowed)}")
    if options.layout == "columns" and not ALGORITHMS[name].has_layouts:
        raise InputError(f"{name} keeps each row whole, so it has no columns layout")
    for key in ("memory", "scratch", "checkpoint") if family.stays_in_memory else ():
        if getattr(options, key) is not None:
            raise InputError(f"{name} works in memory and in one go, so it takes no --{key}")
    if options.keep_state and name != "boat":
        raise InputError("only boat keeps a state for updates: pass --algorithm boat")
    if options.bins and not family.bins:
        raise InputError(f"{name} finds exact cuts, so it takes no bins")
    return msgspec.structs.replace(
        options, algorithm=name, bins=options.bins or family.bins, **chosen
    )
