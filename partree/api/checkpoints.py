"""Save a tree as it grows, and resume from it. docs/model-format.md describes the file.

A checkpoint holds the partial tree and a *fingerprint*, a digest of the rows, so that it is never
resumed with other rows. A forest's checkpoint is in forests/saved_trees.py.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from msgspec import UNSET

from partree.comm.communicator import Communicator
from partree.configs import expanded
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.engine.routing import router
from partree.engine.summing import add_rows, described
from partree.engine.task import Limits
from partree.errors import InputError
from partree.kernels.arrays import Counts
from partree.options import TREE_OPTIONS, Options
from partree.outputs import check_writable, claiming, write_bytes
from partree.tree.model_file import decode_model, encode_model
from partree.tree.tree import Tree, broadcast_tree
from partree.versioned import Versioned, check_version

FORMAT_VERSION = 1
_NAME = "checkpoint.json"
_WORK_PER_SAVE = 10  # between saves, the run works this many times as long as the last one took


class _Document(Versioned):
    fingerprint: str
    model: msgspec.Raw
    checksum: str | None = None  # of `model`, as it is written. Older checkpoints have none


def checkpoint_path(options: Options) -> Path:
    return checkpoint_in(options.checkpoint or "")


def checkpoint_in(folder: str) -> Path:
    return expanded(folder) / _NAME


@contextmanager
def claiming_checkpoint(options: Options, comm: Communicator) -> Iterator[None]:
    """Collective. Keep other jobs out of the checkpoint's folder, if the options name one."""
    with ExitStack() as stack:
        with comm.sharing_input_errors():
            if options.checkpoint and comm.rank == 0:
                path = checkpoint_path(options)
                _make_folder(path.parent)
                refusal = (
                    f"another job is using the checkpoint in {path.parent}. Wait for it to end, "
                    "or name another folder"
                )
                stack.enter_context(claiming(path, "train", refusal))
        yield


