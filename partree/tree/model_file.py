"""The model file: one JSON document, which docs/model-format.md describes."""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta

from partree.data.categories import typed_classes
from partree.data.schema import Schema
from partree.errors import InputError
from partree.options import MAX_ROWS, Options
from partree.tree.digest import tree_hash
from partree.tree.splits import Splits
from partree.tree.tree import Tree
from partree.tree.validation import find_fault

FORMAT_VERSION = 1

Count = Annotated[int, Meta(ge=0, le=MAX_ROWS)]
Index = Annotated[int, Meta(ge=-1, le=MAX_ROWS)]
Cut = float | Literal["inf", "-inf"] | None  # JSON has no infinities


class _StoredTree(msgspec.Struct):
    column: list[Index]
    n_branches: list[Count]
    cut: list[Cut]
    missing_branch: list[Index]
    n_codes: list[Count]
    codes: list[Count]
    code_branches: list[Count]
    counts: list[list[Count]]
    removed: list[Count]
    stops_at_unseen: bool


class _Versioned(msgspec.Struct):
    format_version: int


class _Document(_Versioned):
    hash: str
    options: Options
    schema: Schema
    tree: _StoredTree


_INTEGER_FIELDS = ("column", "n_branches", "missing_branch", "n_codes", "codes", "code_branches")


def encode_model(tree: Tree, schema: Schema, options: Options) -> bytes:
    stored = _StoredTree(
        **{name: getattr(tree.splits, name).tolist() for name in _INTEGER_FIELDS},
        cut=[_stored_cut(cut) for cut in tree.splits.cut.tolist()],
        counts=tree.counts.tolist(),
        removed=np.flatnonzero(tree.removed).tolist(),
        stops_at_unseen=tree.stops_at_unseen,
    )
    document = _Document(FORMAT_VERSION, tree_hash(tree, schema), options, schema, stored)
    return msgspec.json.encode(document) + b"\n"


def read_model(path: Path) -> tuple[Tree, Schema, Options]:
    try:
        return decode_model(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def decode_model(encoded: bytes, path: Path) -> tuple[Tree, Schema, Options]:
    try:
        content = encoded.decode("utf-8-sig")
        version = msgspec.json.decode(content, type=_Versioned).format_version
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this partree reads version "
                f"{FORMAT_VERSION}. Upgrade partree"
            )
        document = msgspec.json.decode(content, type=_Document)
        tree = _build_tree(document.tree)
        typed_classes(document.schema.target)
    except InputError:
        raise
    except (
        ValueError,
        IndexError,
        RecursionError,
        msgspec.DecodeError,
        pa.ArrowException,
    ) as error:
        raise InputError(f"{path} is not a partree model, or is damaged: {error}") from None
    fault = find_fault(tree, document.schema)
    if fault is None and tree_hash(tree, document.schema) != document.hash:
        fault = "the tree does not match its hash"
    if fault:
        raise InputError(f"{path} is damaged: {fault}")
    return tree, document.schema, document.options


def _stored_cut(cut: float) -> Cut:
    if math.isinf(cut):
        return "inf" if cut > 0 else "-inf"
    return None if math.isnan(cut) else cut


def _build_tree(stored: _StoredTree) -> Tree:
    arrays = {name: np.array(getattr(stored, name), np.int32) for name in _INTEGER_FIELDS}
    cut = np.array([math.nan if cut is None else float(cut) for cut in stored.cut], np.float64)
    removed = np.zeros(len(stored.counts), bool)
    removed[stored.removed] = True
    counts = np.array(stored.counts, np.int32)
    return Tree(Splits(cut=cut, **arrays), counts, removed, stored.stops_at_unseen)
