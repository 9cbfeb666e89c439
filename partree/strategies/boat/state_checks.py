"""Check a state's arrays before they reach the kernels, which do not check bounds.

A scan counts each row once in every column of every node that it passes, so the arrays repeat one
another a good deal, and most damage makes them disagree. algorithm.py defines the words.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Column, Schema
from partree.kernels.boat import HELD, Coarse, Tally
from partree.kernels.scoring import LEFT, RIGHT
from partree.tree.tree import Tree


class Held(NamedTuple):
    """The rows that wait at coarse nodes for their exact splits."""

    table: NDArray[np.float64]  # (rows, columns)
    labels: NDArray[np.int32]
    nodes: NDArray[np.int32]


def find_fault(
    coarse: Coarse, tally: Tally, held: Held, schema: Schema, class_counts: NDArray[Any]
) -> str | None:
    """Describe the first thing wrong with a scan of rows with these class counts, or return None.

    Each check relies on those before it.
    """
    width, classes = len(schema.columns), len(class_counts)
    fault = _fault_in_shapes(coarse, tally, held, width, classes)
    if fault := fault or _fault_in_indexes(coarse, held, width, classes):
        return fault
    arriving = {0: class_counts}  # by node, from its parent
    for node, children in enumerate(coarse.children.tolist()):
        table, labels = held.table[held.nodes == node], held.labels[held.nodes == node]
        starts = coarse.first_buckets[node * width : (node + 1) * width + 1]
        for index, (start, stop) in enumerate(pairwise(starts)):
            column, edges = schema.columns[index], coarse.edges[start:stop]
            own = Tally._make(array[start:stop] for array in tally)
            if not _edges_suit(column, edges) or not _values_suit(column, edges, own):
                return "a column's buckets are out of order, or do not hold their values"
            if (own.counts < 0).any() or (own.counts.sum(axis=0) != arriving[node]).any():
                return "its counts do not add up to those of the model"
            held_counts = _count_held(column, edges, own, table[:, index], labels)
            if held_counts is None or (held_counts > own.counts).any():
                return "it holds rows that it has not counted"
            if index != coarse.column[node]:
                continue
            branches = coarse.branches[start:stop]
            if not _branches_suit(column, branches):
                return "a node's branches are out of order"
            if (held_counts != own.counts * (branches == HELD)[:, np.newaxis]).any():
                return "its held rows do not match its counts"
            for side, child in enumerate(children):
                arriving[child] = own.counts[branches == side].sum(axis=0)
    return None


def trees_agree(one: Tree, other: Tree) -> bool:
    """Tell whether two trees have the same counts and tests, down to where either of them ends."""
    ours = theirs = np.zeros(1, np.int64)
    while len(ours):
        if not np.array_equal(one.counts[ours], other.counts[theirs]):
            return False
        both_split = ~one.is_leaf[ours] & ~other.is_leaf[theirs]
        ours, theirs = ours[both_split], theirs[both_split]
        tests = one.splits.take(ours), other.splits.take(theirs)
        for name in ("column", "n_branches", "cut", "missing_branch", "codes", "code_branches"):
            if not np.array_equal(getattr(tests[0], name), getattr(tests[1], name), equal_nan=True):
                return False
        ours = np.add.outer(one.first_child[ours], [LEFT, RIGHT]).ravel()
        theirs = np.add.outer(other.first_child[theirs], [LEFT, RIGHT]).ravel()
    return True


def _fault_in_shapes(
    coarse: Coarse, tally: Tally, held: Held, width: int, classes: int
) -> str | None:
    nodes, buckets, rows = coarse.column.size, coarse.edges.size, held.labels.size
    expected: list[tuple[NDArray[Any], type, tuple[int, ...]]] = [
        (coarse.column, np.int32, (nodes,)),
        (coarse.children, np.int32, (nodes, 2)),
        (coarse.first_buckets, np.int64, (nodes * width + 1,)),
        (coarse.edges, np.float64, (buckets,)),
        (coarse.branches, np.int32, (buckets,)),
        (tally.counts, np.int32, (buckets, classes)),
        (tally.lowest, np.float64, (buckets,)),
        (tally.highest, np.float64, (buckets,)),
        (held.table, np.float64, (rows, width)),
        (held.labels, np.int32, (rows,)),
        (held.nodes, np.int32, (rows,)),
    ]
    if any(array.dtype != dtype or array.shape != shape for array, dtype, shape in expected):
        return "its arrays do not have the types and sizes that the model needs"
    return None


def _fault_in_indexes(coarse: Coarse, held: Held, width: int, classes: int) -> str | None:
    nodes, starts = len(coarse.column), coarse.first_buckets
    parents, sides = np.nonzero(coarse.children != -1)
    children = coarse.children[parents, sides]
    if not np.array_equal(children, np.arange(1, nodes)) or (children <= parents).any():
        return "its nodes do not form a tree"
    if starts[0] != 0 or starts[-1] != len(coarse.edges) or (starts[1:] <= starts[:-1]).any():
        return "its buckets' offsets are out of order"
    for name, array, least, stop in (
        ("column", coarse.column, 0, width),
        ("branch", coarse.branches, HELD, RIGHT + 1),
        ("class", held.labels, 0, classes),
        ("node", held.nodes, 0, nodes),
    ):
        if ((array < least) | (array >= stop)).any():
            return f"it names a {name} that does not exist"
    return None


def _edges_suit(column: Column, edges: NDArray[np.float64]) -> bool:
    """Tell whether a column's edges are its codes, or else rise and end with infinity and NaN."""
    if column.is_categorical:
        return np.array_equal(edges, np.arange(column.n_codes))
    ends_well = np.array_equal(edges[-2:], [np.inf, np.nan], equal_nan=True)
    return ends_well and bool((edges[:-2] < edges[1:-1]).all())


def _values_suit(column: Column, edges: NDArray[np.float64], tally: Tally) -> bool:
    """Tell whether each bucket's least and greatest value lie between its edges."""
    lowest, highest = tally.lowest, tally.highest
    if column.is_categorical:
        is_inside = (lowest == edges) & (highest == edges)
    else:
        is_inside = (lowest <= highest) & (highest <= edges)
        is_inside[1:] &= edges[:-1] < lowest[1:]
        is_inside[-1] = True  # the bucket of missing values has no least or greatest
    is_unset = (lowest == np.inf) & (highest == -np.inf)
    return bool(np.where(tally.counts.any(axis=1), is_inside, is_unset).all())


def _branches_suit(column: Column, branches: NDArray[np.int32]) -> bool:
    """Tell whether a numeric test's buckets go left, then are held, then go right.

    The last bucket, of missing values, must be held. A categorical test may have any branches.
    """
    order = np.select([branches == LEFT, branches == HELD], [0, 1], 2)
    return column.is_categorical or bool((np.diff(order[:-1]) >= 0).all() and branches[-1] == HELD)


def _count_held(
    column: Column,
    edges: NDArray[np.float64],
    tally: Tally,
    values: NDArray[np.float64],
    labels: NDArray[np.int32],
) -> NDArray[np.int64] | None:
    """Count held rows as (buckets, classes), or return None if one is outside its bucket."""
    buckets = edges.searchsorted(values).clip(max=len(edges) - 1)
    is_seen = (tally.lowest[buckets] <= values) & (values <= tally.highest[buckets])
    if not (is_seen | (np.isnan(values) & (not column.is_categorical))).all():
        return None
    cells = buckets * tally.counts.shape[1] + labels
    return np.bincount(cells, minlength=tally.counts.size).reshape(tally.counts.shape)
