"""Add rows up into nodes' counts or sums, and turn a grown tree's sums into weights and means.

With row weights or a numeric target, a row has *amounts* in place of a label: its target and
weight, rounded to integers. A node then has *sums* in place of class counts: int64 words that add
up exactly, in any order. A `SumLayout` (kernels/sums/words.py) says what each word holds. A layout
of None means plain labels and class counts.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.targets.rounding import Rounding, amounts_table
from partree.kernels.arrays import Amounts, Counts, Floats
from partree.kernels.scoring import Scoring
from partree.kernels.sums import words
from partree.kernels.sums.words import ROWS, SumLayout, Summed, room_for_words
from partree.tree.numbers import Numbers
from partree.tree.tree import Tree

_FEW_CLASSES = 8  # for which a vectorised pass each is faster than one `bincount`
_ONE = np.int32(1)  # `add.at` is slow if it must cast
_NO_PLACES = np.empty(0, np.int32)


def add_rows(
    table: Counts,
    labels: NDArray[Any],
    layout: SumLayout | None,
    places: NDArray[Any] | None = None,
) -> None:
    """Add data row i to `table[places[i]]`, or without `places` add all rows to `table[0]`.

    `labels` are as `Rows` has them, or are a (rows, amounts) table.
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
    """Make the `Scoring.summed` of a tree whose root has these sums.

    It has no rows and no working memory until `with_amounts` adds them.
    """
    return Summed(
        layout=rounding.layout,
        amounts=np.empty((0, 0), np.int64),
        spare=np.empty(0, np.int64),
        step=rounding.values.size,
        unit=_weight_unit(rounding, root),
        events=rounding.events,
        least_weight=least_weight,
    )


def with_amounts(scoring: Scoring, amounts: Amounts | None = None, rows: int = 1) -> Scoring:
    """Copy a scoring for one thread's kernel calls. One for class counts is returned as it is.

    The copy has working memory of its own, for the words of `rows` rows at once. `amounts` are
    those of the rows that the kernel will look up by row id.
    """
    if (summed := scoring.summed) is None:
        return scoring
    own = summed.amounts if amounts is None else amounts
    return scoring._replace(
        summed=summed._replace(amounts=own, spare=room_for_words(summed.layout, rows))
    )


def are_mixed(counts: Counts, layout: SumLayout | None) -> NDArray[np.bool_]:
    """Mark the nodes that are not pure: those whose rows have more than one class or number."""
    if layout and not layout.classes:
        return _moments(counts, layout, 0)[1] > 0
    weights = counts[:, 1:] if layout else counts
    return np.asarray(weights.max(axis=1, initial=0) < weights.sum(axis=1))


def weights_in(counts: Counts, layout: SumLayout | None) -> NDArray[Any]:
    """Pick the weights out of counts or sums, along the last axis.

    There is one for each class, or in a regression one in all. Without a layout, each row weighs 1.
    """
    if layout is None:
        return counts
    return counts[..., 1:] if layout.classes else counts[..., layout.weight, np.newaxis]


def described(tree: Tree, rounding: Rounding | None) -> Tree:
    """Turn a tree's sums into the weights, row counts and means that pruning and models use.

    A tree of class counts, which has no `rounding`, is returned as it is.
    """
    if rounding is None:
        return tree
    layout, sums = rounding.layout, tree.counts
    unit = _weight_unit(rounding, sums[0])
    weights = weights_in(sums, layout) * unit
    numbers = None
    if not layout.classes:
        means, squared_errors = _moments(sums, layout, rounding.origin)
        step = rounding.values.size
        deviance = rounding.mean_deviance and rounding.mean_deviance * float(weights[0, 0])
        numbers = Numbers(means * step, squared_errors * unit * step**2, deviance)
    return replace(tree, counts=weights, row_counts=sums[:, ROWS].copy(), numbers=numbers)


def _weight_unit(rounding: Rounding, root: Counts) -> float:
    """Return the factor that turns integer weights into exposures, or weights with a mean of 1."""
    return rounding.exposure_unit or int(root[ROWS]) / int(weights_in(root, rounding.layout).sum())


def _moments(sums: Counts, layout: SumLayout, origin: int) -> tuple[Floats, Floats]:
    """Return each node's mean and its sum of squared errors, in the amounts' integer units."""
    means, squared_errors = np.empty((2, len(sums)))
    words.describe_numbers(layout, origin, sums, means, squared_errors)
    return means, squared_errors
