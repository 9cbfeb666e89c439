"""A bucket is dropped by its bound, so no cut inside it may ever score more."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partree.kernels.arrays import Counts, Floats, Ints
from partree.kernels.buckets.bounds import score_bound
from partree.kernels.jit import kernel
from partree.kernels.scoring import ENTROPY, GINI, Scoring, for_column, make_scoring
from partree.kernels.sweeps import score_counts


@kernel
def bound_and_scores(
    scoring: Scoring, box: Counts, total: Ints, lefts: Counts, scores: Floats
) -> float:
    own = for_column(scoring, 0)
    for i in range(scores.size):
        scores[i] = score_counts(own, lefts[i], total)
    return score_bound(own, box[0], box[1], box[2], total)


def random_bucket(rng, classes):
    """The counts before, inside and after it, and of the missing rows. Many are 0."""
    sizes = 10 ** rng.integers(0, 8, size=(4, 1)) * 3
    return (rng.integers(sizes, size=(4, classes)) * (rng.random((4, classes)) < 0.7)).astype("i4")


def points_in(inside, rng):
    """All of a small box. Of a large one: corners, their neighbours, and random points."""
    if np.prod(inside + 1.0) <= 500:
        return np.array(list(product(*map(range, inside + 1))))
    corners = inside * rng.integers(2, size=(200, len(inside)))
    near = (corners + rng.integers(-1, 2, corners.shape)).clip(0, inside)
    return np.concatenate([corners, near, rng.integers(inside + 1, size=corners.shape)])


def try_bucket(rng, classes, criterion, min_leaf, is_weighed):
    before, inside, after, missing = random_bucket(rng, classes)
    total, extra = before + inside + after + missing, missing * rng.integers(2, dtype="i4")
    total[0] += 2
    scoring = make_scoring(criterion, min_leaf, int(total.sum()))
    if is_weighed:
        weights, costs = 10 ** rng.uniform(-4, 0, classes), rng.uniform(1, 9, 1)
        scoring = scoring._replace(weights=weights / weights.max(), costs=costs)
    lefts = (before + extra + points_in(inside, rng)).astype("i4")
    box, scores = np.array([before, before + inside, extra]), np.empty(len(lefts))
    return bound_and_scores(scoring, box, total, lefts, scores), scores.max()


@settings(max_examples=400)
@given(
    st.integers(0, 2**32),
    st.sampled_from([2, 2, 3, 5, 26]),
    st.sampled_from([GINI, ENTROPY]),
    st.sampled_from([1, 1, 5]),
    st.booleans(),
)
def test_no_bound_is_below_a_true_score(seed, classes, criterion, min_leaf, is_weighed):
    rng = np.random.default_rng(seed)
    bound, best = try_bucket(rng, classes, criterion, min_leaf, is_weighed)
    assert bound > best or bound == best == -np.inf


def test_the_bound_of_two_classes_is_the_best_corners_score():
    box = np.array([[30, 5], [34, 8], [0, 0]], "i4")
    total, scores = np.array([50, 50], "i4"), np.empty(1)
    lefts = np.array([[34, 5]], "i4")
    bound = bound_and_scores(make_scoring(GINI, 1, 100), box, total, lefts, scores)
    assert bound == pytest.approx((34**2 + 5**2) / 39 + (16**2 + 45**2) / 61)
