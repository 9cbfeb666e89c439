"""Files as their publishers saved them, against pandas' reading of them."""

import pandas as pd
import pytest

from tests.data.tables import load, read


@pytest.mark.parametrize(
    ("name", "target", "separator"),
    [
        ("as-saved/bank.csv", "y", ";"),
        ("as-saved/winequality-red.csv", "quality", ";"),
        ("as-saved/play-tennis-typed.csv", "Play", " *, *"),
        ("textbook/people.csv", "类别", ","),
        ("uci/labor.csv", "class", ","),
        ("uci/vote.csv", "class", ","),
        ("statlog/segment.csv", "class", ","),
    ],
)
def test_a_public_file(public_data, name, target, separator):
    path = public_data / name
    frame = pd.read_csv(path, sep=separator, engine="python")
    assert read(path, target) == read(frame, target)


def test_na_is_a_category_in_the_census(public_data):
    shard = load(public_data / "census-income/test.parquet", "class", ignore="instance_weight")
    columns = {column.name: column for column in shard.schema.columns}
    assert (shard.total_rows, len(columns)) == (99_762, 40)
    assert "NA" in columns["hispanic_origin"].categories
