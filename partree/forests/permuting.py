"""Importance by permutation (Breiman, 2001), which does not favour columns of many values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.shard import Rows, Shard
from partree.forests.growing import draws_of_rows
from partree.options import Options
from partree.tree.prediction import Floats, Predictor
from partree.tree.tree import Tree

_MOST_ROWS = 2048  # for one tree. The trees take different ones, so their mean rests on many more


def losses_from_shuffling(
    tree: Tree, number: int, rows: Rows, shard: Shard, options: Options
) -> Floats:
    """By column: how much this tree's loss rises on rows outside its sample, if that is shuffled.

    `rows` are the whole table's. The loss is the share of errors, or the regression's criterion.
    """
    rises, bits = np.zeros(len(rows.columns)), np.random.PCG64([options.seed or 0, number])
    unseen = np.flatnonzero(draws_of_rows(options, number, 0, len(rows.labels)) == 0)
    if len(unseen) < 2:
        return rises
    keys = bits.random_raw(len(unseen))
    least = np.argpartition(keys, min(_MOST_ROWS, len(keys)) - 1)[:_MOST_ROWS]
    chosen = unseen[least[np.argsort(keys[least])]]  # in a random order
    own = Rows([column.take(chosen) for column in rows.columns], rows.labels.take(chosen))
    predictor, (targets, weights) = Predictor(tree, shard.schema), shard.targets_of(own)

    def loss(values: Floats) -> float:
        nodes = predictor.nodes(values)
        losses: NDArray[Any] = (
            tree.numbers.losses(targets, nodes)
            if tree.numbers
            else tree.predicted[nodes] != targets
        )
        return float(np.average(losses, weights=weights))

    values = predictor.values_of(own)
    as_it_is = loss(values)
    for column, cells in zip(tree.tested, values, strict=True):
        cells[:] = np.roll(cells, 1)  # each row gets another's value
        rises[column] = loss(values) - as_it_is
        cells[:] = np.roll(cells, -1)
    return rises
