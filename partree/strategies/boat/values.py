"""The distinct values of one numeric column in one node, and the scores of its cuts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Ints
from partree.kernels.boat import score_splits
from partree.kernels.jit import in_python
from partree.kernels.scoring import Scoring, for_column


def score_cuts(
    below: Ints, missing: Ints, total: Ints, scoring: Scoring, column: int
) -> NDArray[np.float64]:
    """Score the cuts that have these class counts `below` them, as (cuts, classes).

    The rows with `missing` values go to whichever side scores better. `min_leaf` is ignored.
    """
    scoring = in_python(for_column)(scoring, column)._replace(min_leaf=1)
    lefts = [below, below + missing] if missing.any() else [below]
    scores = np.empty((len(lefts), len(below)))
    for left, own in zip(lefts, scores, strict=True):
        score_splits(left, total, scoring, own)
    return np.asarray(scores.max(axis=0))


def value_counts(
    values: NDArray[Any], labels: Ints, classes: int
) -> tuple[NDArray[np.float64], Ints]:
    """Return the distinct values other than NaN, in order, and the class counts of each."""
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
