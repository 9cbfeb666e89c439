"""The first half of a run: read the rows, load the kernels, and open any checkpoint.

training.py has the second half, the fit.
"""

from dataclasses import replace
from typing import NamedTuple

import msgspec

from partree import clock
from partree.api.checkpoints import Checkpoint, checkpoint_path
from partree.api.compiling import prepare_kernels
from partree.api.defaults import with_defaults
from partree.api.progress import Progress
from partree.api.validation import Validation, check_validation
from partree.comm.communicator import Communicator
from partree.comm.cores import start_workers
from partree.comm.meter import Reading
from partree.data.dialect import dialect_of
from partree.data.fingerprint import fingerprint
from partree.data.given import Data, Paths
from partree.data.grains import find_grains, with_grains
from partree.data.loading.fold_columns import FoldColumn
from partree.data.loading.shards import load_shard
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.engine.weighing import refuse_unknown_names
from partree.errors import InputError
from partree.options import Options
from partree.storage.budget import agree_on_budget
from partree.storage.store import Store, Transfers
from partree.strategies import algorithm_for, algorithm_named
from partree.strategies.boat.state import DataFile, describe_files
from partree.threads import Workers
from partree.tree.tree import Tree


class Loaded(NamedTuple):
    """What a fit starts from on one rank, and what it cost to get that far."""

    shard: Shard
    options: Options  # with the algorithm's defaults
    seconds: dict[str, float]  # spent on "load" and on "compile"
    reading: Reading  # the meter's record of the messages and phases of loading
    transfers: Transfers  # the bytes that loading moved to and from scratch files
    checkpoint: Checkpoint | None
    partial_tree: Tree | None  # the checkpoint's tree, from which the fit goes on
    files: list[DataFile]  # the data's files, if BOAT is to keep a state for updates
    fingerprint: int  # a digest of all ranks' rows, or 0 if no state or checkpoint needs it
    validation: Validation
    schema_as_read: Schema  # the shard's own, until an update recodes the shard to its model's
    workers: Workers
    paused_before: float  # the seconds for which the clock had stood still when loading began


def prepare(
    comm: Communicator,
    data: Data,
    options: Options,
    progress: Progress,
    validation: Data | None = None,
    like: Schema | None = None,
    fold_column: FoldColumn | None = None,
) -> Loaded:
    """Collective. Fill in the options' defaults, read this rank's rows, and load the kernels.

    Args:
        validation: The held-out rows, if the options do not name their files.
        like: The schema of a model that these rows will be added to. Its columns are kept, even
            those that these rows alone would have left out.
        fold_column: A column that decides the folds of a cross-validation.
    """
    options = with_defaults(options)
    shared = msgspec.structs.replace(options, scratch=None)  # which may differ from host to host
    if not comm.site and len(set(comm.allgather_messages(shared, Options))) > 1:
        raise InputError("the ranks were given different options")
    started, paused_before = clock.now(), clock.paused_seconds()
    meter = comm.new_meter("load")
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
    compile_started = clock.now()
    progress.loaded(shard)
    with meter.phase("compile"):
        prepare_kernels(options, shard, comm, progress.compiling)
    compiling = clock.now() - compile_started
    with meter.phase("load"):
        digest = fingerprint(shard, comm) if files or checkpoint else 0
        partial_tree = checkpoint.resume(shard, digest, options) if checkpoint else None
    if partial_tree is not None:
        progress.resuming(partial_tree)
    elif checkpoint:
        progress.found_no_checkpoint(checkpoint_path(options))
    seconds = {"load": clock.now() - started - compiling, "compile": compiling}
    comm.new_meter()  # what is sent from here on is no part of loading
    return Loaded(
        shard=shard,
        options=options,
        seconds=seconds,
        reading=meter.read(),
        transfers=shard.store.transfers(),
        checkpoint=checkpoint,
        partial_tree=partial_tree,
        files=files,
        fingerprint=digest,
        validation=held_out,
        schema_as_read=shard.schema,
        workers=workers,
        paused_before=paused_before,
    )


def _with_weights_of(schema: Schema, options: Options) -> Options:
    """Set the `weight` option if the file itself gave its rows weights, as ARFF can."""
    if options.weight or (weight := schema.target.weight) is None:
        return options
    try:
        return with_defaults(msgspec.structs.replace(options, weight=weight))
    except InputError as error:
        raise InputError(
            f"the rows have weights, and {error}. Or pass --ignore {weight!r}"
        ) from None


def _open_store(options: Options, comm: Communicator) -> Store:
    """Collective. Return the store for the shard's arrays, under the ranks' memory budget."""
    if algorithm_named(options.algorithm).family.stays_in_memory:
        return Store()
    budget = agree_on_budget(options.memory, comm)
    with comm.sharing_input_errors():
        return Store(budget, options.scratch)
