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
    """One tree of a forest, as ranks send it and checkpoints keep it."""

    tree: PackedTree
    permutation_losses: list[float]  # by column: see permuting.py


class _Document(Versioned):
    forest: str  # a digest of all that decides the forest's trees
    number: int
    finished: FinishedTree


class SavedTrees:
    """The trees in a checkpoint's folder. Only rank 0 uses it.

    Each file has a digest of the rows and options, so that another forest's trees are refused. The
    number of trees is no part of it, so a later run may add some.
    """

    def __init__(self, folder: Path, fingerprint: int, shard: Shard, options: Options) -> None:
        """`fingerprint` is a hash of the rows that depends on their order."""
        self._folder, self._schema = folder, shard.schema
        own = msgspec.structs.replace(options.for_model(), trees=1)
        # The fingerprint sees targets as steps above the least, so it cannot tell y from y + 1. The
        # rounding can.
        deciding = [own, shard.schema.columns, shard.schema.target, shard.rounding, fingerprint]
        self._digest = hashlib.sha256(msgspec.json.encode(deciding)).hexdigest()

    def path_of(self, number: int) -> Path:
        return self._folder / f"tree-{number}"

    def count(self, most: int) -> int:
        """Count the saved trees from number 0 up to the first gap, or up to `most`."""
        return next((number for number in range(most) if not self.path_of(number).exists()), most)

    def save(self, number: int, finished: FinishedTree) -> None:
        document = _Document(FORMAT_VERSION, self._digest, number, finished)
        write_bytes(self.path_of(number), sealed(_MARK, document))

    def load(self, number: int) -> FinishedTree:
        """Read one tree. Raises InputError if it is damaged, or is another forest's."""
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
