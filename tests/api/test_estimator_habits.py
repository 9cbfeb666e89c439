"""What people type from habit, after scikit-learn's own trees."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import partree

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
X, Y = make_classification(1001, 6, flip_y=0.2, random_state=0)
X = X.astype(np.float32)


def hash_with(**settings):
    return partree.TreeClassifier(**settings).fit(X, Y).model_.hash


def test_shares_of_the_rows_round_up():
    tree = partree.TreeClassifier(min_samples_leaf=0.02, min_samples_split=0.1).fit(X, Y)
    options = tree.model_.options
    assert (options["min_samples_leaf"], options["min_samples_split"]) == (21, 101)
    with pytest.raises(ValueError, match="share from 0 to 1"):
        hash_with(min_samples_leaf=1.5)


def test_no_alpha_goes_with_no_pruning():
    assert hash_with(prune="none", ccp_alpha=0.0) == hash_with(prune="none")
    with pytest.raises(ValueError, match="cost-complexity"):
        hash_with(prune="none", ccp_alpha=0.1)


@pytest.mark.parametrize("state", [7, np.random.RandomState(0)])
def test_a_random_state_draws_folds_and_nothing_else(state):
    for settings in ({}, {"ccp_alpha": 0.01}, {"cp": 0.01}, {"max_leaf_nodes": 4}):
        assert hash_with(random_state=state, **settings) == hash_with(**settings)
    for settings in ({"positive": 1}, {"confidence": 0.1}):  # which replace CART's folds
        settings |= {"algorithm": "cart"}
        assert hash_with(random_state=state, **settings) == hash_with(**settings)
    folded = partree.TreeClassifier(prune="cost-complexity", random_state=state).fit(X, Y)
    assert folded.model_.options["seed"] == (7 if state == 7 else 209652396)


@pytest.mark.parametrize("criterion", ["gini", "log_loss", "squared_error"])
def test_the_pruning_path_is_scikit_learns(criterion):
    ours, theirs, rows, y = partree.TreeClassifier, DecisionTreeClassifier, X, Y
    if criterion == "squared_error":
        ours, theirs = partree.TreeRegressor, DecisionTreeRegressor
        rows, y = make_regression(800, 4, noise=30, random_state=0)
        rows = rows.astype(np.float32)
    settings = {"criterion": criterion, "min_samples_leaf": 40, "ccp_alpha": 0.3}
    weights = np.random.default_rng(0).integers(1, 1000, len(y))
    own, expected = (
        kind(**settings).cost_complexity_pruning_path(rows, y, weights) for kind in (ours, theirs)
    )
    assert len(own.ccp_alphas) > 8
    np.testing.assert_allclose(own.ccp_alphas, expected.ccp_alphas, rtol=1e-7)
    np.testing.assert_allclose(own.impurities, expected.impurities, rtol=1e-7)
    settings.pop("ccp_alpha")
    leaves = [
        ours(ccp_alpha=a, **settings).fit(rows, y, weights).get_n_leaves() for a in own.ccp_alphas
    ]
    assert leaves == sorted(set(leaves), reverse=True)
    assert leaves[-1] == 1


def test_a_pickle_from_before_these_parameters_gets_their_defaults():
    old = partree.TreeClassifier(max_depth=2).fit(X, Y)
    expected = old.get_params()
    del old.positive, old.random_state, old.max_leaf_nodes
    assert pickle.loads(pickle.dumps(old)).get_params() == expected
