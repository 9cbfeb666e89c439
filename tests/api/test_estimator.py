import pickle
from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import estimator_checks_generator

import partree
from tests.tables import large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture
def rows():
    frame = pd.DataFrame(large_mixed(1500)).astype({"word": "category"})
    return frame.drop(columns="class"), frame["class"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [partree.TreeClassifier, partree.TreeRegressor])
def test_it_passes_scikit_learns_checks(estimator):
    """Pruning and the least rows of a leaf go by rows, so only without them is a weight a count."""
    unpruned, names = estimator(prune="none", min_samples_leaf=1), []
    for checked, check in estimator_checks_generator(estimator()):
        names.append(name := getattr(check, "func", check).__name__)
        with suppress(SkipTest):
            check(unpruned if name.startswith("check_sample_weight_equivalence") else checked)
    assert len(names) > 50
    assert "check_sample_weight_equivalence_on_dense_data" in names


def test_adaboost_takes_the_classifier_as_it_takes_scikit_learns(rows):
    matrix, labels = rows[0][["narrow", "ages", "few"]].to_numpy(np.float32), rows[1]
    ours, theirs = (
        AdaBoostClassifier(tree, n_estimators=8).fit(matrix, labels)
        for tree in (
            partree.TreeClassifier(max_depth=1, prune="none"),
            DecisionTreeClassifier(max_depth=1),
        )
    )
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, rtol=1e-6)
    assert ours.predict(matrix).tolist() == theirs.predict(matrix).tolist()


def test_adaboost_improves_the_regressor(rows):
    matrix = rows[0][["narrow", "wide"]].to_numpy()
    numbers, tree = matrix.sum(axis=1), partree.TreeRegressor(max_depth=2)
    boosted = AdaBoostRegressor(tree, n_estimators=10, random_state=0).fit(matrix, numbers)
    assert boosted.score(matrix, numbers) > tree.fit(matrix, numbers).score(matrix, numbers) + 0.1


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_the_regressor_predicts_as_scikit_learns_also_from_a_pickle(rows, criterion):
    frame = rows[0][["narrow", "ages", "few"]].astype(np.float32)
    numbers = np.exp(frame["narrow"] / 2 + rows[0]["wide"] / 4) + frame["few"]
    weights = np.random.default_rng(0).uniform(0.1, 2, len(frame))
    options = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 20}
    ours = partree.TreeRegressor(prune="none", **options).fit(frame, numbers, weights)
    ours = pickle.loads(pickle.dumps(ours))
    theirs = DecisionTreeRegressor(**options).fit(frame, numbers, weights)
    np.testing.assert_allclose(ours.predict(frame), theirs.predict(frame))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-8)


def test_a_class_of_no_weight_keeps_its_column_and_no_name_is_taken():
    frame = pd.DataFrame({"sample_weight": [1, 2, 3, 4], "class": 0})
    fitted = partree.TreeClassifier(prune="none").fit(frame, list("abcc"), [1, 0, 2, 1])
    assert fitted.classes_.tolist() == list("abc")
    assert fitted.predict_proba(frame.iloc[[0, 3]]).tolist() == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.table])
def test_a_frame_goes_in_as_it_is(rows, convert):
    frame, labels = rows
    fitted = pickle.loads(pickle.dumps(partree.TreeClassifier().fit(convert(frame), labels)))
    model = partree.train(frame.assign(**{"class": labels}), "class")
    assert fitted.model_.hash == model.hash
    assert fitted.feature_names_in_.tolist() == list(frame)
    assert fitted.predict(convert(frame)).tolist() == model.predict(frame).tolist()


def test_in_a_pipeline_and_a_search_and_on_two_ranks(rows):
    pipeline = make_pipeline(FunctionTransformer(), partree.TreeClassifier(prune="none"))
    search = GridSearchCV(pipeline, {"treeclassifier__max_depth": [0, 4]}, cv=3).fit(*rows)
    assert search.best_params_ == {"treeclassifier__max_depth": 4}
    launched = partree.TreeClassifier(prune="none", max_depth=4, ranks=2).fit(*rows)
    assert launched.model_.report["ranks"] == 2
    assert launched.model_.hash == search.best_estimator_[-1].model_.hash


def test_paths_leaves_and_importances_are_scikit_learns(rows):
    matrix, labels = rows[0][["narrow", "ages", "few"]].to_numpy(np.float32), rows[1]
    options = {"max_depth": 4, "min_samples_leaf": 20}
    ours = partree.TreeClassifier(prune="none", **options).fit(matrix, labels)
    theirs = DecisionTreeClassifier(**options).fit(matrix, labels)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    paths = [each.decision_path(matrix).toarray() for each in (ours, theirs)]
    assert sorted(map(tuple, paths[0].T)) == sorted(map(tuple, paths[1].T))
    assert ours.apply(matrix).tolist() == [np.flatnonzero(path)[-1] for path in paths[0]]


def test_columns_by_position_and_classes_in_numpys_order():
    matrix = np.array([[1, "p"], [2, "p"], [3, "p"]] * 2, object)
    fitted = partree.TreeClassifier(categorical=[0, 1], prune="none").fit(
        matrix, ["9", "10", "9"] * 2
    )
    assert fitted.model_.leaves == 2
    assert fitted.classes_.tolist() == ["10", "9"]
    assert fitted.predict_proba(matrix[:2]).tolist() == [[0, 1], [1, 0]]


def test_a_mask_a_list_of_mixed_rows_and_typed_labels():
    rows = [[1.5, "p"], [2.5, "p"], [3.5, "q"], [4.5, "p"]]
    fitted = partree.TreeClassifier(categorical=[False, True], prune="none").fit(rows, [1, 1, 7, 7])
    assert str(fitted.model_).startswith("x0 <= 3")
    assert fitted.model_.classes.tolist() == [1, 7]
