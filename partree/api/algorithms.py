"""From an algorithm's name to its strategy and defaults, and from a pruning's name to its code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.errors import InputError
from partree.growth.frontier import Strategy
from partree.growth.loop import Grown, Limits, OnLevel, grow, start_binary
from partree.kernels import jit
from partree.kernels.scoring import Scoring
from partree.options import Criterion, Layout, Options, Pruning
from partree.pruning import mdl
from partree.strategies.auto import grow_auto
from partree.strategies.id3 import grow_id3
from partree.strategies.scalparc import ScalParC
from partree.strategies.sliq_d import SliqD
from partree.strategies.sliq_r import SliqR
from partree.strategies.sprint import Sprint
from partree.tree.tree import Tree

Grower = Callable[[Shard, Options, Communicator, OnLevel], Grown]


@dataclass(frozen=True)
class Family:
    """Algorithms of one family grow the same tree. The first of each choice is its default."""

    criteria: tuple[Criterion, ...]
    prunings: tuple[Pruning, ...]
    bins: int | None = None


@dataclass(frozen=True)
class Algorithm:
    grow: Grower
    family: Family
    kernels: tuple[str, ...]  # the modules that it runs, with the slowest to compile first
    coordinator_keeps_tree: bool = False
    kernels_alone: tuple[str, ...] | None = None  # if one rank needs fewer


_LIST_KERNELS = ("count_tables", "cuts", "probe", "sorting", "dealing")
_BINARY = Family(("gini", "entropy"), ("mdl", "mdl-full", "mdl-partial", "none"))
_ID3 = Family(("entropy", "gain-ratio"), ("none",), bins=10)


def _by_levels(strategy: Callable[[Shard, Scoring, Communicator, Layout], Strategy]) -> Algorithm:
    def grow_binary(shard: Shard, options: Options, comm: Communicator, on_level: OnLevel) -> Grown:
        counts, scoring = start_binary(shard, options, comm)
        with comm.meter.phase("setup"):
            ready = strategy(shard, scoring, comm, options.layout or "rows")
        return Grown(grow(ready, counts, Limits.of(options), comm.meter, on_level), shard.schema)

    return Algorithm(grow_binary, _BINARY, (*_LIST_KERNELS, "class_list"))


ALGORITHMS = {
    "auto": Algorithm(
        grow_auto,
        _BINARY,
        ("depth_first", *_LIST_KERNELS, "counted", "coding"),
        kernels_alone=("depth_first", "sorting", "coding"),
    ),
    "sliq-r": _by_levels(SliqR),
    "sliq-d": _by_levels(SliqD),
    "sprint": _by_levels(Sprint),
    "scalparc": _by_levels(ScalParC),
    "id3": Algorithm(grow_id3, _ID3, ("multiway",), coordinator_keeps_tree=True),
}
PRUNERS: dict[str | None, Callable[[Tree], Tree]] = {
    "none": lambda tree: tree,
    "mdl": mdl.prune_hybrid,
    "mdl-full": mdl.prune_full,
    "mdl-partial": mdl.prune_partial,
}


def load_kernels(name: str, ranks: int, on_compile: Callable[[], None]) -> None:
    algorithm = ALGORITHMS[name]
    jit.load((ranks == 1 and algorithm.kernels_alone) or algorithm.kernels, on_compile)


def with_defaults(options: Options) -> Options:
    """Refuses what the algorithm cannot do."""
    name = "sliq-r" if options.algorithm == "sliq" else options.algorithm
    family = ALGORITHMS[name].family
    chosen: dict[str, Any] = {}
    for key, allowed in (("criterion", family.criteria), ("prune", family.prunings)):
        chosen[key] = getattr(options, key) or allowed[0]
        if chosen[key] not in allowed:
            raise InputError(f"{name} has no {key} {chosen[key]!r}: use {' or '.join(allowed)}")
    if options.layout == "columns" and family is _ID3:
        raise InputError(f"{name} keeps each row whole, so it has no columns layout")
    if options.bins and not family.bins:
        raise InputError(f"{name} finds exact cuts, so it takes no bins")
    return msgspec.structs.replace(
        options, algorithm=name, bins=options.bins or family.bins, **chosen
    )
