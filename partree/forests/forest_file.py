"""A forest's file: a mark, a checksum, and MessagePack. docs/model-format.md describes it."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.inference.categories import typed_classes
from partree.data.schema import Schema
from partree.errors import InputError
from partree.kernels.scoring import NO_COLUMN
from partree.options import Options
from partree.tree.numbers import Numbers
from partree.tree.splits import Splits
from partree.tree.tree import Tree
from partree.tree.validation import find_fault
from partree.versioned import Versioned, refuse_newer

FORMAT_VERSION = 1
MARK = b"partree forest\n"


class Stored(NamedTuple):
    """What a forest's file holds."""

    trees: list[Tree]
    schema: Schema
    options: Options
    permutation_losses: list[float]  # by column


class PackedTree(msgspec.Struct):
    """A binary tree as little-endian arrays.

    `cut`, `missing_branch` and `n_codes` have items for the inner nodes only.
    """

    column: bytes
    cut: bytes
    missing_branch: bytes
    n_codes: bytes
    codes: bytes
    code_branches: bytes
    rows: bytes
    counts: bytes
    means: bytes | None
    squared_errors: bytes | None
    poisson_deviance: float | None
    class_weights: list[float] | None


class _Document(Versioned):
    options: Options
    schema: Schema
    permutation_losses: list[float]
    trees: list[PackedTree]


def pack_tree(tree: Tree) -> PackedTree:
    splits, inner, numbers = tree.splits, ~tree.is_leaf, tree.numbers
    return PackedTree(
        column=_bytes(splits.column, "<i4"),
        cut=_bytes(splits.cut[inner], "<f8"),
        missing_branch=_bytes(splits.missing_branch[inner], "i1"),
        n_codes=_bytes(splits.n_codes[inner], "<i4"),
        codes=_bytes(splits.codes, "<i4"),
        code_branches=_bytes(splits.code_branches, "i1"),
        rows=_bytes(tree.rows, "<i4"),
        counts=_bytes(tree.counts, "<f8"),
        means=_bytes(numbers.means, "<f8") if numbers else None,
        squared_errors=_bytes(numbers.squared_errors, "<f8") if numbers else None,
        poisson_deviance=numbers.poisson_deviance if numbers else None,
        class_weights=None if tree.class_weights is None else tree.class_weights.tolist(),
    )


def unpack_tree(packed: PackedTree) -> Tree:
    """Rebuild a tree. Raises ValueError if the arrays disagree, or hold what no tree can."""
    column = _array(packed.column, "<i4", np.int32, NO_COLUMN)
    splits, inner = Splits.leaves(len(column)), column != NO_COLUMN
    splits.column[:], splits.n_branches[inner] = column, 2
    for own, stored in (
        (splits.cut, np.frombuffer(packed.cut, "<f8")),
        (splits.missing_branch, _array(packed.missing_branch, "i1", np.int32, -1)),
        (splits.n_codes, _array(packed.n_codes, "<i4", np.int32)),
    ):
        own[inner] = stored.reshape(np.count_nonzero(inner))
    tests = splits.column, splits.n_branches, splits.cut, splits.missing_branch, splits.n_codes
    members = _array(packed.codes, "<i4", np.int32), _array(packed.code_branches, "i1", np.int32)
    numbers = weights = None
    if packed.means is not None:
        means = _array(packed.means, "<f8", np.float64, -1e100)
        squared_errors = _array(packed.squared_errors or b"", "<f8", np.float64)
        numbers = Numbers(means, squared_errors, packed.poisson_deviance)
    if packed.class_weights is not None:
        weights = _within(np.array(packed.class_weights), 1e-30)
    return Tree(
        Splits(*tests, *members, splits.n_values),
        counts=_array(packed.counts, "<f8", np.float64).reshape(len(column), -1),
        removed=np.zeros(len(column), bool),
        class_weights=weights,
        row_counts=_array(packed.rows, "<i4", np.int64),
        numbers=numbers,
    )


def encode_forest(forest: Stored) -> bytes:
    packed = list(map(pack_tree, forest.trees))
    parts = forest.options, forest.schema, forest.permutation_losses, packed
    return sealed(MARK, _Document(FORMAT_VERSION, *parts))


def decode_forest(content: bytes, path: Path) -> Stored:
    """Read and check a forest's file. `path` names it in the InputError for a damaged one."""
    body = unsealed(MARK, content, path)
    try:
        refuse_newer(msgspec.msgpack.decode(body, type=Versioned), FORMAT_VERSION, path)
        document = msgspec.msgpack.decode(body, type=_Document)
        trees, schema = list(map(unpack_tree, document.trees)), document.schema
        if not schema.target.is_numeric:
            typed_classes(schema.target)
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.DecodeError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged, or is from a later partree: {error}") from None
    sizes = len(trees), len(document.permutation_losses)
    if (
        not document.options.max_features
        or sizes != (document.options.trees, len(schema.columns))
        or any(c.edges for c in schema.columns)
    ):
        raise InputError(f"{path} is damaged: its trees and columns do not match its options")
    for number, tree in enumerate(trees):
        if fault := find_fault(tree, schema):
            raise InputError(f"{path} is damaged: in tree {number}, {fault}")
    return Stored(trees, schema, document.options, document.permutation_losses)


def sealed(mark: bytes, document: Versioned) -> bytes:
    """Encode a document, after `mark` and the SHA-256 of its encoding."""
    body = msgspec.msgpack.encode(document)
    return mark + hashlib.sha256(body).digest() + body


def unsealed(mark: bytes, content: bytes, path: Path) -> memoryview:
    """Check the mark and checksum that `sealed` wrote, and return the bytes after them."""
    start = len(mark) + hashlib.sha256().digest_size
    if content[:start] != mark + hashlib.sha256(body := memoryview(content)[start:]).digest():
        raise InputError(f"{path} is damaged: it does not match its checksum")
    return body


def _bytes(array: NDArray[Any], kind: str) -> bytes:
    return array.astype(kind, copy=False).tobytes()


def _array(content: bytes, stored: str, kind: type, least: float = 0) -> NDArray[Any]:
    """Decode bytes of the dtype `stored` into `kind`, and check them with `_within`."""
    return _within(np.frombuffer(content, stored).astype(kind), least)


def _within(array: NDArray[Any], least: float) -> NDArray[Any]:
    """Return the array. Raises ValueError if a number is NaN, below `least`, or absurdly large."""
    if len(array) and not least <= array.min() <= array.max() <= 1e250:
        raise ValueError("a number is out of range")
    return array
