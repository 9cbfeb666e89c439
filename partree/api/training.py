"""One training run on a communicator: load, compile, grow, prune and report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from partree import clock
from partree.api.checkpoints import Checkpoint, checkpoint_path, claiming_checkpoint
from partree.api.compiling import prepare_kernels
from partree.api.defaults import with_defaults
from partree.api.forest_training import grow_forest, measure_out_of_bag
from partree.api.learning import finish_tree, grow_tree
from partree.api.lost_classes import warn_of_lost_classes
from partree.api.model import Model
from partree.api.report import RankAccount, build_report, peak_memory_bytes, report_of
from partree.api.validation import Validation, check_validation
from partree.comm.communicator import Communicator
from partree.comm.cores import start_workers
from partree.comm.meter import Reading
from partree.data.dialect import dialect_of
from partree.data.fingerprint import fingerprint
from partree.data.given import Data, Paths
from partree.data.grains import find_grains, shared_grains, with_grains
from partree.data.loading.fold_columns import FoldColumn
from partree.data.loading.shards import load_shard
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.engine.task import Grower, Level, Task
from partree.engine.weighing import refuse_unknown_names
from partree.errors import InputError
from partree.options import Options
from partree.storage.budget import agree_on_budget
from partree.storage.store import Store, Transfers
from partree.strategies import algorithm_for, algorithm_named
from partree.strategies.boat.state import FORMAT_VERSION as STATE_VERSION
from partree.strategies.boat.state import DataFile, Header, State, describe_files
from partree.threads import Workers
from partree.tree.tree import Tree


class Progress:
    """Is told how a run is going, and by default says nothing."""

    def compiling(self) -> None:
        """Called on each rank that finds kernels missing from the cache."""

    def loaded(self, shard: Shard) -> None:
        pass

    def resuming(self, tree: Tree) -> None:
        pass

    def found_no_checkpoint(self, path: Path) -> None:
        pass

    def level(self, level: Level) -> None:
        pass

    def resumed_trees(self, saved: int, wanted: int) -> None:
        """Called for a forest that has a checkpoint folder, even if that holds no tree."""

    def grew_trees(self, grown: int, wanted: int) -> None:
        pass

    def measured_fold(self, number: int, n_folds: int, measures: dict[str, Any]) -> None:
        """Called on rank 0, when a fold of a cross-validation has been measured."""


class Loaded(NamedTuple):
    """All that comes before a fit."""

    shard: Shard
    options: Options  # with the algorithm's defaults
    seconds: dict[str, float]
    reading: Reading
    transfers: Transfers
    checkpoint: Checkpoint | None
    partial_tree: Tree | None
    files: list[DataFile]  # if a state is to be kept
    fingerprint: int  # of the rows, for a state or a checkpoint
    validation: Validation
    schema_as_read: Schema  # an update gives the shard its model's, with the old rows' grains
    workers: Workers
    paused_before: float  # the seconds for which the clock had stood still when loading began


class Unpruned(NamedTuple):
    tree: Tree
    schema: Schema
    choices: dict[str, Any]  # that the algorithm made


def train_on(
    comm: Communicator,
    data: Data,
    options: Options,
    progress: Progress,
    validation: Data | None = None,
) -> Model:
    """Collective. Every rank gets the model and its report."""
    with claiming_checkpoint(options, comm):
        loaded = prepare(comm, data, options, progress, validation)
        if options.trees:
            return fit_forest(comm, loaded, progress)
        return fit(comm, loaded, progress)[0]


def prepare(
    comm: Communicator,
    data: Data,
    options: Options,
    progress: Progress,
    validation: Data | None = None,
    like: Schema | None = None,
    fold_column: FoldColumn | None = None,
) -> Loaded:
    """Collective. `validation` has the held-out rows, if the options do not name their files.

    Rows that will be added to a model are read with the columns of its schema, `like`.
    """
    options = with_defaults(options)
    shared = msgspec.structs.replace(options, scratch=None)  # which may differ from host to host
    if not comm.site and len(set(comm.allgather_messages(shared, Options))) > 1:
        raise InputError("the ranks were given different options")
    started, paused, meter = clock.now(), clock.paused_seconds(), comm.new_meter("load")
    with meter.phase("load"):
        workers = start_workers(options.wanted_threads, comm)
        checkpoint = Checkpoint(options, comm) if options.checkpoint and not options.trees else None
        files = describe_files(data, comm) if options.keep_state else []
        algorithm, store = algorithm_for(options), _open_store(options, comm)
        like = like or (checkpoint.schema if checkpoint else None)
        kept = [column.name for column in like.columns] if like else []
        shard = load_shard(data, options, comm, store, algorithm.memory, workers, kept, fold_column)
        options = _with_weights_of(shard.schema, options)
        grains = find_grains(shard, bool(options.bins), comm, workers)
        shard = replace(shard, schema=with_grains(shard.schema, grains))
        refuse_unknown_names(options, shard.schema)
        named = Paths(options.validation) if validation is None else validation
        held_out = Validation(named, dialect_of(options))
        if options.validation:
            check_validation(held_out, shard.schema, shard.schema.columns, comm)
    loaded = clock.now()
    progress.loaded(shard)
    with meter.phase("compile"):
        prepare_kernels(options, shard, comm, progress.compiling)
    compiling = clock.now() - loaded
    with meter.phase("load"):
        digest = fingerprint(shard, comm) if files or checkpoint else 0
        partial_tree = checkpoint.resume(shard, digest, options) if checkpoint else None
    if partial_tree is not None:
        progress.resuming(partial_tree)
    elif checkpoint:
        progress.found_no_checkpoint(checkpoint_path(options))
    seconds = {"load": clock.now() - started - compiling, "compile": compiling}
    comm.new_meter()
    account = seconds, meter.read(), shard.store.transfers()
    return Loaded(
        shard,
        options,
        *account,
        checkpoint,
        partial_tree,
        files,
        digest,
        held_out,
        shard.schema,
        workers,
        paused,
    )


def _with_weights_of(schema: Schema, options: Options) -> Options:
    """A file's format may give its rows weights, which the options did not ask for."""
    if options.weight or (weight := schema.target.weight) is None:
        return options
    try:
        return with_defaults(msgspec.structs.replace(options, weight=weight))
    except InputError as error:
        raise InputError(
            f"the rows have weights, and {error}. Or pass --ignore {weight!r}"
        ) from None


