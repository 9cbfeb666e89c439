"""The estimator knows a frame's columns by name, whichever library made the frame."""

import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import partree
from tests.commands import run

COLUMNS = {"a": [0, 1] * 20, "b": [1, 0] * 20}
WITHOUT_PANDAS = """
import sys

class NoPandas:
    def find_spec(self, name, path, target=None):
        if name == "pandas":
            raise ModuleNotFoundError("No module named 'pandas'", name=name)

sys.meta_path.insert(0, NoPandas())
import pyarrow, partree
table = pyarrow.table({"word": ["p", "q"] * 20})
fitted = partree.TreeClassifier().fit(table, [3, 5] * 20)
print(*fitted.feature_names_in_, *fitted.predict(table[:2]))
"""


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch])
@pytest.mark.parametrize("names", ["ba", "ac", "a"])
def test_other_columns_get_the_error_that_pandas_gets(make, names):
    messages = []
    for frame in (pd.DataFrame, make):
        fitted = partree.TreeClassifier().fit(frame(COLUMNS), COLUMNS["a"])
        assert fitted.model_.columns == ["a", "b"]
        with pytest.raises(ValueError, match="feature names should match") as raised:
            fitted.predict(frame(dict.fromkeys(names, COLUMNS["a"])))
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


@pytest.mark.thorough
def test_an_arrow_table_needs_no_pandas():
    assert run([sys.executable, "-c", WITHOUT_PANDAS]).stdout == "word 3 5\n"
