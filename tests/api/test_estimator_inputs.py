"""Sparse matrices, and columns that the model lacks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import partree

DENSE = np.random.default_rng(0).integers(-2, 5, (80, 4)).clip(0)
Y = DENSE[:, 1] * (DENSE[:, 3] > 0)


@pytest.mark.parametrize("categorical", [None, [1]])
@pytest.mark.parametrize("kind", [partree.TreeClassifier, partree.TreeRegressor])
@pytest.mark.parametrize("make", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_a_sparse_matrix_is_its_dense_one(make, kind, categorical):
    dense, sparse = (kind(categorical=categorical).fit(x, Y) for x in (DENSE, make(DENSE)))
    assert sparse.model_.hash == dense.model_.hash
    assert sparse.predict(make(DENSE)).tolist() == dense.predict(DENSE).tolist()


def test_a_lone_leaf_predicts_for_sparse_rows():
    fitted = partree.TreeClassifier().fit(DENSE, ["a"] * 80)
    assert fitted.predict(scipy.sparse.csr_array(DENSE[:3])).tolist() == ["a"] * 3


def test_a_sparse_matrix_that_cannot_be_dense_is_refused():
    rows = 10**6
    with pytest.raises(partree.InputError, match="1,000,000 sparse ones would take 8T"):
        partree.TreeRegressor().fit(scipy.sparse.eye_array(rows), np.zeros(rows))


def test_the_model_may_lack_a_column():
    frame = pd.DataFrame({"name": ["p", "q"] * 40, "x": Y})
    fitted = partree.TreeClassifier().fit(frame, Y > 0)
    fitted.model_ = partree.train({"x": Y, "class": Y > 0}, "class")
    assert fitted.feature_importances_.tolist() == [0, 1]
    assert fitted.predict(frame).tolist() == (Y > 0).tolist()


def test_the_index_in_an_arrow_table_is_no_feature():
    frame = pd.DataFrame({"x": Y}, pd.Index(Y + 1, name="id"))
    fitted = partree.TreeClassifier().fit(pa.Table.from_pandas(frame), Y > 0)
    assert fitted.feature_names_in_.tolist() == ["x"]
    for rows in (frame, pa.Table.from_pandas(frame)):
        assert fitted.predict(rows).tolist() == (Y > 0).tolist()
