"""From an algorithm's name to its strategy and defaults, and from a pruning's name to its code."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.growth.frontier import Strategy
from partree.kernels.scoring import ENTROPY, GINI, Scoring
from partree.options import Criterion, Options, Pruning
from partree.pruning import mdl
from partree.strategies.sliq_d import SliqD
from partree.strategies.sliq_r import SliqR
from partree.strategies.sprint import Sprint
from partree.tree.tree import Tree


@dataclass(frozen=True)
class Algorithm:
    strategy: Callable[[Shard, Scoring, Communicator], Strategy]
    criterion: Criterion = "gini"
    prune: Pruning = "mdl"


ALGORITHMS = {
    "auto": Algorithm(Sprint),
    "sliq-r": Algorithm(SliqR),
    "sliq-d": Algorithm(SliqD),
    "sprint": Algorithm(Sprint),
}
CRITERIA: dict[str | None, int] = {"gini": GINI, "entropy": ENTROPY}
PRUNERS: dict[str | None, Callable[[Tree], Tree]] = {
    "none": lambda tree: tree,
    "mdl": mdl.prune_hybrid,
    "mdl-full": mdl.prune_full,
    "mdl-partial": mdl.prune_partial,
}


def with_defaults(options: Options) -> Options:
    name = "sliq-r" if options.algorithm == "sliq" else options.algorithm
    algorithm = ALGORITHMS[name]
    return msgspec.structs.replace(
        options,
        algorithm=name,
        criterion=options.criterion or algorithm.criterion,
        prune=options.prune or algorithm.prune,
    )
