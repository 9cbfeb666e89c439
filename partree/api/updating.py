"""Add rows to a model that BOAT trained, with the state that it kept.

The *state*, in MODEL.state, lists the files that were trained on, and holds BOAT's *scan* of them:
the counts and rows from which it verifies the tree's splits. An update adds the new rows to
the scan, and verifies again. It reads the old files only to rebuild the subtrees that fail, or to
train afresh if the scan cannot take the new rows.
"""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from partree.api.model import Model, load
from partree.api.preparing import Loaded, prepare
from partree.api.progress import Progress
from partree.api.saving import find_state
from partree.api.training import fit
from partree.comm.communicator import Communicator
from partree.data.fingerprint import MODULUS, fingerprint
from partree.data.given import Data, Paths
from partree.data.loading.encoding import recoded
from partree.data.loading.roles import named_columns
from partree.data.loading.shards import WIDE_INTEGERS, load_shard
from partree.data.schema import Schema
from partree.engine.task import Grown, Task
from partree.errors import InputError, PartreeWarning, warn
from partree.options import MAX_ROWS, Options, parse_options
from partree.outputs import refuse_overwriting, state_path
from partree.strategies.boat.algorithm import rebuild, verify
from partree.strategies.boat.state import (
    DataFile,
    State,
    damaged_state,
    describe_files,
    gather_scan,
    read_state,
    restore_scan,
)
from partree.strategies.boat.state_checks import trees_agree
from partree.tree.digest import tree_hash
from partree.tree.tree import Tree, lone_leaf


class _Saved(NamedTuple):
    """A model and the state beside it, as an update finds them."""

    path: Path
    tree: Tree
    schema: Schema
    options: Options
    state: State
    is_pair: bool  # whether the state is this model's

    def not_a_pair(self) -> InputError:
        return InputError(
            f"the state beside {self.path} is that of another model. Put the two back together, "
            "or train afresh with --algorithm boat --keep-state"
        )

    def damage(self, fault: str) -> InputError:
        """Return the error for a fault in the state, which may only be that of another model."""
        if not self.is_pair:
            return self.not_a_pair()
        return damaged_state(state_path(self.path), fault)


def update_on(
    comm: Communicator,
    path: Path,
    data: Data,
    settings: dict[str, Any],
    progress: Progress,
    outputs: Iterable[Path] = (),
) -> Model:
    """Collective. Return the model at `path`, with the rows of `data` added.

    `settings` are the options of this run alone: memory, scratch and threads. `outputs` are the
    files that the caller will write, none of which may be an old data file.

    The last update can be run again, since whoever stopped it cannot know how far it got. Its rows
    are in the state already, so the model is worked out from the state alone.
    """
    with comm.sharing_input_errors():
        saved = _read_saved(path, settings)
        old = saved.state.header.files
        for output in outputs:
            refuse_overwriting(output, (Path(each.path) for each in old))
    given = describe_files(data, comm)
    if not _repeats_last_update(saved, given):
        if not saved.is_pair:
            raise saved.not_a_pair()
        return _update(comm, saved, data, _joined(old, given), progress)
    model = _update(comm, saved, data, old, progress)
    if model.hash != saved.state.header.model_hash:
        raise saved.damage("it does not give the model that it was saved with")
    if comm.rank == 0:
        warn("the last update added these files already, so their rows are not added again")
    return model


def _read_saved(path: Path, settings: dict[str, Any]) -> _Saved:
    stored = load(path)
    tree, schema, options = stored._tree, stored._schema, stored._options
    if not (state_file := find_state(path)).exists():
        raise InputError(
            f"there is no {state_file}, so {path} cannot be updated. Train it with --algorithm "
            "boat --keep-state"
        )
    state = read_state(state_file)
    options = parse_options(msgspec.to_builtins(options) | settings)
    options = msgspec.structs.replace(options, ignore=options.ignore + _left_out(schema, options))
    is_pair = state.header.model_hash == tree_hash(tree, schema)
    saved = _Saved(path, tree, schema, options, state, is_pair)
    if not options.keep_state:  # equal hashes prove little: other rows can give the same tree
        raise InputError(
            f"the state beside {path} is that of another model: this one was trained without "
            "--keep-state, or pruned afterwards. Update the model that the state was saved with"
        )
    return saved


def _left_out(schema: Schema, options: Options) -> tuple[str, ...]:
    """Return the columns that training left out unasked. A few new rows might not show why."""
    known = [column.name for column in schema.columns] + [schema.target.name]
    known += named_columns(options, list(schema.header), "the model")[0]
    return tuple(name for name in schema.header if name not in known)


def _repeats_last_update(saved: _Saved, given: list[DataFile]) -> bool:
    """Return whether the `given` files are those that the state's last update added.

    That is also so if a model is one update behind its state, which this update then mends.
    """
    old = saved.state.header.files
    if saved.is_pair:
        last = [each for each in old if each.update == old[-1].update > 0]
    else:
        last = old[1:][-len(given) :]  # older states do not number their updates
    return sorted((each.path, each.sha256) for each in last) == sorted(
        (each.path, each.sha256) for each in given
    )


