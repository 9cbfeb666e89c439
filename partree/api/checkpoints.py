"""Save a tree as it grows, and find it again. docs/model-format.md describes the file."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from partree.comm.communicator import Communicator
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.errors import InputError
from partree.options import TREE_OPTIONS, Options
from partree.outputs import check_writable, remove_drafts, write_bytes
from partree.tree.model_file import decode_model, encode_model
from partree.tree.tree import Tree, broadcast_tree
from partree.versioned import Versioned, check_version

FORMAT_VERSION = 1
_NAME = "checkpoint.json"
_WORK_PER_SAVE = 10  # times as long as the last save took


class _Document(Versioned):
    fingerprint: str
    model: msgspec.Raw


class Checkpoint:
    """Only rank 0 reads and writes, so the other ranks need not see the folder."""

    def __init__(self, options: Options, comm: Communicator) -> None:
        """Collective. Refuses what it can before the data is read."""
        self._path = Path(options.checkpoint or "").expanduser() / _NAME
        self._options = options.for_model()
        self._comm = comm
        self._saved: tuple[Tree, Schema, str] | None = None
        self._next_save = 0.0
        with comm.sharing_input_errors():
            if comm.rank == 0:
                self._open()

    def resume(self, shard: Shard, fingerprint: int) -> Tree | None:
        """Collective. The saved tree, if there is one."""
        comm, self._schema = self._comm, shard.schema
        self._fingerprint = f"{fingerprint:016x}"
        with comm.sharing_input_errors():
            if self._saved and self._saved[1:] != (self._schema, self._fingerprint):
                raise self._refusal("other rows or columns")
        if not comm.broadcast_message(self._saved is not None, bool):
            return None
        return broadcast_tree(self._saved[0] if self._saved else None, shard.n_classes, comm)

    def offer(self, tree_so_far: Callable[[], Tree]) -> None:
        """Save, unless that would take over a tenth of the run's time."""
        if self._comm.rank == 0 and (started := time.monotonic()) >= self._next_save:
            self.save(tree_so_far())
            self._next_save = started + (1 + _WORK_PER_SAVE) * (time.monotonic() - started)

    def save(self, tree: Tree) -> None:
        if self._comm.rank == 0:
            model = msgspec.Raw(encode_model(tree, self._schema, self._options))
            document = _Document(FORMAT_VERSION, self._fingerprint, model)
            write_bytes(self._path, msgspec.json.encode(document))

    def _open(self) -> None:
        path = self._path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            remove_drafts(path)
            content = path.read_bytes() if path.exists() else None
        except OSError as error:
            raise InputError(
                f"cannot keep a checkpoint in {path.parent}: {error.strerror}"
            ) from None
        check_writable(path)
        if content is None:
            return
        try:
            check_version(content, FORMAT_VERSION, path)
            document = msgspec.json.decode(content, type=_Document)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not a checkpoint, or is damaged: {error}") from None
        tree, schema, options = decode_model(bytes(document.model), path)
        for name in TREE_OPTIONS:
            if (saved := getattr(options, name)) != (given := getattr(self._options, name)):
                raise self._refusal(f"{name} = {saved}, and this run has {given}")
        self._saved = tree, schema, document.fingerprint

    def _refusal(self, difference: str) -> InputError:
        return InputError(
            f"{self._path} is from a run with {difference}. To start afresh, delete it or name "
            "another folder"
        )
