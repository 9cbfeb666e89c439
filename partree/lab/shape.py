"""A run's *shape*: what the cost formulas know of its table and tree, with nothing metered.

A node is *open* if the limits allow it to split. It is *later* if `auto` leaves it to a single
rank, as part of a small subtree. A *slot* is one row of a count table. The field names here are
keys of results.jsonl.
"""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from partree.api.training import Unpruned
from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.engine.subtrees.handoff import Handoff
from partree.engine.task import Limits
from partree.lab.number_types import Count, PositiveCount, Share, Total
from partree.options import Layout, Options
from partree.tree.tree import Tree

Mask = NDArray[np.bool_]

_SAMPLED_ROWS = 2**16
_LEAST_TIE = 0.02  # a shorter run of equal values moves a column's traffic by under 0.1%


class ColumnShape(msgspec.Struct, frozen=True, omit_defaults=True):
    n_codes: Count = 0  # 0 in a numeric column that has no bins
    is_binned: bool = False
    value_bytes: Annotated[int, Meta(ge=4, le=8)] = 4
    has_missing: bool = False
    # Each long run's start and length, as shares of the list.
    ties: list[tuple[Share, Annotated[float, Meta(ge=1e-4, le=1)]]] = []
    counted_values: Count = 0  # only in stored shapes of `auto` that have no `counting`


class LevelShape(msgspec.Struct, frozen=True):
    """The open nodes that all ranks share at one level."""

    node_sizes: list[tuple[Count, Total]]  # (open nodes, their rows), in groups of about one size
    splits: Count
    split_rows: list[tuple[Count, Total]]  # (column, the rows of the nodes that it split)
    smaller_rows: Total  # of each split's smaller child
    subset_codes: Count  # the categories that the splits list
    going_on_rows: list[tuple[Count, Total]] = []  # as split_rows, where a child may split again

    @property
    def nodes(self) -> int:
        return sum(nodes for nodes, _ in self.node_sizes)

    @property
    def rows(self) -> float:
        return sum(rows for _, rows in self.node_sizes)


class SubtreeShape(msgspec.Struct, frozen=True):
    """The part of the tree that `auto` leaves to single ranks."""

    rows: Total
    searched_rows: Total  # summed over its nodes
    nodes: Count
    subset_codes: Count


class RoundShape(msgspec.Struct, frozen=True):
    """One round in which `auto` looks inside the *live* buckets: those that may hold the best cut.

    A small bucket's cells are sorted. A large one is parted into smaller buckets, and counted
    again.
    """

    live_buckets: Total
    sorted_cells: Total
    parted_buckets: Total
    slots: Total  # of their parts


class TablesShape(msgspec.Struct, frozen=True):
    slots: Total  # in all the count tables of one level
    rounds: list[RoundShape]


class CountingShape(msgspec.Struct, frozen=True):
    """How much `auto` counted and refined. It depends on the values, so the tree cannot tell."""

    levels: list[TablesShape]


class Shape(msgspec.Struct, frozen=True):
    rows: PositiveCount
    classes: PositiveCount
    columns: Annotated[list[ColumnShape], Meta(min_length=1)]
    levels: list[LevelShape]  # of the nodes that all ranks share
    bins: Count = 0
    layout: Layout | None = None
    subtrees: SubtreeShape | None = None
    counting: CountingShape | None = None

    @property
    def entries(self) -> float:
        """The work of a run, in rows times columns at each level. The sort counts as a level."""
        later = self.subtrees.searched_rows if self.subtrees else 0
        return len(self.columns) * (self.rows + sum(level.rows for level in self.levels) + later)

    def scaled(self, factor: float) -> "Shape":
        """Return the shape of the same tree with `factor` times the rows in each node."""
        levels = [
            msgspec.structs.replace(
                level,
                node_sizes=[(nodes, rows * factor) for nodes, rows in level.node_sizes],
                split_rows=[(column, rows * factor) for column, rows in level.split_rows],
                smaller_rows=level.smaller_rows * factor,
                going_on_rows=[(column, rows * factor) for column, rows in level.going_on_rows],
            )
            for level in self.levels
        ]
        subtrees = self.subtrees and msgspec.structs.replace(
            self.subtrees,
            rows=self.subtrees.rows * factor,
            searched_rows=self.subtrees.searched_rows * factor,
        )
        rows = round(self.rows * factor)
        return msgspec.structs.replace(self, rows=rows, levels=levels, subtrees=subtrees)