def _update(
    comm: Communicator, saved: _Saved, data: Data, files: list[DataFile], progress: Progress
) -> Model:
    """Collective. Return the model of all `files`, which end with those of `data`."""
    state, options = saved.state, saved.options
    state_has_rows = files == state.header.files
    model_has_rows = state_has_rows and saved.is_pair
    rows = None
    # `shard` has the new rows in the model's codes, or is None if they cannot be put in those.
    try:
        without_state = msgspec.structs.replace(options, keep_state=False)
        new = prepare(comm, data, without_state, progress, like=saved.schema)
        rows = int(saved.tree.rows[0]) + (0 if model_has_rows else new.shard.total_rows)
        spellings = new.shard.spellings
        reads_alike = (
            spellings == state.header.spellings and WIDE_INTEGERS not in spellings.values()
        )
        shard = recoded(new.shard, saved.schema, comm) if reads_alike else None
    except InputError:  # the old rows may settle what the new ones leave in doubt
        shard = None
    if rows and rows > MAX_ROWS:
        raise InputError(f"the model would have {rows:,} rows, and the limit is {MAX_ROWS:,}")
    if shard is None or not state.has_scan:
        model = _retrain(comm, saved, files, progress)
        if not state.has_checksum and rows not in (None, model._tree.rows[0]):
            raise saved.damage("the files that it names do not have the model's rows")
        if shard is None and comm.rank == 0:
            warn("the new rows have new categories, classes or spellings, so all rows were read")
        return model

    task = Task(shard, options, comm, workers=new.workers)
    counts = saved.tree.counts[0]
    root = lone_leaf(counts if model_has_rows else counts + task.start.counts[0])
    _check_scan(saved, replace(task, partial_tree=root if state_has_rows else lone_leaf(counts)))
    digest = state.header.fingerprint + (0 if state_has_rows else fingerprint(shard, comm))
    loaded = new._replace(shard=shard, options=options, files=files, fingerprint=digest % MODULUS)
    return fit(comm, loaded, progress, partial(_grow, root, state, loaded))[0]


def _retrain(comm: Communicator, saved: _Saved, files: list[DataFile], progress: Progress) -> Model:
    """Collective. Train afresh on all the files, old and new."""
    _check_unchanged(saved.state.header.files, comm)
    loaded = prepare(comm, _paths_of(files), saved.options, progress, like=saved.schema)
    # Unlike those that `prepare` lists, these `files` say which update added each.
    return fit(comm, loaded._replace(files=files), progress)[0]


def _paths_of(files: list[DataFile]) -> Paths:
    return Paths([each.path for each in files])


def _check_scan(saved: _Saved, task: Task) -> None:
    """Collective. Refuse a damaged scan. It should have the class counts of the task's root."""
    state, comm = saved.state, task.comm
    with comm.sharing_input_errors():
        if fault := state.find_fault(saved.schema, task.start.counts[0]):
            raise saved.damage(fault)
    if saved.is_pair and not state.has_checksum:
        scan = restore_scan(state.arrays, saved.schema, task.shard.store, comm)
        if not trees_agree(verify(scan, task.start, task)[0], saved.tree):
            raise saved.damage("it does not give the splits of the model")


def _joined(old: list[DataFile], new: list[DataFile]) -> list[DataFile]:
    """Return the old files and then the new, numbered as the next update. Refuse any repeat."""
    paths = {each.sha256: each.path for each in old}
    for each in new:
        if paths.get(each.sha256) == each.path:
            raise InputError(f"the model has the rows of {each.path} already")
        if each.sha256 in paths:
            raise InputError(
                f"{each.path} has the same rows as {paths[each.sha256]} gave the model"
            )
        if each.path in paths.values():
            raise InputError(f"{each.path} has changed since it was trained on. Train afresh")
        paths[each.sha256] = each.path
    return old + [DataFile(each.path, each.sha256, old[-1].update + 1) for each in new]


def _grow(root: Tree, state: State, loaded: Loaded, task: Task) -> Grown:
    """Collective. Add the new rows to the scan, verify the splits, and rebuild where they fail."""
    task = replace(task, partial_tree=root)
    comm, new = task.comm, task.shard
    with comm.meter.phase("scan"):
        scan = restore_scan(state.arrays, new.schema, new.store, comm)
        if loaded.files != state.header.files:
            scan.add_shard(new)
        kept = gather_scan(scan, comm)
    tree, choices = verify(scan, task.start, task)
    del scan
    choices["read_old_files"] = bool(choices["rebuilt_rows"])
    if not choices["read_old_files"]:
        return Grown(tree, new.schema, choices, kept)
    with comm.meter.phase("reload"), warnings.catch_warnings():
        warnings.simplefilter("ignore", PartreeWarning)  # each was given when its file was added
        _check_unchanged(state.header.files, comm)
        data, columns = _paths_of(loaded.files), [column.name for column in new.schema.columns]
        shard = load_shard(data, task.options, comm, new.store, required=columns)
        if shard.schema != new.schema or fingerprint(shard, comm) != loaded.fingerprint:
            raise InputError(
                "the old and the new files read otherwise together than apart. Train afresh"
            )
    rest = rebuild(tree, replace(task, shard=shard))
    return Grown(rest.tree, shard.schema, choices | (rest.choices or {}), kept)


def _check_unchanged(files: list[DataFile], comm: Communicator) -> None:
    """Collective. Refuse an old file that has changed or gone. The ranks share the checking."""
    with comm.sharing_input_errors():
        for each in files[comm.rank :: comm.size]:
            path = Path(each.path)
            if not path.is_file() or DataFile.of(path).sha256 != each.sha256:
                fate = "has changed" if path.exists() else "is gone"
                raise InputError(f"this update needs the old rows again, and {path} {fate}")
