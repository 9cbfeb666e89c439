"""A forest's checkpoint: a file for each finished tree."""

import hashlib
from pathlib import Path

import msgspec

from partree.data.shard import Shard
from partree.errors import InputError
from partree.forests.forest_file import PackedTree, sealed, unpack_tree, unsealed
from partree.options import Options
from partree.outputs import write_bytes
from partree.tree.model_file import read_file
from partree.tree.validation import find_fault
from partree.versioned import Versioned, refuse_newer

FORMAT_VERSION = 1
_MARK = b"partree forest's tree\n"


class FinishedTree(msgspec.Struct):
    tree: PackedTree
    permutation_losses: list[float]


class _Document(Versioned):
    forest: str  # a digest of all that decides the forest's trees
    number: int
    finished: FinishedTree


class SavedTrees:
    """For rank 0. The number of trees is no part of the digest, so a later run may add some."""

    def __init__(self, folder: Path, fingerprint: int, shard: Shard, options: Options) -> None:
        """`fingerprint` is that of the rows, in their order."""
        self._folder, self._schema = folder, shard.schema
        own = msgspec.structs.replace(options.for_model(), trees=1)
        # The fingerprint has targets as whole steps above the least, so y and y + 1 share one.
        deciding = [own, shard.schema.columns, shard.schema.target, shard.rounding, fingerprint]
        self._digest = hashlib.sha256(msgspec.json.encode(deciding)).hexdigest()

    def path_of(self, number: int) -> Path:
        return self._folder / f"tree-{number}"

    def count(self, most: int) -> int:
        """Of the first trees, those that are there with no gap."""
        return next((number for number in range(most) if not self.path_of(number).exists()), most)

    def save(self, number: int, finished: FinishedTree) -> None:
        document = _Document(FORMAT_VERSION, self._digest, number, finished)
        write_bytes(self.path_of(number), sealed(_MARK, document))

    def load(self, number: int) -> FinishedTree:
        path = self.path_of(number)
        body = unsealed(_MARK, read_file(path), path)
        try:
            refuse_newer(msgspec.msgpack.decode(body, type=Versioned), FORMAT_VERSION, path)
            document = msgspec.msgpack.decode(body, type=_Document)
            tree = unpack_tree(document.finished.tree)
        except InputError:
            raise
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
        if document.forest != self._digest:
            raise InputError(
                f"the checkpoint in {self._folder} is of other rows, another order of them, or "
                "other options. Delete it, or name another folder"
            )
        sizes = document.number, len(document.finished.permutation_losses)
        if sizes != (number, len(self._schema.columns)) or find_fault(tree, self._schema):
            raise InputError(f"{path} is damaged: it is not this forest's tree {number}")
        return document.finished
