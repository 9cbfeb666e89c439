"""The model file: one JSON document, which docs/model-format.md describes."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta

from partree.data.inference.categories import typed_classes
from partree.data.schema import Schema
from partree.errors import InputError
from partree.options import MAX_ROWS, Options, own_name
from partree.tree.digest import model_checksum, tree_hash
from partree.tree.numbers import Numbers
from partree.tree.splits import Splits, Surrogates
from partree.tree.tree import Rules, Tree, Unseen
from partree.tree.validation import find_fault
from partree.versioned import Versioned, check_version

FORMAT_VERSION = 2  # the newest. A model that needs nothing from it is written as version 1

Count = Annotated[int, Meta(ge=0, le=MAX_ROWS)]
Index = Annotated[int, Meta(ge=-1, le=MAX_ROWS)]
Loss = Annotated[float, Meta(ge=0, le=1e250)]
Cut = float | Literal["inf", "-inf"] | None  # JSON has no infinities


class _StoredSplits(msgspec.Struct):
    column: list[Index]
    n_branches: list[Count]
    cut: list[Cut]
    missing_branch: list[Index]
    n_codes: list[Count]
    codes: list[Count]
    code_branches: list[Count]


class _StoredSurrogates(_StoredSplits):
    node: list[Count]
    is_reversed: list[bool]


class _StoredRule(msgspec.Struct):
    conditions: list[Count]
    counts: list[Count]


class _StoredTree(_StoredSplits, omit_defaults=True):
    counts: list[list[Count | Annotated[float, Meta(ge=0, le=1e100)]]]
    removed: list[Count]
    unseen: Unseen
    n_values: list[Count] | None = None
    surrogates: _StoredSurrogates | None = None
    class_weights: list[Annotated[float, Meta(gt=0, le=1e30)]] | None = None
    rules: list[_StoredRule] | None = None
    # From version 2.
    rows: list[Count] | None = None
    means: list[Annotated[float, Meta(ge=-1e100, le=1e100)]] | None = None
    squared_errors: list[Loss] | None = None
    poisson_deviance: Loss | None = None


class _Document(Versioned):
    hash: str
    options: Options
    schema: Schema
    tree: _StoredTree
    checksum: str | None = None  # a file of version 1 may lack it


_INTEGER_FIELDS = ("column", "n_branches", "missing_branch", "n_codes", "codes", "code_branches")


def encode_model(tree: Tree, schema: Schema, options: Options) -> bytes:
    stored = _StoredTree(
        **_stored_splits(tree.splits),
        counts=tree.counts.tolist(),
        removed=np.flatnonzero(tree.removed).tolist(),
        unseen=tree.unseen,
        n_values=tree.splits.n_values.tolist() if tree.splits.n_values.any() else None,
        class_weights=None if tree.class_weights is None else tree.class_weights.tolist(),
        rows=None if tree.row_counts is None else tree.row_counts.tolist(),
    )
    if numbers := tree.numbers:
        stored.means = numbers.means.tolist()
        stored.squared_errors = numbers.squared_errors.tolist()
        stored.poisson_deviance = numbers.poisson_deviance
    if len((surrogates := tree.surrogates).node):
        stored.surrogates = _StoredSurrogates(
            **_stored_splits(surrogates.tests),
            node=surrogates.node.tolist(),
            is_reversed=surrogates.is_reversed.tolist(),
        )
    if tree.rules:
        stored.rules = list(map(_StoredRule, tree.rules.conditions, tree.rules.counts.tolist()))
    hashed = tree_hash(tree, schema)
    checksum = model_checksum(hashed, tree, schema, options)
    document = _Document(
        _version_for(tree, options, schema), hashed, options, schema, stored, checksum
    )
    return msgspec.json.encode(document) + b"\n"


def _version_for(tree: Tree, options: Options, schema: Schema) -> int:
    """Return the oldest format version that can hold this model, so older releases can read it."""
    is_beyond_1 = max(options.ccp_alpha or 0, options.min_impurity_decrease or 0) > 1e9
    is_beyond_1 |= options.has_sums or tree.row_counts is not None or options.prune == "likelihood"
    is_beyond_1 |= any([options.parse, options.skip_footer, schema.zoned, schema.bare_na])
    is_beyond_1 |= options.positive is not msgspec.UNSET or bool(options.max_leaves)
    return 2 if is_beyond_1 else 1


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def decode_model(encoded: bytes, path: Path) -> tuple[Tree, Schema, Options]:
    """Decode and check a model file's bytes. `path` only names the file in messages."""
    try:
        content = encoded.decode("utf-8-sig")
        check_version(content, FORMAT_VERSION, path)
        document = msgspec.json.decode(content, type=_Document)
        tree = _build_tree(document.tree)
        if not document.schema.target.is_numeric:
            typed_classes(document.schema.target)
    except InputError:
        raise
    except (
        ValueError,
        IndexError,
        OverflowError,
        RecursionError,
        msgspec.DecodeError,
        pa.ArrowException,
    ) as error:
        raise InputError(
            f"{path} is not a partree model, or is damaged or from a later partree: {error}"
        ) from None
    if fault := find_fault(tree, document.schema) or _mismatch(tree, document):
        raise InputError(f"{path} is damaged: {fault}")
    algorithm = own_name(document.options.algorithm)
    return tree, document.schema, msgspec.structs.replace(document.options, algorithm=algorithm)


