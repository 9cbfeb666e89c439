from itertools import product
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partree
from partree.kernels.scoring import ENTROPY, GINI, make_scoring
from partree.strategies.boat import algorithm as boat
from partree.strategies.boat.bounds import bound_cuts
from tests.tables import large_mixed, random_case, take


@pytest.mark.parametrize("criterion", [GINI, ENTROPY])
def test_the_bound_is_the_best_score_in_its_box(criterion):
    rng, scoring = np.random.default_rng(0), make_scoring(criterion, 1, 100)
    for _ in range(50):
        before, inside, after, missing = rng.integers(4, size=(4, 3), dtype=np.int32)
        total = before + inside + after + missing
        box = before + np.array(list(product(*map(range, inside + 1))), np.int32)
        (bound,) = bound_cuts(before[None], inside[None], missing, total, scoring, 0)
        assert bound == pytest.approx(bound_cuts(box, None, missing, total, scoring, 0).max())


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
@settings(max_examples=150)
@given(st.integers(0, 2**32), st.integers(1, 3))
def test_no_sample_changes_the_tree(seed, trees):
    """Few trees agree far too readily, so coarse splits are often wrong, and ties are many."""
    table, options = random_case(seed)
    rows = np.random.default_rng(seed).integers(len(table["class"]), size=600)
    table, options = take(table, rows), options | {"prune": "none"}
    with mock.patch("partree.strategies.boat.sampling._TREES", trees):
        model = partree.train(table, "class", algorithm="boat", **options)
    assert model.hash == partree.train(table, "class", algorithm="sprint", **options).hash


def test_with_many_classes_it_says_so_and_draws_no_sample(monkeypatch):
    monkeypatch.delattr(boat, "draw_sample")
    table, options = large_mixed(3000) | {"class": np.arange(3000) % 9}, {"prune": "none"}
    with pytest.warns(partree.PartreeWarning, match="impractical for 9 classes"):
        model = partree.train(table, "class", algorithm="boat", **options)
    assert model.hash == partree.train(table, "class", **options).hash
