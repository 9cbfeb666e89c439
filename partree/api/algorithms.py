"""From an algorithm's name to its strategy and defaults, and from a pruning's name to its code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.errors import InputError
from partree.growth.frontier import Strategy
from partree.growth.loop import Grown, Limits, OnLevel, grow
from partree.kernels.scoring import ENTROPY, GINI, Scoring, make_scoring
from partree.options import Criterion, Options, Pruning
from partree.pruning import mdl
from partree.strategies.id3 import grow_id3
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
    coordinator_keeps_tree: bool = False


_BINARY = Family(("gini", "entropy"), ("mdl", "mdl-full", "mdl-partial", "none"))
_ID3 = Family(("entropy", "gain-ratio"), ("none",), bins=10)


def _binary(strategy: Callable[[Shard, Scoring, Communicator], Strategy]) -> Algorithm:
    def grow_binary(shard: Shard, options: Options, comm: Communicator, on_level: OnLevel) -> Grown:
        with comm.meter.phase("setup"):
            counts = np.bincount(shard.labels, minlength=shard.n_classes).astype(np.int32)
            counts = comm.allreduce(counts, "sum")
            criterion = GINI if options.criterion == "gini" else ENTROPY
            scoring = make_scoring(criterion, options.min_samples_leaf, shard.total_rows)
            ready = strategy(shard, scoring, comm)
        return Grown(grow(ready, counts, Limits.of(options), comm.meter, on_level), shard.schema)

    return Algorithm(grow_binary, _BINARY)


ALGORITHMS = {
    "auto": _binary(Sprint),
    "sliq-r": _binary(SliqR),
    "sliq-d": _binary(SliqD),
    "sprint": _binary(Sprint),
    "id3": Algorithm(grow_id3, _ID3, coordinator_keeps_tree=True),
}
PRUNERS: dict[str | None, Callable[[Tree], Tree]] = {
    "none": lambda tree: tree,
    "mdl": mdl.prune_hybrid,
    "mdl-full": mdl.prune_full,
    "mdl-partial": mdl.prune_partial,
}


def with_defaults(options: Options) -> Options:
    """Refuses what the algorithm cannot do."""
    name = "sliq-r" if options.algorithm == "sliq" else options.algorithm
    family = ALGORITHMS[name].family
    chosen: dict[str, Any] = {}
    for key, allowed in (("criterion", family.criteria), ("prune", family.prunings)):
        chosen[key] = getattr(options, key) or allowed[0]
        if chosen[key] not in allowed:
            raise InputError(f"{name} has no {key} {chosen[key]!r}: use {' or '.join(allowed)}")
    if options.bins and not family.bins:
        raise InputError(f"{name} finds exact cuts, so it takes no bins")
    return msgspec.structs.replace(
        options, algorithm=name, bins=options.bins or family.bins, **chosen
    )
