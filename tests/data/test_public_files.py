"""Files as their publishers saved them, against pandas' reading of them."""

import pandas as pd
import pytest

import partree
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


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
@pytest.mark.parametrize("name", ["labor", "soybean", "vote"])
def test_an_arff_file_is_its_csv(public_data, name):
    arff = read(public_data / f"as-saved/{name}.arff", "class")
    assert list(arff.values()) == list(read(public_data / f"uci/{name}.csv", "class").values())


def test_adult_as_its_publisher_saved_it(public_data):
    raw, clean = public_data / "as-saved/adult.data", public_data / "uci/adult-train.csv"
    numbered, named = partree.train(raw, 15, no_header=True), partree.train(clean, "class")
    assert numbered.predict(raw).tolist() == named.predict(clean).tolist()
    test = public_data / "as-saved/adult.test"
    expected = named.predict(public_data / "uci/adult-test.csv").tolist()
    assert (
        numbered.predict(test).tolist() == named.predict(test, no_header=True).tolist() == expected
    )
    with pytest.raises(
        partree.InputError, match=r"the data has '<=50K\.', and the model has '<=50K'"
    ):
        numbered.evaluate(test)
