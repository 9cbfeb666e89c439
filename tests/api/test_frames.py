import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree

LABELS = np.arange(8) // 4


def test_ranges_from_pandas_cut_are_categories_and_classes():
    ranges = pd.cut(np.arange(8), [-1, 3, 7])
    for table in ({"x": ranges, "y": ranges}, pd.DataFrame({"x": ranges, "y": ranges})):
        model = partree.train(table, "y", prune="none")
        assert model.predict(table).tolist() == ["(-1, 3]"] * 4 + ["(3, 7]"] * 4


def test_columns_named_by_numbers_can_be_ignored():
    frame = pd.DataFrame(np.column_stack([LABELS] * 3))
    assert partree.train(frame, 2, ignore=[0], prune="none").columns == ["1"]


def test_a_polars_column_that_arrow_cannot_take_is_refused_unless_ignored():
    frame = pl.DataFrame(
        {"x": LABELS, "y": LABELS, "big": pl.Series([[1]] * 8, dtype=pl.List(pl.Int128))}
    )
    assert partree.train(frame, "y", ignore="big", prune="none").nodes == 3
    with pytest.raises(partree.InputError, match="'big'"):
        partree.train(frame, "y")


def test_nanoseconds_that_would_merge_are_refused():
    def spaced(step):
        return {"x": (1_700_000_000 * 10**9 + step * LABELS).astype("M8[ns]"), "y": LABELS}

    assert partree.train(spaced(1100), "y", prune="none").nodes == 3
    with pytest.raises(partree.InputError, match="nanosecond"):
        partree.train(spaced(100), "y")


def test_boolean_labels_beside_numeric_ones_are_refused(tmp_path):
    for name, labels in (("a", LABELS), ("b", LABELS > 0)):
        pq.write_table(pa.table({"x": LABELS, "y": labels}), tmp_path / f"{name}.parquet")
    with pytest.raises(partree.InputError, match="boolean in part"):
        partree.train(tmp_path, "y")
