"""One training run on a communicator: load, compile, grow, prune and report."""

import time
from typing import NamedTuple

import numpy as np

from partree.api.algorithms import ALGORITHMS, CRITERIA, PRUNERS, with_defaults
from partree.api.model import Model
from partree.api.report import RankAccount, build_report, peak_memory_bytes
from partree.comm.communicator import Communicator
from partree.comm.meter import Reading
from partree.data.loading import load_shard
from partree.data.shard import Shard
from partree.errors import InputError, warn
from partree.growth.loop import Level, Limits, grow
from partree.kernels import jit
from partree.kernels.scoring import make_scoring
from partree.options import Options
from partree.tree.tree import Tree


class Progress:
    """Is told how a run is going, and by default says nothing."""

    def compiling(self) -> None:
        """Called on whichever rank does the compiling."""

    def loaded(self, shard: Shard) -> None:
        pass

    def level(self, level: Level) -> None:
        pass


class Loaded(NamedTuple):
    """All that comes before a fit."""

    shard: Shard
    options: Options  # with the algorithm's defaults
    seconds: dict[str, float]
    reading: Reading


def train_on(comm: Communicator, data: object, options: Options, progress: Progress) -> Model:
    """Collective. Every rank gets the model and its report."""
    return fit(comm, prepare(comm, data, options, progress), progress)[0]


def prepare(comm: Communicator, data: object, options: Options, progress: Progress) -> Loaded:
    """Collective."""
    options = with_defaults(options)
    if len(set(comm.allgather_messages(options, Options))) > 1:
        raise InputError("the ranks were given different options")
    started, meter = time.perf_counter(), comm.new_meter()
    with meter.phase("load"):
        shard = load_shard(data, options, comm)
    loaded = time.perf_counter()
    progress.loaded(shard)
    jit.load_all(progress.compiling)
    seconds = {"load": loaded - started, "compile": time.perf_counter() - loaded}
    comm.new_meter()
    return Loaded(shard, options, seconds, meter.read())


def fit(comm: Communicator, loaded: Loaded, progress: Progress) -> tuple[Model, Tree]:
    """Collective. The model with its report, and the tree before pruning."""
    shard, options = loaded.shard, loaded.options
    comm.barrier()  # so that no rank's fit includes another's loading or compiling
    started, meter = time.perf_counter(), comm.new_meter()
    levels: list[Level] = []
    grown = _grow(shard, options, comm, levels, progress)
    with meter.phase("prune"):
        tree = PRUNERS[options.prune](grown)
    seconds = loaded.seconds | {"fit": time.perf_counter() - started}
    if len(tree) == 1 < len(grown) and comm.rank == 0:
        warn("pruning left a single leaf. To keep the tree as it was grown, pass --prune none")

    comm.new_meter()  # the report's own messages are not part of what it reports
    model = Model(tree, shard.schema, options)
    account = RankAccount(
        len(shard.labels), seconds, peak_memory_bytes(), loaded.reading, meter.read()
    )
    model.report = build_report(model, len(grown), levels, account, comm)
    return model, grown


def _grow(
    shard: Shard, options: Options, comm: Communicator, levels: list[Level], progress: Progress
) -> Tree:
    def on_level(level: Level) -> None:
        levels.append(level)
        progress.level(level)

    with comm.meter.phase("setup"):
        local_counts = np.bincount(shard.labels, minlength=shard.n_classes).astype(np.int32)
        root_counts = comm.allreduce(local_counts, "sum")
        criterion = CRITERIA[options.criterion]
        scoring = make_scoring(criterion, options.min_samples_leaf, shard.total_rows)
        strategy = ALGORITHMS[options.algorithm].strategy(shard, scoring, comm)
    return grow(strategy, root_counts, Limits.of(options), comm.meter, on_level)
