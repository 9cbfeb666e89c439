"""Between rows' amounts, nodes' exact sums, and the weights and means that a finished tree has."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.targets.rounding import Rounding, amounts_table
from partree.kernels.arrays import Amounts, Counts, Floats
from partree.kernels.scoring import Scoring
from partree.kernels.sums import words
from partree.kernels.sums.words import ROWS, Layout, Summed, room_for_words
from partree.tree.numbers import Numbers
from partree.tree.tree import Tree

_FEW_CLASSES = 8  # for which a vectorised pass each is faster than one `bincount`
_ONE = np.int32(1)  # `add.at` is slow if it must cast
_NO_PLACES = np.empty(0, np.int32)


def add_rows(
    table: Counts, labels: NDArray[Any], layout: Layout | None, places: NDArray[Any] | None = None
) -> None:
    """Add each row to the counts or sums at its place, or else all to the first.

    `labels` are as `Rows` has them, or a table of amounts.
    """
    classes = table.shape[1]
    if layout:
        amounts = labels if labels.ndim == 2 else amounts_table(labels)
        own = _NO_PLACES if places is None else places.astype(np.int32, copy=False)
        words.add_rows(layout, amounts, own, room_for_words(layout), table)
    elif places is not None:
        np.add.at(table.reshape(-1), places.astype(np.int64, copy=False) * classes + labels, _ONE)
    elif classes > _FEW_CLASSES:
        table[0] += np.bincount(labels, minlength=classes)
    else:
        table[0] += [np.count_nonzero(labels == label) for label in range(classes)]


def summed_for(rounding: Rounding, root: Counts, least_weight: float = 0.0) -> Summed:
    layout, none = rounding.layout, np.empty((0, 0), np.int64)
    sizes = (rounding.values.size, _unit(rounding, root), rounding.events)
    return Summed(layout, none, np.empty(0, np.int64), *sizes, least_weight)


def with_amounts(scoring: Scoring, amounts: Amounts | None = None, rows: int = 1) -> Scoring:
    """For one thread, which needs room of its own, and for the rows that it has in hand.

    The room is for the words of so many `rows` at once.
    """
    if (summed := scoring.summed) is None:
        return scoring
    own = summed.amounts if amounts is None else amounts
    return scoring._replace(
        summed=summed._replace(amounts=own, spare=room_for_words(summed.layout, rows))
    )


def are_mixed(counts: Counts, layout: Layout | None) -> NDArray[np.bool_]:
    """Which nodes have rows with different targets."""
    if layout and not layout.classes:
        return _moments(counts, layout, 0)[1] > 0
    weights = counts[:, 1:] if layout else counts
    return np.asarray(weights.max(axis=1, initial=0) < weights.sum(axis=1))


def weights_in(counts: Counts, layout: Layout | None) -> NDArray[Any]:
    """Along the last axis: each class's whole weight, or the one weight of a node of numbers."""
    if layout is None:
        return counts
    return counts[..., 1:] if layout.classes else counts[..., layout.weight, np.newaxis]


def described(tree: Tree, rounding: Rounding | None) -> Tree:
    """A tree that has grown by sums, as pruning, models and files have it."""
    if rounding is None:
        return tree
    layout, sums, unit = rounding.layout, tree.counts, _unit(rounding, tree.counts[0])
    weights, numbers = weights_in(sums, layout) * unit, None
    if not layout.classes:
        (means, squared_errors), step = (
            _moments(sums, layout, rounding.origin),
            rounding.values.size,
        )
        deviance = rounding.mean_deviance and rounding.mean_deviance * float(weights[0, 0])
        numbers = Numbers(means * step, squared_errors * unit * step**2, deviance)
    return replace(tree, counts=weights, row_counts=sums[:, ROWS].copy(), numbers=numbers)


def _unit(rounding: Rounding, root: Counts) -> float:
    return rounding.exposure_unit or int(root[ROWS]) / int(weights_in(root, rounding.layout).sum())


def _moments(sums: Counts, layout: Layout, origin: int) -> tuple[Floats, Floats]:
    means, squared_errors = np.empty((2, len(sums)))
    words.describe_numbers(layout, origin, sums, means, squared_errors)
    return means, squared_errors
