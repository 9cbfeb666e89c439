"""One training run on a communicator: load the rows, fit a model, and report on it.

preparing.py does the loading. A *fit* is the part that the report times: growing and pruning a
tree, or growing a forest. A rank's *account* is its own times, traffic and memory, which rank 0
puts together as the report.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from partree import clock
from partree.api.checkpoints import claiming_checkpoint
from partree.api.forest_training import grow_forest, measure_out_of_bag
from partree.api.learning import finish_tree, grow_tree
from partree.api.lost_classes import warn_of_lost_classes
from partree.api.model import Model
from partree.api.preparing import Loaded, prepare
from partree.api.progress import Progress
from partree.api.report import RankAccount, build_report, peak_memory_bytes, report_of
from partree.comm.communicator import Communicator
from partree.data.given import Data
from partree.data.grains import shared_grains, with_grains
from partree.data.schema import Schema
from partree.engine.task import Grower, Level, Task
from partree.errors import InputError
from partree.options import Options
from partree.storage.store import Transfers
from partree.strategies.boat.state import FORMAT_VERSION as STATE_VERSION
from partree.strategies.boat.state import Header, State
from partree.tree.tree import Tree


class Unpruned(NamedTuple):
    """A tree as it was grown, from which the lab works out what the run should have cost."""

    tree: Tree
    schema: Schema
    choices: dict[str, Any]  # what the algorithm decided by itself, as the report lists it


def train_on(
    comm: Communicator,
    data: Data,
    options: Options,
    progress: Progress,
    validation: Data | None = None,
) -> Model:
    """Collective. Train a tree or a forest. Every rank gets the model and its report."""
    with claiming_checkpoint(options, comm):
        loaded = prepare(comm, data, options, progress, validation)
        if options.trees:
            return fit_forest(comm, loaded, progress)
        return fit(comm, loaded, progress)[0]


def fit(
    comm: Communicator, loaded: Loaded, progress: Progress, grow: Grower | None = None
) -> tuple[Model, Unpruned]:
    """Collective. Grow and prune a tree. Return its model, and the tree before pruning.

    Every rank gets the report. `grow` takes the place of the algorithm's own way to grow a tree.
    """
    comm.barrier()  # so that no rank's fit includes another's loading or compiling
    fitted = fit_or_serve(comm, loaded, progress, grow)
    assert fitted is not None
    model, unpruned = fitted
    model.report = comm.broadcast_message(model.report, dict[str, Any])
    return model, unpruned


def fit_forest(comm: Communicator, loaded: Loaded, progress: Progress) -> Model:
    """Collective. Grow a forest, and measure it out of bag. Every rank gets it, with its report."""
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
    """Return this rank's account of a fit that has just ended.

    `started` and `before` are the clock and the scratch transfers as the fit began.
    """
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
    """Collective. Do the work of `fit`, also among sites. A site only serves counts, and gets None.

    Only rank 0 gets the report, and BOAT's state if that is kept. Where the parties' accounts
    cannot be gathered, `accounts_from` works them all out from this party's.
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
    if checkpoint:
        task = replace(task, on_growth=checkpoint.offer)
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
            header = Header(
                STATE_VERSION, model.hash, loaded.files, loaded.fingerprint, shard.spellings
            )
            model._state = State(header, grown.state).encode()
        warn_of_lost_classes(pruned.tree, grown.tree, grown.schema, options)
    return model, Unpruned(grown.tree, grown.schema, grown.choices or {})
