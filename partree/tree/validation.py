"""Check a tree from a file before kernels, which do not check bounds, are given it."""

import numpy as np

from partree.data.schema import Schema, Target
from partree.tree.splits import Splits
from partree.tree.tree import Tree


def find_fault(tree: Tree, schema: Schema) -> str | None:
    """Describe the first thing that is wrong, or return None. Each check relies on those before."""
    nodes, classes = len(tree), 1 if tree.numbers else len(schema.target.classes)
    if not nodes or len(tree.splits) != nodes:
        return "its arrays differ in length"
    weights = tree.class_weights
    if tree.counts.shape != (nodes, classes or -1) or not (
        weights is None or len(weights) == classes
    ):
        return "its counts do not match its classes"
    if fault := _fault_in_weights(tree, schema.target):
        return fault
    names = [schema.target.name, schema.target.weight, schema.target.exposure]
    names = [name for name in (*names, *(c.name for c in schema.columns)) if name is not None]
    if not schema.columns or len(set(names)) < len(names):
        return "its columns have no names of their own"
    binned = (column for column in schema.columns if column.edges)
    if any(c.is_categorical or c.edges != tuple(np.unique(c.edges or ())) for c in binned):
        return "a column's bins are not in order"
    if fault := _fault_in_tests(tree.splits, schema):
        return fault
    if tree.first_child[-1] != nodes or (tree.first_child[:-1] <= np.arange(nodes)).any():
        return "its nodes do not form a tree"
    if (tree.removed & ~tree.is_leaf).any() or not tree.deciding_counts.any(axis=1).all():
        return "a leaf has nothing to predict from"
    return _fault_in_surrogates(tree, schema) or _fault_in_rules(tree)


def _fault_in_weights(tree: Tree, target: Target) -> str | None:
    """Check that a tree's row counts and regression numbers suit its nodes and its target."""
    numbers, rows = tree.numbers, tree.row_counts
    kind = numbers and ("number" if numbers.poisson_deviance is None else "count")
    if kind != (target.type if target.is_numeric else None) or (numbers and target.classes):
        return "its nodes do not suit its target"
    if numbers and tree.class_weights is not None:
        return "it has class weights, and no classes"
    if rows is None:
        return "its arrays differ in length" if numbers else None
    if any(len(array) != len(tree) for array in (rows, *(numbers[:2] if numbers else ()))):
        return "its arrays differ in length"
    if (
        tree.rules
        or tree.unseen not in ("largest", "surrogates")
        or not (rows * tree.weights).all()
    ):
        return "its weights do not suit its nodes"
    if numbers and (tree.removed.any() or (kind == "count" and numbers.means.min() < 0)):
        return "its nodes do not suit its target"
    return None


def _fault_in_tests(splits: Splits, schema: Schema) -> str | None:
    by_node = (
        splits.n_branches,
        splits.cut,
        splits.missing_branch,
        splits.n_codes,
        splits.n_values,
    )
    if any(len(array) != len(splits) for array in by_node):
        return "its arrays differ in length"
    if not splits.n_codes.sum() == len(splits.codes) == len(splits.code_branches):
        return "its categories do not add up"
    is_leaf = splits.n_branches == 0
    if ((splits.column < 0) != is_leaf).any() or (splits.column >= len(schema.columns)).any():
        return "a node tests a column that does not exist"
    codes_by_column = [column.n_codes if column.has_codes else 0 for column in schema.columns]
    n_codes = np.array([*codes_by_column, 0])[splits.column]  # a leaf's column is -1
    is_numeric = ~is_leaf & (n_codes == 0)
    if (is_numeric == np.isnan(splits.cut)).any() or ((n_codes > 0) != (splits.n_codes > 0)).any():
        return "a test does not suit its column"
    owner = np.repeat(np.arange(len(splits)), splits.n_codes)
    ascending = (np.diff(splits.codes) > 0) | (np.diff(owner) > 0)
    if (splits.codes >= n_codes[owner]).any() or not ascending.all():
        return "a test has categories that its column lacks"
    if (
        (splits.n_branches[is_numeric] != 2).any()
        or (splits.missing_branch >= splits.n_branches).any()
        or (splits.code_branches >= splits.n_branches[owner]).any()
    ):
        return "a test leads to a branch that does not exist"
    return None


def _fault_in_surrogates(tree: Tree, schema: Schema) -> str | None:
    nodes, tests = tree.surrogates.node, tree.surrogates.tests
    if (
        not len(nodes) == len(tests) == len(tree.surrogates.is_reversed)
        or (np.diff(np.append(nodes, len(tree) - 1)) < 0).any()
        or (np.append(tree.splits.n_branches[nodes], tests.n_branches) != 2).any()
    ):
        return "its surrogates do not match its nodes"
    return _fault_in_tests(tests, schema)


def _fault_in_rules(tree: Tree) -> str | None:
    if tree.rules is None:
        return None
    conditions, counts = tree.rules
    if not all(conditions[:-1]):
        return "a rule before the last has no conditions"
    if conditions[-1] or not all(0 < node < len(tree) for rule in conditions for node in rule):
        return "its rules do not match its nodes"
    if counts.shape[1] != tree.counts.shape[1] or not counts.any(axis=1).all():
        return "a rule has nothing to predict from"
    return None
