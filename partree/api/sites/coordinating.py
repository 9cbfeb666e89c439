"""Train at a coordinator, by asking sites for counts.

The questions and answers go through a `Channel`, so this code is the same over MPI and over TLS.
`edges` are the bins that an agreement fixes for some columns.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from partree import clock
from partree.api import learning
from partree.api.checkpoints import Checkpoint, checkpoint_path
from partree.api.defaults import with_defaults
from partree.api.model import Model
from partree.api.preparing import Loaded
from partree.api.progress import Progress
from partree.api.report import RankAccount
from partree.api.training import fit_or_serve
from partree.api.validation import Validation
from partree.comm.communicator import Communicator
from partree.comm.meter import Reading, Traffic
from partree.data.dialect import Dialect
from partree.data.given import Paths
from partree.data.inference.categories import Codebook
from partree.data.schema import Schema
from partree.engine.frontier import Strategy
from partree.engine.loop import grow
from partree.engine.summing import described
from partree.engine.task import Grown, Task
from partree.engine.weighing import refuse_unknown_names
from partree.errors import InputError
from partree.kernels import jit
from partree.kernels.users import kernel_modules_used_by
from partree.options import Options
from partree.sites import exact_tree, id3_tree
from partree.sites.asking import Sites, agree_on_shard
from partree.sites.channel import Channel
from partree.sites.exact_tree import Edges, ExactTree
from partree.sites.holdings import Holdings
from partree.sites.id3_tree import Chooser, Id3Tree, with_bins
from partree.sites.questions import Finish, Stop
from partree.storage.store import Transfers
from partree.threads import Workers
from partree.tree.tree import Tree

_ALGORITHMS = ("auto", "id3")


def options_for_sites(options: Options) -> Options:
    """Return the options with their defaults. Refuse those that sums of counts cannot serve."""
    if options.algorithm not in _ALGORITHMS:
        raise InputError(f"sites grow trees by {' or '.join(_ALGORITHMS)}, not {options.algorithm}")
    if options.prune in ("public", "reduced-error"):
        need = "each node's distinct values" if options.prune == "public" else "held-out rows"
        raise InputError(f"prune {options.prune!r} needs {need}, which sites do not send")
    chosen = with_defaults(msgspec.structs.replace(options, checkpoint=None))
    if chosen.folds:
        raise InputError("sites have no folds, so cost-complexity pruning needs cp or ccp_alpha")
    return msgspec.structs.replace(chosen, checkpoint=options.checkpoint)


def load_coordinators_kernels(options: Options, progress: Progress) -> None:
    """Load or compile the coordinator's kernels. Call it before any site is waiting."""
    grower = id3_tree if options.algorithm == "id3" else exact_tree
    modules = kernel_modules_used_by(grower, learning)
    jit.load(modules, progress.compiling, options.has_sums)


