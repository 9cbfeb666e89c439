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
from partree.options import MAX_ROWS, Criterion, Layout, Options, Pruning
from partree.pruning.settings import with_pruning
from partree.strategies.auto import grow_auto
from partree.strategies.boat import grow_boat
from partree.strategies.c45 import grow_c45
from partree.strategies.cart import grow_cart
from partree.strategies.id3 import grow_id3
from partree.strategies.rainforest import grow_rainforest
from partree.strategies.scalparc import ScalParC
from partree.strategies.sliq_d import SliqD
from partree.strategies.sliq_r import SliqR
from partree.strategies.sprint import Sprint
from partree.tree.tree import Unseen


@dataclass(frozen=True)
class Family:
    """Algorithms of one family grow the same tree. The first of each choice is its default."""

    criteria: tuple[Criterion, ...]
    prunings: tuple[Pruning, ...]
    unseen: Unseen = "largest"
    takes_bins: bool = False
    stays_in_memory: bool = False  # so it has no budget, and no checkpoints
    defaults: Callable[[Options], dict[str, Any]] = lambda _: {}
    cp: float | None = None


@dataclass(frozen=True)
class Algorithm:
    grow: Grower
    family: Family
    kernels: tuple[str, ...]  # the modules that it runs, with the slowest to compile first
    layouts: tuple[Layout, ...] = ("rows",)
    coordinator_keeps_tree: bool = False
    kernels_alone: tuple[str, ...] | None = None  # if one rank with all in memory needs fewer


_LIST_KERNELS = ("count_tables", "cuts", "probe", "sorting", "dealing")
_ALL_KERNELS = ("depth_first", *_LIST_KERNELS, "counted", "coding")
_EITHER_LAYOUT: tuple[Layout, ...] = ("rows", "columns")
_MDL: tuple[Pruning, ...] = ("mdl", "mdl-full", "mdl-partial")
_ANY_SHAPE: tuple[Pruning, ...] = ("none", "cost-complexity", "reduced-error", "pessimistic")


def _rparts_limits(options: Options) -> dict[str, Any]:
    split = options.min_samples_split or 3 * (options.min_samples_leaf or 0) or 20
    split = min(split, MAX_ROWS)
    return {"min_samples_split": split, "min_samples_leaf": round(split / 3), "max_depth": 30}


_BINARY = Family(("gini", "entropy"), (*_MDL, "public", *_ANY_SHAPE))
_CLASSIC: dict[str, Any] = {"takes_bins": True, "stays_in_memory": True}
_ID3 = Family(
    ("entropy", "gain-ratio"), _ANY_SHAPE, "stay", defaults=lambda _: {"bins": 10}, **_CLASSIC
)
_C45 = Family(
    ("gain-ratio",),
    ("pessimistic", *_ANY_SHAPE[:-1]),
    "spread",
    defaults=lambda _: {"min_samples_leaf": 2},
    **_CLASSIC,
)
_CART = Family(
    ("gini",),
    tuple(dict.fromkeys(["cost-complexity", *_ANY_SHAPE, *_MDL])),
    "surrogates",
    defaults=_rparts_limits,
    cp=0.01,
    **_CLASSIC,
)


def _by_levels(strategy: Callable[[Shard, Scoring, Communicator, Layout], Strategy]) -> Algorithm:
    def grow_binary(task: Task) -> Grown:
        tree, comm = task.start, task.comm
        if len(leaves := task.limits.unfinished(tree)):
            with comm.meter.phase("setup"):
                shard = rows_of_leaves(task.shard, tree, leaves, comm)
                ready = strategy(shard, task.scoring, comm, task.options.layout or "rows")
                del shard
            tree, _ = grow(ready, task, tree, leaves)
        return Grown(tree, task.shard.schema)

    return Algorithm(grow_binary, _BINARY, (*_LIST_KERNELS, "class_list"), layouts=_EITHER_LAYOUT)


ALGORITHMS = {
    "auto": Algorithm(
        grow_auto,
        _BINARY,
        _ALL_KERNELS,
        layouts=_EITHER_LAYOUT,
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
    "c45": Algorithm(grow_c45, _C45, ("c45", "members", "sorting"), layouts=("columns",)),
    "cart": Algorithm(grow_cart, _CART, ("cart", "members", "sorting"), layouts=("columns",)),
}


def load_kernels(
    options: Options, ranks: int, on_disk: bool, on_compile: Callable[[], None]
) -> None:
    algorithm = ALGORITHMS[options.algorithm]
    is_plain = not (on_disk or options.checkpoint or options.keep_state or options.public_bound)
    modules = (ranks == 1 and is_plain and algorithm.kernels_alone) or algorithm.kernels
    modules += ("routing", "fingerprint") * (not is_plain)
    modules += ("pruning", "routing") * (
        options.rules or options.prune not in (None, "none", *_MDL)
    )
    jit.load(modules, on_compile)


def with_defaults(options: Options) -> Options:
    """Refuses what the algorithm cannot do."""
    name = "sliq-r" if options.algorithm == "sliq" else options.algorithm
    family, layouts = ALGORITHMS[name].family, ALGORITHMS[name].layouts
    if options.criterion not in (None, *family.criteria):
        allowed = " or ".join(family.criteria)
        raise InputError(f"{name} has no criterion {options.criterion!r}: use {allowed}")
    if options.layout not in (None, *layouts):
        raise InputError(
            f"{name} keeps its {layouts[0]} whole, so it has no {options.layout} layout"
        )
    for key in ("memory", "scratch", "checkpoint") if family.stays_in_memory else ():
        if getattr(options, key) is not None:
            raise InputError(f"{name} works in memory and in one go, so it takes no --{key}")
    if options.keep_state and name != "boat":
        raise InputError("only boat keeps a state for updates: pass --algorithm boat")
    if options.bins and not family.takes_bins:
        raise InputError(f"{name} finds exact cuts, so it takes no bins")
    defaults = {"criterion": family.criteria[0], "min_samples_split": 2, "min_samples_leaf": 1}
    unset = {
        k: v
        for k, v in (defaults | family.defaults(options)).items()
        if getattr(options, k) is None
    }
    options = msgspec.structs.replace(options, algorithm=name, **unset)
    options = with_pruning(options, family.prunings[0], family.cp)
    check_pruning(options)
    return options


def check_pruning(options: Options) -> None:
    name, prunings = options.algorithm, ALGORITHMS[options.algorithm].family.prunings
    if options.prune not in prunings:
        raise InputError(f"{name} has no prune {options.prune!r}: use {' or '.join(prunings)}")
    if options.prune == "public" and name == "boat":
        raise InputError("boat does not count a node's values, so it has no prune 'public'")
    for key in ("folds", "validation", "rules") if options.keep_state else ():
        if getattr(options, key):
            raise InputError(f"an update has only the new rows, so --keep-state takes no --{key}")