def _mismatch(tree: Tree, document: _Document) -> str | None:
    """Say which of the stored hash and checksum is wrong, or return None."""
    if tree_hash(tree, document.schema) != document.hash:
        return "the tree does not match its hash"
    checksum = model_checksum(document.hash, tree, document.schema, document.options)
    may_lack_one = document.format_version == 1 and tree.row_counts is None
    if document.checksum != checksum and not (may_lack_one and document.checksum is None):
        return "its columns or options do not match its checksum"
    return None


def _stored_cut(cut: float) -> Cut:
    if math.isinf(cut):
        return "inf" if cut > 0 else "-inf"
    return None if math.isnan(cut) else cut


def _stored_splits(splits: Splits) -> dict[str, Any]:
    arrays = {name: getattr(splits, name).tolist() for name in _INTEGER_FIELDS}
    return arrays | {"cut": list(map(_stored_cut, splits.cut.tolist()))}


def _build_splits(stored: _StoredSplits, n_values: list[int] | None = None) -> Splits:
    arrays = {name: np.array(getattr(stored, name), np.int32) for name in _INTEGER_FIELDS}
    cut = np.array([math.nan if cut is None else float(cut) for cut in stored.cut], np.float64)
    return Splits(cut=cut, n_values=np.array(n_values or [0] * len(cut), np.int32), **arrays)


def _build_tree(stored: _StoredTree) -> Tree:
    """Turn stored lists into a tree. `find_fault` has yet to check that its arrays agree."""
    removed = np.zeros(len(stored.counts), bool)
    removed[stored.removed] = True
    counts: Any = np.array(stored.counts, np.float64)
    parts: dict[str, Any] = {}
    if stored.rows is not None:
        parts["row_counts"] = np.array(stored.rows, np.int64)
    elif (counts > 2 * MAX_ROWS).any():
        raise ValueError("a count is more than a table has rows")
    elif stored.unseen != "spread":
        if (counts != counts.clip(max=MAX_ROWS).round()).any():
            raise ValueError("a count is not a whole number of rows")
        counts = counts.astype(np.int32)
    if stored.means is not None:
        means, squared_errors = np.array(stored.means), np.array(stored.squared_errors or [])
        parts["numbers"] = Numbers(means, squared_errors, stored.poisson_deviance)
    if own := stored.surrogates:
        nodes, is_reversed = np.array(own.node, np.int64), np.array(own.is_reversed, bool)
        parts["surrogates"] = Surrogates(nodes, _build_splits(own), is_reversed)
    if stored.class_weights:
        parts["class_weights"] = np.array(stored.class_weights)
    if stored.rules:
        met = np.array([rule.counts for rule in stored.rules], np.int32)
        parts["rules"] = Rules([rule.conditions for rule in stored.rules], met)
    return Tree(_build_splits(stored, stored.n_values), counts, removed, stored.unseen, **parts)
