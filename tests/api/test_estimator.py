import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import partree
from tests.tables import large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture
def rows():
    frame = pd.DataFrame(large_mixed(1500)).astype({"word": "category"})
    return frame.drop(columns="class"), frame["class"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    results = check_estimator(partree.TreeClassifier(), on_fail=None)
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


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