def _open_store(options: Options, comm: Communicator) -> Store:
    if algorithm_named(options.algorithm).family.stays_in_memory:
        return Store()
    budget = agree_on_budget(options.memory, comm)
    with comm.sharing_input_errors():
        return Store(budget, options.scratch)


def fit(
    comm: Communicator, loaded: Loaded, progress: Progress, grow: Grower | None = None
) -> tuple[Model, Unpruned]:
    """Collective. The model with its report, and the tree before pruning."""
    comm.barrier()  # so that no rank's fit includes another's loading or compiling
    fitted = fit_or_serve(comm, loaded, progress, grow)
    assert fitted is not None
    fitted[0].report = comm.broadcast_message(fitted[0].report, dict[str, Any])
    return fitted


def fit_forest(comm: Communicator, loaded: Loaded, progress: Progress) -> Model:
    """Collective. As `fit`, for options that ask for a forest."""
    comm.barrier()
    before = loaded.shard.store.transfers()
    task = Task(loaded.shard, loaded.options, comm, workers=loaded.workers)
    started, meter = clock.now(), comm.new_meter("fit")
    forest, choices = grow_forest(task, progress.grew_trees, progress.resumed_trees)
    with meter.phase("out-of-bag"):
        out_of_bag = measure_out_of_bag(forest, task)
    accounts = comm.gather_messages(_account(comm, loaded, started, before), RankAccount)
    if comm.rank == 0:
        forest.report = report_of(forest, task, accounts, task.shard.total_rows, forest.nodes, [])
        forest.report |= {"choices": choices, "out_of_bag": out_of_bag}
    forest.report = comm.broadcast_message(forest.report, dict[str, Any])
    return forest


def _account(comm: Communicator, loaded: Loaded, started: float, before: Transfers) -> RankAccount:
    """This rank's, as a fit ends. `before` are its transfers as the fit began."""
    shard, meter = loaded.shard, comm.meter
    seconds = loaded.seconds | {"fit": clock.now() - started}
    seconds["compile"] += clock.paused_seconds() - loaded.paused_before
    comm.new_meter()  # the report's own messages are not part of what it reports
    transfers = loaded.transfers, shard.store.transfers(since=before)
    return RankAccount(
        shard.own_rows, seconds, peak_memory_bytes(), loaded.reading, meter.read(), *transfers
    )


def fit_or_serve(
    comm: Communicator,
    loaded: Loaded,
    progress: Progress,
    grow: Grower | None = None,
    accounts_from: Callable[[RankAccount], list[RankAccount]] | None = None,
) -> tuple[Model, Unpruned] | None:
    """Collective. Only rank 0 gets the report and any state, and a site gets no tree.

    `accounts_from` gives all parties' accounts from this one's, where they cannot be gathered.
    """
    shard, options, checkpoint = loaded.shard, loaded.options, loaded.checkpoint
    if options.trees:
        raise InputError("only train, cv and experiment grow forests")
    searched: dict[int | None, Level] = {}

    def on_level(level: Level) -> None:
        searched[level.level] = level
        progress.level(level)

    task = Task(
        shard, options, comm, on_level, partial_tree=loaded.partial_tree, workers=loaded.workers
    )
    started, before = clock.now(), shard.store.transfers()
    comm.new_meter("fit")
    task = replace(task, on_growth=checkpoint.offer) if checkpoint else task
    grown = grow_tree(task, grow)
    if grown.tree is not None and checkpoint:
        checkpoint.save(replace(grown.tree, class_weights=None))
    pruned = None if grown.tree is None else finish_tree(grown, task, loaded.validation)
    account = _account(comm, loaded, started, before)
    with comm.sending("run report", lambda part: msgspec.msgpack.decode(part.data)):
        accounts = (accounts_from or partial(comm.gather_messages, kind=RankAccount))(account)
    if pruned is None or grown.tree is None:
        return None
    grains = shared_grains(shard.schema, loaded.schema_as_read)
    model = Model(pruned.tree, with_grains(grown.schema, grains), options)
    if comm.rank == 0:
        model.report = build_report(model, grown.tree, searched, task, accounts)
        if grown.choices:
            model.report["choices"] = grown.choices
        if pruned.table:
            model.report["complexity_table"] = [step._asdict() for step in pruned.table]
        if grown.state:
            rows = loaded.files, loaded.fingerprint, shard.spellings
            header = Header(STATE_VERSION, model.hash, *rows)
            model._state = State(header, grown.state).encode()
        warn_of_lost_classes(pruned.tree, grown.tree, grown.schema, options)
    return model, Unpruned(grown.tree, grown.schema, grown.choices or {})
