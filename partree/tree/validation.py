"""Check a tree from a file before kernels, which do not check bounds, are given it."""

import numpy as np

from partree.data.schema import Schema
from partree.tree.tree import Tree


def find_fault(tree: Tree, schema: Schema) -> str | None:
    """The first thing that is wrong. Each check relies on those before it."""
    splits, nodes = tree.splits, len(tree)
    by_node = (splits.column, splits.n_branches, splits.cut, splits.missing_branch, splits.n_codes)
    if not nodes or any(len(array) != nodes for array in by_node):
        return "its arrays differ in length"
    if not splits.n_codes.sum() == len(splits.codes) == len(splits.code_branches):
        return "its categories do not add up"
    if not schema.target.classes or tree.counts.shape != (nodes, len(schema.target.classes)):
        return "its counts do not match its classes"
    names = {schema.target.name, *(column.name for column in schema.columns)}
    if not schema.columns or len(names) <= len(schema.columns):
        return "its columns have no names of their own"
    if any(c.edges and (c.is_categorical or (np.diff(c.edges) <= 0).any()) for c in schema.columns):
        return "a column's bins are not in order"
    if tree.first_child[-1] != nodes or (tree.first_child[:-1] <= np.arange(nodes)).any():
        return "its nodes do not form a tree"
    if ((splits.column < 0) != tree.is_leaf).any() or splits.column.max() >= len(schema.columns):
        return "a node tests a column that does not exist"

    n_codes = np.array([c.n_codes * c.has_codes for c in schema.columns] + [0])[splits.column]
    is_numeric = ~tree.is_leaf & (n_codes == 0)
    if (is_numeric == np.isnan(splits.cut)).any() or ((n_codes > 0) != (splits.n_codes > 0)).any():
        return "a test does not suit its column"
    owner = np.repeat(np.arange(nodes), splits.n_codes)
    ascending = (np.diff(splits.codes) > 0) | (np.diff(owner) > 0)
    if (splits.codes >= n_codes[owner]).any() or not ascending.all():
        return "a test has categories that its column lacks"
    if (
        (splits.n_branches[is_numeric] != 2).any()
        or (splits.missing_branch >= splits.n_branches).any()
        or (splits.code_branches >= splits.n_branches[owner]).any()
    ):
        return "a test leads to a branch that does not exist"
    if (tree.removed & ~tree.is_leaf).any() or not tree.deciding_counts.any(axis=1).all():
        return "a leaf has nothing to predict from"
    return None