def coordinate(
    channel: Channel,
    holdings: Holdings,
    options: Options,
    edges: Edges,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> Model:
    """Grow and prune a tree from the sites' answers. The sites run `answer_until_finished`.

    `holdings` are the coordinator's own: the schema, and no rows. Call `finish` afterwards.
    """
    comm, started = channel.comm, clock.now()
    try:
        with (meter := comm.meter).phase("load"):
            shard = agree_on_shard(holdings, bool(options.bins), edges, channel)
            options = _without_absent_classes(options, holdings.schema, shard.schema)
            refuse_unknown_names(options, shard.schema)
            sites, schema = Sites(shard, channel), shard.schema
            if options.bins:
                schema = with_bins(sites, options.bins, edges, may_split=options.max_depth != 0)
            progress.loaded(shard)
            saved = _saved_tree(checkpoint, sites, schema, options, progress)
        loaded = Loaded(
            shard=shard,
            options=options,
            seconds={"load": clock.now() - started, "compile": 0.0},
            reading=meter.read(),
            transfers=shard.store.transfers(),
            checkpoint=None,  # `_grow` saves every level
            partial_tree=saved,
            files=[],
            fingerprint=0,
            validation=Validation(Paths([]), Dialect()),
            schema_as_read=shard.schema,
            workers=Workers(),
            paused_before=clock.paused_seconds(),
        )
        grower = partial(_grow, sites, schema, edges, checkpoint)
        fitted = fit_or_serve(comm, loaded, progress, grower, partial(_accounts, comm.size))
    except InputError as error:
        channel.tell(Stop(str(error)[:2000]))
        raise
    assert fitted is not None
    return fitted[0]


def finish(channel: Channel) -> None:
    """Tell the sites that the run is over."""
    channel.tell(Finish())


def _without_absent_classes(options: Options, agreed: Schema, pooled: Schema) -> Options:
    """Drop the weights of agreed classes that no site has."""
    if not isinstance(options.class_weight, tuple):
        return options
    classes, present = agreed.target.classes, set(pooled.target.classes)
    absent = {code for code, name in enumerate(classes) if name not in present}
    codebook = Codebook(classes)
    kept = tuple(pair for pair in options.class_weight if codebook.code(pair[0]) not in absent)
    return msgspec.structs.replace(options, class_weight=kept or None)


def _saved_tree(
    checkpoint: Checkpoint | None,
    sites: Sites,
    schema: Schema,
    options: Options,
    progress: Progress,
) -> Tree | None:
    """Return the checkpoint's tree, if there is one. Refuse one that is of other rows."""
    if checkpoint is None:
        return None
    # `train` may leave nodes unfinished at any depth, so its checkpoints must not pass for these.
    saved = checkpoint.saved_for(schema, f"{sites.digest():016x} at sites")
    if saved is None:
        progress.found_no_checkpoint(checkpoint_path(options))
    else:
        progress.resuming(saved)
    return saved


def _grow(
    sites: Sites, schema: Schema, edges: Edges, checkpoint: Checkpoint | None, task: Task
) -> Grown:
    """Grow the tree a level at a time, from the root or from the task's partial tree."""

    def save(tree_so_far: Callable[[], Tree]) -> None:
        if checkpoint:
            checkpoint.save(described(tree_so_far(), task.shard.rounding))

    saved = task.partial_tree
    with task.comm.meter.phase("setup"):
        tree = sites.root()
        task = replace(task, partial_tree=tree, on_growth=save)
        if not len(leaves := task.limits.unfinished(tree)):
            return Grown(tree, schema)
        strategy: Strategy
        if task.options.algorithm == "id3":
            strategy = Id3Tree(sites, schema, Chooser(schema, task.scoring, task.options.criterion))
        else:
            strategy = ExactTree(sites, task.scoring, edges)
        if saved is not None:
            tree = sites.go_down(saved)
            last_level = np.arange(len(tree))[tree.levels[-1]]
            sites.keep_open(is_open := np.isin(last_level, task.limits.unfinished(tree)))
            leaves = last_level[is_open]
    return Grown(grow(strategy, task, tree, leaves, holders=Communicator())[0], schema)


def _accounts(parties: int, own: RankAccount) -> list[RankAccount]:
    """Work out each party's record of time and traffic for the report, from the coordinator's.

    Sites report nothing of themselves. But all get the same questions and give answers of the same
    size, so each one's traffic is an equal part of the coordinator's, in the other direction.
    """
    sites = parties - 1

    def mirrored(reading: Reading) -> Reading:
        traffic = [
            Traffic(
                each.phase,
                each.level,
                each.operation,
                each.calls,
                bytes_sent=each.bytes_received // sites,
                bytes_received=each.bytes_sent // sites,
            )
            for each in reading.traffic
        ]
        seconds = [(phase, level, 0.0) for phase, level, _ in reading.seconds]
        to_coordinator = sum(each.bytes_sent for each in traffic)
        return Reading(traffic, seconds, sent_to=[to_coordinator] + [0] * sites)

    # A site's seconds and disk transfers are not measured, and stand as zeros.
    site = RankAccount(
        rows=None,
        seconds=dict.fromkeys(own.seconds, 0.0),
        peak_memory_bytes=None,
        loading=mirrored(own.loading),
        fitting=mirrored(own.fitting),
        loading_transfers=Transfers(0, 0),
        fitting_transfers=Transfers(0, 0),
    )
    return [own] + [site] * sites
