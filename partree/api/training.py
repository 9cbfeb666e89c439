"""One training run on a communicator: load, compile, grow, prune and report."""

import time
from typing import Any, NamedTuple

import msgspec

from partree.api.algorithms import ALGORITHMS, PRUNERS, load_kernels, with_defaults
from partree.api.model import Model
from partree.api.report import RankAccount, build_report, peak_memory_bytes
from partree.comm.communicator import Communicator
from partree.comm.meter import Reading
from partree.data.loading import load_shard
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.errors import InputError, warn
from partree.growth.loop import Level, Limits, levels_of
from partree.options import Options
from partree.tree.tree import Tree, broadcast_tree


class Progress:
    """Is told how a run is going, and by default says nothing."""

    def compiling(self) -> None:
        """Called on each rank that finds kernels missing from the cache."""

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


class Unpruned(NamedTuple):
    tree: Tree
    schema: Schema


def train_on(comm: Communicator, data: object, options: Options, progress: Progress) -> Model:
    """Collective. Every rank gets the model and its report."""
    return fit(comm, prepare(comm, data, options, progress), progress)[0]


def prepare(comm: Communicator, data: object, options: Options, progress: Progress) -> Loaded:
    """Collective."""
    options = with_defaults(options)
    if not comm.site and len(set(comm.allgather_messages(options, Options))) > 1:
        raise InputError("the ranks were given different options")
    started, meter = time.perf_counter(), comm.new_meter()
    with meter.phase("load"):
        shard = load_shard(data, options, comm)
    loaded = time.perf_counter()
    progress.loaded(shard)
    load_kernels(options.algorithm, comm.size, progress.compiling)
    seconds = {"load": loaded - started, "compile": time.perf_counter() - loaded}
    comm.new_meter()
    return Loaded(shard, options, seconds, meter.read())


def fit(comm: Communicator, loaded: Loaded, progress: Progress) -> tuple[Model, Unpruned]:
    """Collective. The model with its report, and the tree before pruning."""
    comm.barrier()  # so that no rank's fit includes another's loading or compiling
    fitted = fit_or_serve(comm, loaded, progress)
    assert fitted is not None
    fitted[0].report = comm.broadcast_message(fitted[0].report, dict[str, Any])
    return fitted


def fit_or_serve(
    comm: Communicator, loaded: Loaded, progress: Progress
) -> tuple[Model, Unpruned] | None:
    """Collective. Only rank 0 gets the report, and a site gets no tree."""
    shard, options = loaded.shard, loaded.options
    algorithm = ALGORITHMS[options.algorithm]
    started, meter = time.perf_counter(), comm.new_meter()
    grown, schema, choices = algorithm.grow(shard, options, comm, progress.level)
    if algorithm.coordinator_keeps_tree and not comm.site:
        with meter.phase("share"):
            grown = broadcast_tree(grown, shard.n_classes, comm)
    model = None
    if grown is not None:
        with meter.phase("prune"):
            model = Model(PRUNERS[options.prune](grown), schema, options)
    seconds = loaded.seconds | {"fit": time.perf_counter() - started}

    comm.new_meter()  # the report's own messages are not part of what it reports
    account = RankAccount(
        len(shard.labels), seconds, peak_memory_bytes(), loaded.reading, meter.read()
    )
    with comm.sending("run report", lambda part: msgspec.msgpack.decode(part.data)):
        accounts = comm.gather_messages(account, RankAccount)
    if model is None or grown is None:
        return None
    if comm.rank == 0:
        levels = levels_of(grown, Limits.of(options))
        model.report = build_report(model, len(grown), levels, accounts)
        if choices:
            model.report["choices"] = choices
        if model.n_nodes == 1 < len(grown):
            warn("pruning left a single leaf. To keep the tree as it was grown, pass --prune none")
    return model, Unpruned(grown, schema)
