from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partree
from tests.tables import random_case, take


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


def test_a_sample_of_many_classes_gives_splits_that_are_verified():
    rng = np.random.default_rng(0)
    table = {"x": rng.random(40_000), "z": rng.random(40_000)}
    is_high = table["x"] > 0.5
    table["class"] = np.where(is_high, 12, rng.integers(12, size=40_000))
    model = partree.train(table, "class", algorithm="boat", max_depth=3, prune="none")
    assert model.report["choices"]["verified_nodes"] > 0
    assert model.hash == partree.train(table, "class", max_depth=3, prune="none").hash
