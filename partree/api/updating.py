"""Add rows to a model that BOAT trained, with the state that it kept."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from partree.api.model import Model
from partree.api.training import Loaded, Progress, fit, prepare, train_on
from partree.boat.state import (
    DataFile,
    State,
    describe_files,
    gather_scan,
    read_state,
    restore_scan,
)
from partree.comm.communicator import Communicator
from partree.data.encoding import recoded
from partree.data.fingerprint import MODULUS, fingerprint
from partree.data.loading import WIDE_INTEGERS, load_shard
from partree.errors import InputError, PartreeWarning, warn
from partree.growth.task import Grown, Task
from partree.options import parse_options
from partree.outputs import refuse_overwriting
from partree.strategies.boat import rebuild, verify
from partree.tree.digest import tree_hash
from partree.tree.model_file import read_model
from partree.tree.tree import Tree, lone_leaf


def update_on(
    comm: Communicator,
    path: Path,
    data: object,
    settings: dict[str, Any],
    progress: Progress,
    outputs: Iterable[Path] = (),
) -> Model:
    """Collective. `settings` are the options of this run alone: memory and scratch."""
    with comm.sharing_input_errors():
        tree, schema, options = read_model(path)
        state = read_state(path)
        if state.header.model_hash != tree_hash(tree, schema):
            raise InputError(f"the state beside {path} is that of another model")
        options = parse_options(msgspec.to_builtins(options) | settings)
        for output in outputs:
            refuse_overwriting(output, (Path(each.path) for each in state.header.files))
    files = _joined(state.header.files, describe_files(data, comm))

    try:
        new = prepare(comm, data, msgspec.structs.replace(options, keep_state=False), progress)
        spellings = new.shard.spellings
        reads_alike = (
            spellings == state.header.spellings and WIDE_INTEGERS not in spellings.values()
        )
        shard = recoded(new.shard, schema, comm) if reads_alike else None
    except InputError:  # the old rows may settle what the new ones leave in doubt
        shard = None
    if shard is None or not len(state.arrays["column"]):  # which is no coarse tree
        _check_unchanged(state.header.files, comm)
        model = train_on(comm, [each.path for each in files], options, progress)
        if shard is None and comm.rank == 0:
            warn("the new rows have new categories, classes or spellings, so all rows were read")
        return model

    digest = (state.header.fingerprint + fingerprint(shard, comm)) % MODULUS
    loaded = new._replace(shard=shard, options=options, files=files, fingerprint=digest)
    root = lone_leaf(tree.counts[0] + Task(shard, options, comm).start.counts[0])
    return fit(comm, loaded, progress, partial(_grow, root, state, loaded))[0]


def _joined(old: list[DataFile], new: list[DataFile]) -> list[DataFile]:
    paths = {each.sha256: each.path for each in old}
    for each in new:
        if each.sha256 in paths:
            raise InputError(
                f"{each.path} has the same rows as {paths[each.sha256]} gave the model"
            )
        if each.path in paths.values():
            raise InputError(f"{each.path} has changed since it was trained on. Train afresh")
        paths[each.sha256] = each.path
    return old + new


def _grow(root: Tree, state: State, loaded: Loaded, task: Task) -> Grown:
    task = replace(task, partial_tree=root)
    comm, new = task.comm, task.shard
    with comm.meter.phase("scan"):
        scan = restore_scan(state.arrays, new.schema, new.store, comm)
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
        shard = load_shard([each.path for each in loaded.files], task.options, comm, new.store)
        if shard.schema != new.schema or fingerprint(shard, comm) != loaded.fingerprint:
            raise InputError(
                "the old and the new files read otherwise together than apart. Train afresh"
            )
    rest = rebuild(tree, replace(task, shard=shard))
    return Grown(rest.tree, shard.schema, choices | (rest.choices or {}), kept)


def _check_unchanged(files: list[DataFile], comm: Communicator) -> None:
    """Collective."""
    with comm.sharing_input_errors():
        for each in files[comm.rank :: comm.size]:
            path = Path(each.path)
            if not path.is_file() or DataFile.of(path).sha256 != each.sha256:
                fate = "has changed" if path.exists() else "is gone"
                raise InputError(f"this update needs the old rows again, and {path} {fate}")
