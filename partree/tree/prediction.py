"""Send rows from the root to the nodes that decide them."""

import numpy as np
from numpy.typing import NDArray

from partree.data.bins import bin_codes
from partree.data.schema import Schema
from partree.kernels.routing import Routes, route_rows
from partree.kernels.scoring import NO_BRANCH
from partree.tree.tree import Tree

_ROWS_IN_STEP = 256


class Predictor:
    def __init__(self, tree: Tree, schema: Schema) -> None:
        splits = tree.splits
        self.tested = tested = np.unique(splits.column[~tree.is_leaf])
        self.columns = [schema.columns[index] for index in tested]
        feature = np.where(tree.is_leaf, -1, np.searchsorted(tested, splits.column))
        stop = np.full(len(tree), NO_BRANCH, np.int32)
        self._routes = Routes(
            feature=feature.astype(np.int32),
            first_child=tree.first_child,
            cut=splits.cut,
            missing_branch=splits.missing_branch,
            unseen_branch=stop if tree.stops_at_unseen else tree.largest_branch,
            subsets=splits.subsets,
        )
        self._counts = tree.deciding_counts
        self._majority = self._counts.argmax(axis=1)

    def nodes(self, values: NDArray[np.float64]) -> NDArray[np.int64]:
        """`values` has one row for each of `columns`, and is overwritten."""
        for column, row in zip(self.columns, values, strict=True):
            if column.edges is not None:
                row[:] = bin_codes(row, column)
        nodes = np.empty(values.shape[1], np.int64)
        route_rows(self._routes, values, np.empty(_ROWS_IN_STEP, np.int32), nodes)
        return nodes

    def classes(self, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.asarray(self._majority[nodes])

    def shares(self, nodes: NDArray[np.int64]) -> NDArray[np.float64]:
        counts = self._counts[nodes]
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))
