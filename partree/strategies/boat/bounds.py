"""Scores and bounds for the cuts of one numeric column in one node."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels.boat import bound_scores
from partree.kernels.jit import in_python
from partree.kernels.scoring import Scoring, for_column

Ints = NDArray[np.int32]

MOST_CLASSES = 8  # a bound looks at 2 ** classes corners


def bound_cuts(
    before: Ints, inside: Ints | None, missing: Ints, total: Ints, scoring: Scoring, column: int
) -> NDArray[np.float64]:
    """For each box of left counts, with the missing rows on either side.

    With nothing `inside`, that is the score of `before` itself.
    """
    scoring, room = in_python(for_column)(scoring, column), np.empty_like(total)
    inside = np.zeros_like(before) if inside is None else inside
    bounds = np.empty((1 + missing.any(), len(before)))
    for is_left, own in enumerate(bounds):
        bound_scores(before + missing * is_left, inside, total, scoring, room, own)
    return np.asarray(bounds.max(axis=0))


def value_counts(
    values: NDArray[Any], labels: Ints, classes: int
) -> tuple[NDArray[np.float64], Ints]:
    """The distinct values that are present, in order, and their class counts."""
    present = ~np.isnan(values)
    distinct, places = np.unique(values[present], return_inverse=True)
    counts = np.bincount(places * classes + labels[present], minlength=len(distinct) * classes)
    return distinct.astype(np.float64), counts.reshape(-1, classes).astype(np.int32)


def merged_counts(values: NDArray[np.float64], counts: Ints) -> tuple[NDArray[np.float64], Ints]:
    """Add up the counts of equal values."""
    distinct, places = np.unique(values, return_inverse=True)
    sums = np.zeros((len(distinct), counts.shape[1]), np.int32)
    np.add.at(sums, places, counts)
    return distinct, sums
