"""What the cost formulas know about a run: its table and its tree, and nothing that was metered."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.growth.loop import Limits
from partree.options import Options
from partree.tree.tree import Tree

_SAMPLED_ROWS = 2**16
_LEAST_TIE = 0.02  # a shorter run of equal values moves a column's traffic by under 0.1%


class ColumnShape(msgspec.Struct, frozen=True, omit_defaults=True):
    n_codes: int = 0  # 0 in a numeric column that has no bins
    is_binned: bool = False
    value_bytes: int = 4
    has_missing: bool = False
    ties: list[tuple[float, float]] = []  # each long run's start and length, as shares of the list


class LevelShape(msgspec.Struct, frozen=True):
    node_sizes: list[tuple[int, float]]  # (open nodes, their rows), in groups of about one size
    splits: int
    split_rows: list[tuple[int, float]]  # (column, the rows of the nodes that it split)
    smaller_rows: float  # of each split's smaller child
    subset_codes: int

    @property
    def nodes(self) -> int:
        return sum(nodes for nodes, _ in self.node_sizes)

    @property
    def rows(self) -> float:
        return sum(rows for _, rows in self.node_sizes)


class Shape(msgspec.Struct, frozen=True):
    rows: int
    classes: int
    columns: list[ColumnShape]
    levels: list[LevelShape]
    bins: int = 0

    @property
    def entries(self) -> float:
        """An entry is one row in one attribute list at one level. The sort counts as a level."""
        return len(self.columns) * (self.rows + sum(level.rows for level in self.levels))

    def scaled(self, factor: float) -> "Shape":
        """The same tree, with more rows in each node."""
        levels = [
            msgspec.structs.replace(
                level,
                node_sizes=[(nodes, rows * factor) for nodes, rows in level.node_sizes],
                split_rows=[(column, rows * factor) for column, rows in level.split_rows],
                smaller_rows=level.smaller_rows * factor,
            )
            for level in self.levels
        ]
        return msgspec.structs.replace(self, rows=round(self.rows * factor), levels=levels)


def find_shape(
    shard: Shard, schema: Schema, grown: Tree, options: Options, comm: Communicator
) -> Shape:
    """Collective. Only rank 0 learns the ties."""
    share = _SAMPLED_ROWS / shard.total_rows
    sampled = np.flatnonzero(np.random.default_rng(comm.rank).random(len(shard.labels)) < share)
    columns = []
    for column, values in zip(schema.columns, shard.columns, strict=True):
        if column.has_codes:
            columns.append(ColumnShape(column.n_codes, not column.is_categorical))
        else:
            has_missing = comm.allreduce(np.array([np.isnan(values).sum()]), "max")[0] > 0
            ties = _ties(comm.gather(values[sampled])[0])
            columns.append(ColumnShape(0, False, values.itemsize, bool(has_missing), ties))
    limits = Limits.of(options)
    levels = [_level(grown, nodes, limits, depth) for depth, nodes in enumerate(grown.levels)]
    searched = [level for level in levels if level.nodes]
    return Shape(shard.total_rows, shard.n_classes, columns, searched, options.bins or 0)


def _ties(sample: NDArray[Any]) -> list[tuple[float, float]]:
    shares = np.unique(sample, return_counts=True)[1] / max(len(sample), 1)
    runs = np.column_stack([np.cumsum(shares) - shares, shares])[shares >= _LEAST_TIE]
    return list(map(tuple, runs.round(4).tolist()))


def _level(tree: Tree, nodes: slice, limits: Limits, depth: int) -> LevelShape:
    rows = tree.rows[nodes]
    sizes = rows[limits.may_split(tree.counts[nodes], depth)]
    groups = np.log2(sizes).astype(int)
    inner = np.arange(nodes.start, nodes.stop)[~tree.is_leaf[nodes]]
    by_column = np.bincount(tree.splits.column[inner], tree.rows[inner])
    left_rows = tree.rows[tree.first_child[inner]]
    return LevelShape(
        [(int((groups == g).sum()), int(sizes[groups == g].sum())) for g in np.unique(groups)],
        len(inner),
        [(column, int(total)) for column, total in enumerate(by_column) if total],
        int(np.minimum(left_rows, tree.rows[inner] - left_rows).sum()),
        int(tree.splits.n_codes[inner].sum()),
    )
