"""Two digests: the hash tells trees apart, and the checksum shows that a stored model is intact.

The hash covers the structure, tests, class counts or means, and nothing about how it was grown.
"""

import hashlib
import json
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema, fold
from partree.options import Options
from partree.tree.splits import Splits
from partree.tree.tree import Tree


def tree_hash(tree: Tree, schema: Schema) -> str:
    """Return the tree's SHA-256, in hex.

    Columns count by name, in any letter case and order. Those that are never tested have no part.
    """
    splits, surrogates = tree.splits, tree.surrogates
    tested = sorted(tree.tested.tolist(), key=lambda i: fold(schema.columns[i].name))
    renumbered = np.full(len(schema.columns) + 1, -1)  # the last place is for NO_COLUMN
    renumbered[tested] = np.arange(len(tested))
    columns = [schema.columns[index] for index in tested]
    names = [
        schema.target.classes,
        [(fold(each.name), each.edges or each.categories) for each in columns],
    ]

    digest = hashlib.sha256(msgspec.json.encode([len(tree), names]))
    if tree.unseen != "largest" and len(tree) > 1:
        digest.update(tree.unseen.encode())
    arrays = [*_arrays_of(splits, renumbered), tree.counts, tree.removed]
    arrays += [*_arrays_of(surrogates.tests, renumbered), surrogates.node, surrogates.is_reversed]
    arrays += [] if tree.class_weights is None else [tree.class_weights]
    arrays += [] if tree.row_counts is None else [tree.row_counts]
    arrays += [tree.numbers.means] if tree.numbers else []
    for array in arrays:
        digest.update(array.astype("<f8" if array.dtype.kind == "f" else "<i4").tobytes())
    if tree.rules:
        digest.update(msgspec.json.encode([tree.rules.conditions, tree.rules.counts.tolist()]))
    return digest.hexdigest()


def model_checksum(hashed: str, tree: Tree, schema: Schema, options: Options) -> str:
    """Return a SHA-256 of the tree's hash, `hashed`, and of all else that a model file holds."""
    as_loaded = msgspec.convert(msgspec.to_builtins((schema, options)), tuple[Schema, Options])
    described = [hashed, *as_loaded, tree.unseen, tree.tested.tolist()]
    digest = hashlib.sha256(json.dumps(described, sort_keys=True, default=_given_fields).encode())
    digest.update(tree.splits.n_values.astype("<i4").tobytes())
    if numbers := tree.numbers:
        deviance = np.nan if numbers.poisson_deviance is None else numbers.poisson_deviance
        digest.update(np.append(numbers.squared_errors, deviance).astype("<f8").tobytes())
    return digest.hexdigest()


def _given_fields(struct: msgspec.Struct) -> dict[str, Any]:
    """Return the fields that are not at their defaults, so a new field changes no checksum."""
    values = msgspec.structs.asdict(struct)
    defaults = _defaults_of(type(struct))
    return {name: value for name, value in values.items() if value != defaults[name]}


@cache
def _defaults_of(kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {
        each.name: each.default_factory() if callable(each.default_factory) else each.default
        for each in msgspec.structs.fields(kind)
    }


def _arrays_of(splits: Splits, renumbered: NDArray[np.int64]) -> list[NDArray[Any]]:
    """Return the arrays of the tests that the hash covers, with their columns renumbered."""
    return [
        splits.cut[~np.isnan(splits.cut)],
        renumbered[splits.column],
        splits.n_branches,
        splits.missing_branch,
        splits.n_codes,
        splits.codes,
        splits.code_branches,
    ]
