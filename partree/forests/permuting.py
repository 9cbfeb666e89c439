"""Importance by permutation (Breiman, 2001), which does not favour columns of many values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import Rows, Shard
from partree.forests.samples import draws_of_rows
from partree.kernels.arrays import Floats
from partree.options import Options
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree

# Each tree is measured on at most this many rows. The trees take different ones, so their mean
# rests on many more.
MOST_SHUFFLED_ROWS = 2048
# Rows picked at random to find those. Some picks repeat, and most are in the tree's sample.
_PICKS = 16_000


def rows_to_shuffle(options: Options, tree_number: int, total_rows: int) -> NDArray[np.int64]:
    """Choose the ids of some distinct rows outside a tree's sample, in a random order."""
    bits = np.random.PCG64([options.seed or 0, tree_number])  # whose stream NumPy never changes
    picked = (bits.random_raw(_PICKS) % np.uint64(total_rows)).astype(np.int64)
    unseen = picked[draws_of_rows(options, tree_number, picked) == 0]
    first_picks = np.sort(np.unique(unseen, return_index=True)[1])
    return np.asarray(unseen[first_picks[:MOST_SHUFFLED_ROWS]])


def losses_from_shuffling(tree: Tree, unseen: Rows, shard: Shard) -> list[float]:
    """Return, for each column, how much shuffling it raises the tree's loss on these rows.

    `unseen` must be in a random order, since the shuffle only moves each value on by one row. The
    loss is the share of errors, or the regression's criterion.
    """
    rises = [0.0] * len(unseen.columns)
    if len(unseen.labels) < 2:
        return rises
    predictor, (targets, weights) = Predictor(tree, shard.schema), shard.targets_of(unseen)

    def loss(values: Floats) -> float:
        nodes = predictor.nodes(values)
        losses: NDArray[Any] = (
            tree.numbers.losses(targets, nodes)
            if tree.numbers
            else tree.predicted[nodes] != targets
        )
        return float(np.average(losses, weights=weights))

    values = predictor.values_of(unseen)
    as_it_is = loss(values)
    for column, cells in zip(tree.tested, values, strict=True):
        cells[:] = np.roll(cells, 1)  # each row gets another's value
        rises[column] = loss(values) - as_it_is
        cells[:] = np.roll(cells, -1)
    return rises
