"""The columns of `predict`: those that --keep copies, the leaf, and a risk."""

import csv
import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from partree.cli import app
from tests import commands
from tests.data.formats import write
from tests.databases import new_name, run_in_postgres, run_in_sqlite

LONG = 9007199254740993123
IDS = ["007", str(LONG), "1.50", " padded ", "?", "", "-999", 'a,"b"\nc']
X = ["01", "2.50", "3.0", "-999", "5", "6", "7e0", "8"]


@pytest.fixture(autouse=True)
def model():
    trained = partree.train({"x": range(1, 9), "y": list("aaabbbbb")}, "y", prune="none", na="-999")
    trained.save("model.json")
    return trained


def predict(*arguments, output="out.csv"):
    """The output's columns, by name."""
    app(["predict", "model.json", *map(str, arguments), "-o", output], standalone_mode=False)
    return columns_in(output)


def columns_in(path):
    if path.endswith(".parquet"):
        return pq.read_table(path).to_pydict()
    with Path(path).open(newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


def write_csv(path, columns):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_text_comes_out_as_it_went_in(model, output):
    write_csv("new.csv", {"x": X, "Id": IDS})
    found = predict("new.csv", "--keep", "id,x", "--keep", "x", "--leaf", output=output)
    assert list(found) == ["Id", "x", "leaf", "prediction"]
    assert (found["Id"], found["x"]) == (IDS, X)
    assert list(map(int, found["leaf"])) == model.apply("new.csv").tolist()
    assert found["prediction"] == model.predict("new.csv").tolist()


def test_a_tested_column_keeps_its_text_where_it_could_be_parsed_as_numbers():
    partree.train({"x": [1, 2, 8], "y": list("aab")}, "y", prune="none").save("model.json")
    Path("new.csv").write_text('"x","id"\n007,"p"\n01,NA\n')
    expected = {"x": ["007", "01"], "id": ["p", "NA"], "prediction": ["b", "a"]}
    assert predict("new.csv", "--keep", "x,id") == expected


def test_parquet_keeps_its_types():
    table = pa.table(
        {
            "x": [-999, 8],
            "id": pa.array([2**64 - 1, None], pa.uint64()),
            "day": [datetime.date(2024, 2, 29), None],
            "town": pa.array(["Ayr", "Bath"]).dictionary_encode(),
            "tags": [[1], []],
        }
    )
    pq.write_table(table, "new.parquet")
    found = predict("new.parquet", "--keep", ",".join(table.column_names), output="out.parquet")
    assert found == table.to_pydict() | {"prediction": found["prediction"]}
    found = predict("new.parquet", "--keep", "id,day")
    assert (found["id"], found["day"]) == ([str(2**64 - 1), ""], ["2024-02-29", ""])


def test_files_whose_types_differ_give_text():
    for part, ids in enumerate([[LONG], [0.5], [None]]):
        write(Path(f"new/year=200{part}/part.parquet"), {"x": [1], "id": ids})
    found = predict("new", "--keep", "year,id", output="out.parquet")
    assert (found["year"], found["id"]) == ([2000, 2001, 2002], [str(LONG), "0.5", None])


def test_a_workbook():
    write(Path("new.xlsx"), {"x": [1.234, 8], "id": ["007", 12]})
    expected = {"id": ["007", "12"], "x": ["1.234", "8"], "prediction": ["a", "b"]}
    assert predict("new.xlsx", "--keep", "id,x") == expected


def test_sqlite():
    rows = f"(1, {LONG}, {LONG}), (8, 2, '007'), (2.5, NULL, 0.1), (8, 3, '')"
    uri = run_in_sqlite("a.db", f"CREATE TABLE t (x, id, mixed); INSERT INTO t VALUES {rows}")
    assert predict(f"{uri}#t", "--keep", "x,id,mixed", output="out.parquet") == {
        "x": ["1", "8", "2.5", "8"],
        "id": [LONG, 2, None, 3],
        "mixed": [str(LONG), "007", "0.1", ""],
        "prediction": list("abab"),
    }


def test_postgresql(postgres):
    table, cells = new_name(), f"1.50 AS x, {LONG}::numeric AS id, {LONG} AS big, '007' AS code"
    run_in_postgres(postgres, f"CREATE TABLE {table} AS SELECT {cells}")
    found = predict(f"{postgres}#{table}", "--keep", "x,id,big,code")
    assert list(found.values()) == [["1.50"], [str(LONG)], [str(LONG)], ["007"], ["a"]]


@pytest.mark.thorough
def test_threads_and_ranks_keep_each_cell_beside_its_prediction(model):
    rows = 140_000  # more than one batch
    write_csv("new.csv", {"id": [f"{row:07}" for row in range(rows)], "x": X * (rows // 8)})
    flags = ["new.csv", "--keep", "id,x", "--leaf"]
    expected = columns_in("new.csv") | {
        "leaf": list(map(str, model.apply("new.csv"))),
        "prediction": model.predict("new.csv").tolist(),
    }
    assert predict(*flags, "--threads", 2) == expected
    commands.partree("predict", "model.json", *flags, "-n", 2, "-o", "joined.csv")
    assert Path("joined.csv").read_bytes() == Path("out.csv").read_bytes()


def test_a_kept_formula_is_guarded():
    write_csv("new.csv", {"x": [1], "=id": ["=1+1"]})
    with pytest.warns(partree.PartreeWarning, match="--raw-text"):
        assert predict("new.csv", "--keep", "=id")["'=id"] == ["'=1+1"]
    assert predict("new.csv", "--keep", "=id", "--raw-text")["=id"] == ["=1+1"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--keep", "leaf", "--leaf"], "cannot keep column 'leaf'"),
        (["--keep", "PREDICTION"], "cannot keep column 'prediction'"),
        (["--keep", "p_a", "--proba"], "cannot keep column 'p_a'"),
        (["--keep", "leaff"], "no column 'leaff'. Did you mean 'leaf'"),
    ],
)
def test_refusals(flags, message):
    write_csv("new.csv", {"x": [1], "leaf": [1], "prediction": [1], "p_a": [1]})
    with pytest.raises(partree.InputError, match=message):
        predict("new.csv", *flags)
    assert not Path("out.csv").exists()


def test_a_risk_model_writes_its_risk_unasked():
    write_csv("new.csv", {"x": [1] * 8, "y": list("aaaaaabc")})
    partree.train("new.csv", "y", positive="b").save("model.json")
    found = predict("new.csv", "--keep", "y")
    assert found == {"y": list("aaaaaabc"), "prediction": ["a"] * 8, "p_b": ["0.125"] * 8}
    assert list(predict("new.csv", "--proba")) == ["prediction", "p_a", "p_b", "p_c"]