def find_shape(shard: Shard, result: Unpruned, options: Options, comm: Communicator) -> Shape:
    """Collective. Describe a finished run. Only rank 0's result has the columns' ties."""
    grown, schema, choices = result
    share = _SAMPLED_ROWS / shard.total_rows
    sampled = np.flatnonzero(np.random.default_rng(comm.rank).random(shard.own_rows) < share)
    columns = []
    for column, values in zip(schema.columns, shard.whole().columns, strict=True):
        if column.has_codes:
            columns.append(ColumnShape(column.n_codes, not column.is_categorical))
        else:
            has_missing = comm.allreduce(np.array([np.isnan(values).sum()]), "max")[0] > 0
            ties = _ties(comm.gather(values[sampled])[0])
            columns.append(ColumnShape(0, False, values.itemsize, bool(has_missing), ties))
    limits = Limits.of(options)
    is_open = limits.may_split(grown.counts, grown.depths)
    is_later = np.zeros(len(grown), bool)
    subtrees = counting = None
    if options.algorithm == "auto" and "ran_as" not in choices:
        counting = msgspec.convert(choices, CountingShape)
        handoff = Handoff(limits, tuple(choices["largest_subtrees"]))
        is_later = handoff.takes(grown.counts, grown.depths)
        is_later |= is_open & (grown.depths >= len(counting.levels))
        for nodes in grown.levels:
            is_later[nodes] |= is_later[grown.parent[nodes]]
        subtrees = _subtrees(grown, is_later, is_open)
    shared = [_level(grown, np.r_[nodes], is_open, is_later) for nodes in grown.levels]
    shared = [level for level in shared if level.nodes]
    bins = options.bins or 0
    sizes = (shard.total_rows, shard.n_classes)
    return Shape(*sizes, columns, shared, bins, options.layout, subtrees, counting)


def _subtrees(tree: Tree, is_later: Mask, is_open: Mask) -> SubtreeShape | None:
    if not is_later.any():
        return None
    rows, searched = tree.rows[is_later & tree.is_leaf].sum(), tree.rows[is_later & is_open].sum()
    codes = tree.splits.n_codes[is_later].sum()
    return SubtreeShape(int(rows), int(searched), int(is_later.sum()), int(codes))


def _ties(sample: NDArray[Any]) -> list[tuple[float, float]]:
    """Return each long run of equal values as (start, length), in shares of the sorted column."""
    shares = np.unique(sample, return_counts=True)[1] / max(len(sample), 1)
    runs = np.column_stack([np.cumsum(shares) - shares, shares])[shares >= _LEAST_TIE]
    return list(map(tuple, runs.round(4).tolist()))


def _level(tree: Tree, nodes: NDArray[np.int64], is_open: Mask, is_later: Mask) -> LevelShape:
    def by_column(parents: NDArray[np.int64]) -> list[tuple[int, float]]:
        totals = np.bincount(tree.splits.column[parents], tree.rows[parents])
        return [(column, int(total)) for column, total in enumerate(totals) if total]

    nodes = nodes[is_open[nodes] & ~is_later[nodes]]
    sizes = tree.rows[nodes]
    groups = np.log2(sizes).astype(int)
    inner = nodes[~tree.is_leaf[nodes]]
    left = tree.first_child[inner]
    return LevelShape(
        node_sizes=[
            (int((groups == g).sum()), int(sizes[groups == g].sum())) for g in np.unique(groups)
        ],
        splits=len(inner),
        split_rows=by_column(inner),
        smaller_rows=int(np.minimum(tree.rows[left], tree.rows[inner] - tree.rows[left]).sum()),
        subset_codes=int(tree.splits.n_codes[inner].sum()),
        going_on_rows=by_column(inner[is_open[left] | is_open[left + 1]]),
    )
