"""A tree's hash: its structure, tests and class counts, and nothing about how it was grown."""

import hashlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema, fold
from partree.tree.splits import Splits
from partree.tree.tree import Tree


def tree_hash(tree: Tree, schema: Schema) -> str:
    """Columns count by name, in any letter case. Those that are never tested have no part."""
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
    digest.update(tree.unseen.encode() * (tree.unseen != "largest" and len(tree) > 1))
    arrays = [*_arrays_of(splits, renumbered), tree.counts, tree.removed]
    arrays += [*_arrays_of(surrogates.tests, renumbered), surrogates.node, surrogates.is_reversed]
    arrays += [] if tree.class_weights is None else [tree.class_weights]
    for array in arrays:
        digest.update(array.astype("<f8" if array.dtype.kind == "f" else "<i4").tobytes())
    if tree.rules:
        digest.update(msgspec.json.encode([tree.rules.conditions, tree.rules.counts.tolist()]))
    return digest.hexdigest()


def _arrays_of(splits: Splits, renumbered: NDArray[np.int64]) -> list[NDArray[Any]]:
    return [
        splits.cut[~np.isnan(splits.cut)],
        renumbered[splits.column],
        splits.n_branches,
        splits.missing_branch,
        splits.n_codes,
        splits.codes,
        splits.code_branches,
    ]