class Checkpoint:
    """One run's checkpoint. Only rank 0 reads and writes it, so others need not see the folder.

    Call `resume` or `saved_for` before `offer` or `save`: they say which rows are being trained on.
    """

    def __init__(self, options: Options, comm: Communicator) -> None:
        """Collective. Read any saved tree, and refuse one that is damaged or has other options."""
        self._path = checkpoint_path(options)
        self._options = options.for_model()
        self._comm = comm
        self._saved: tuple[Tree, Schema, str] | None = None
        self._next_save = 0.0
        with comm.sharing_input_errors():
            if comm.rank == 0:
                self._open()

    @property
    def schema(self) -> Schema | None:
        """The schema of the saved tree. None if there is no tree, and on all ranks but 0."""
        return self._saved[1] if self._saved else None

    def saved_for(self, schema: Schema, fingerprint: str) -> Tree | None:
        """Note this run's rows, and return any saved tree, on rank 0. Refuse one of other rows."""
        self._schema, self._fingerprint = schema, fingerprint
        if self._saved and self._saved[1:] != (schema, fingerprint):
            raise self._refusal("other rows or columns")
        return self._saved[0] if self._saved else None

    def resume(self, shard: Shard, fingerprint: int, options: Options) -> Tree | None:
        """Collective. Give every rank the saved tree, if there is one, with its counts checked.

        `options` replace those given at first, since loading may have added a weight column.
        """
        self._options = options.for_model()
        self._rounding = shard.rounding
        comm = self._comm
        with comm.sharing_input_errors():
            saved = self.saved_for(shard.schema, f"{fingerprint:016x}")
        if not comm.broadcast_message(self._saved is not None, bool):
            return None
        # The file has no exact sums, so of those only the rows are compared.
        if saved and shard.rounding:
            saved = replace(saved, counts=saved.rows.astype(np.int32)[:, np.newaxis])
        with comm.sharing_input_errors():
            if saved and saved.counts.dtype != np.int32:
                raise self._damage("its tree has weights, and the rows have none")
        tree = broadcast_tree(saved, 1 if shard.rounding else shard.n_classes, comm)
        counts = _count_rows(tree, shard, comm)
        # Kernels take a node's rows as offsets into lists, and check no bounds.
        if not np.array_equal(counts[:, :1] if shard.rounding else counts, tree.counts):
            raise self._damage("its tree's counts are not those of the rows")
        return replace(tree, counts=counts)

    def offer(self, tree_so_far: Callable[[], Tree]) -> None:
        """Save the tree so far, unless saving would then take over a tenth of the run's time."""
        if self._comm.rank == 0 and (started := time.monotonic()) >= self._next_save:
            self.save(described(tree_so_far(), self._rounding))
            self._next_save = started + (1 + _WORK_PER_SAVE) * (time.monotonic() - started)

    def save(self, tree: Tree) -> None:
        if self._comm.rank == 0:
            model = msgspec.Raw(encode_model(tree, self._schema, self._options).rstrip())
            document = _Document(FORMAT_VERSION, self._fingerprint, model, _checksum(model))
            write_bytes(self._path, msgspec.json.encode(document))

    def _open(self) -> None:
        path = self._path
        _make_folder(path.parent)
        check_writable(path)
        try:
            content = path.read_bytes()
            check_version(content, FORMAT_VERSION, path)
            document = msgspec.json.decode(content, type=_Document)
        except FileNotFoundError:
            return
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not a checkpoint, or is damaged: {error}") from None
        tree, schema, options = decode_model(bytes(document.model), path)
        if document.checksum not in (None, _checksum(document.model)):
            raise self._damage("it does not match its checksum")
        for name in TREE_OPTIONS:
            if (saved := getattr(options, name)) != (given := getattr(self._options, name)):
                saved, given = (None if each is UNSET else each for each in (saved, given))
                raise self._refusal(f"{name} = {saved}, and this run has {given}")
        if not _could_have_grown(tree, self._options):
            raise self._damage("its tree is not one that these options grow")
        self._saved = tree, schema, document.fingerprint

    def _damage(self, fault: str) -> InputError:
        return InputError(f"{self._path} is damaged: {fault}. To start afresh, delete it")

    def _refusal(self, difference: str) -> InputError:
        return InputError(
            f"{self._path} is from a run with {difference}. To start afresh, delete it or name "
            "another folder"
        )


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot keep a checkpoint in {folder}: {error.strerror}") from None


def _checksum(model: msgspec.Raw) -> str:
    return hashlib.sha256(memoryview(model)).hexdigest()


def _could_have_grown(tree: Tree, options: Options) -> bool:
    """Return whether the tree is unpruned and within the limits, as a checkpoint's must be.

    The checks of a model's file are not enough, since that can hold any tree.
    """
    limits, is_multiway = Limits.of(options), options.algorithm == "id3"
    return bool(
        tree.unseen == "largest"
        and not tree.removed.any()
        and (is_multiway or (tree.splits.n_branches[~tree.is_leaf] == 2).all())
        and limits.searched_in(tree)[~tree.is_leaf].all()
        and (tree.rows[1:] >= limits.min_samples_leaf).all()
        and (tree.splits.n_values <= tree.rows).all()
        and (options.prune != "public" or tree.splits.n_values[~tree.is_leaf].all())
    )


def _count_rows(tree: Tree, shard: Shard, comm: Communicator) -> Counts:
    """Collective. Route all rows down the tree, and return each node's class counts or sums."""
    node_of = router(tree, np.arange(len(tree)), shard.schema)
    at_leaves = shard.zero_counts(len(tree))
    for rows in shard.scan(shard.store.block_length(16 * len(shard.schema.columns))):
        add_rows(at_leaves, rows.labels, shard.sum_layout, node_of(rows))
    return tree.summed_over_subtrees(comm.allreduce(at_leaves, "sum"))
