"""A tree's hash: its structure, tests and class counts, and nothing about how it was grown."""

import hashlib

import msgspec
import numpy as np

from partree.data.schema import Schema, fold
from partree.tree.tree import Tree


def tree_hash(tree: Tree, schema: Schema) -> str:
    """Columns count by name, in any letter case. Those that are never tested have no part."""
    splits = tree.splits
    tested = sorted(
        set(splits.column[~tree.is_leaf].tolist()), key=lambda i: fold(schema.columns[i].name)
    )
    renumbered = np.full(len(schema.columns) + 1, -1)  # the last place is for NO_COLUMN
    renumbered[tested] = np.arange(len(tested))
    columns = [schema.columns[index] for index in tested]
    names = [
        schema.target.classes,
        [(fold(each.name), each.edges or each.categories) for each in columns],
    ]

    digest = hashlib.sha256(msgspec.json.encode([len(tree), names]))
    digest.update(b"stops" * (tree.stops_at_unseen and len(tree) > 1))
    digest.update(splits.cut[~np.isnan(splits.cut)].astype("<f8").tobytes())
    for array in (
        renumbered[splits.column],
        splits.n_branches,
        splits.missing_branch,
        splits.n_codes,
        splits.codes,
        splits.code_branches,
        tree.counts,
        tree.removed,
    ):
        digest.update(array.astype("<i4").tobytes())
    return digest.hexdigest()
