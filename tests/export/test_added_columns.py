"""Leaves and probabilities in SQL and PMML, run by real programs, against those of `predict`."""

import functools
import shutil
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from adbc_driver_postgresql import dbapi as postgresql

import partree
from partree.cli import app
from tests.databases import into_postgres, into_sqlite

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

CLASSES = ["a", "A", "it's", 'b"; --', *"cdefgh"]
WAYS = {
    "risk": ("rare", {"positive": 1, "max_leaves": 6}),
    "many classes": ("class", {"max_leaves": 70, "class_weight": "balanced"}),
    "rules": ("rare", {"algorithm": "c45", "rules": True, "class_weight": "balanced"}),
    "id3": ("rare", {"algorithm": "id3", "bins": 3}),
    "regression": ("number", {"task": "regression", "max_leaves": 40}),
    "one leaf": ("class", {"max_depth": 0}),
}
DATABASES = [(each, d) for each in ("sqlite", "duckdb", "postgresql") for d in (None, each)]


@functools.cache
def case(way):
    """The model, and rows that have missing values, a new category and names that our SQL uses."""
    rng, rows = np.random.default_rng(0), 400
    x, words = rng.random(rows), rng.choice(list("pqr"), rows)
    targets = {"class": rng.choice(CLASSES, rows), "number": x + rng.random(rows)}
    targets["rare"] = (rng.random(rows) < np.where(words == "p", x, 0.05)).astype(int)
    target, options = WAYS[way]
    model = partree.train({"value": x, "c0": words, "y": targets[target]}, "y", **options)
    words[::17] = "s"
    new = {"id": range(rows), "value": pa.array(x, mask=rng.random(rows) < 0.1), "c0": words}
    return model, pa.table(new)


def command(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


def selected(database, rows, statement_for, request):
    """The columns' names, and the rows."""
    if database == "postgresql":
        uri = request.getfixturevalue("postgres")
        table, connection = into_postgres(uri, rows).partition("#")[2], postgresql.connect(uri)
    elif database == "sqlite":
        table, connection = into_sqlite("a.db", rows).partition("#")[2], sqlite3.connect("a.db")
    else:
        table, connection = "loans", duckdb.connect(config={"threads": 1})
        connection.from_arrow(rows).create(table)
    with closing(connection), closing(connection.cursor()) as cursor:
        cursor.execute(statement_for(table))
        return [each[0] for each in cursor.description], cursor.fetchall()


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("database", "dialect"), DATABASES)
@pytest.mark.parametrize(
    ("way", "extras"),
    [
        ("risk", []),
        ("risk", ["proba", "leaf"]),
        ("many classes", ["proba"]),
        ("many classes", ["proba", "leaf"]),
        ("rules", ["proba", "leaf"]),
        ("id3", ["proba", "leaf"]),
        ("regression", ["leaf"]),
        ("one leaf", ["proba", "leaf"]),
    ],
    ids=str,
)
def test_sql_has_the_columns_of_predict(way, extras, database, dialect, request):
    model, rows = case(way)
    model.save("model.json")
    pq.write_table(rows, "rows.parquet")
    flags = ["--keep", "id,value,c0", *(f"--{each}" for each in extras)]
    command("predict", "model.json", "rows.parquet", *flags, "-o", "out.parquet")
    expected, settings = pq.read_table("out.parquet"), dict.fromkeys(extras, True)
    names, found = selected(
        database, rows, lambda t: model.export("sql", table=t, dialect=dialect, **settings), request
    )
    assert names == expected.column_names
    if dialect is None and len(model.classes) > 2:  # its join may reorder the rows
        found.sort()
    assert found == [tuple(row.values()) for row in expected.to_pylist()]


@pytest.mark.parametrize("dialect", [None, "sqlite", "duckdb", "postgresql"])
def test_many_classes_share_one_walk_of_the_tree(dialect):
    model, _ = case("many classes")
    plain, full = (model.export("sql", dialect=dialect, proba=each) for each in (False, True))
    assert full.count('"value"') == plain.count('"value"') > 0


@pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")
@pytest.mark.parametrize("way", WAYS)
def test_pmml_outputs(way):
    import pypmml

    model, rows = case(way)
    scorer, rows = pypmml.Model.fromString(model.export("pmml")), rows[:40]
    cells = ([row[name] for name in scorer.inputNames] for row in rows.to_pylist())
    found = dict(
        zip(scorer.outputNames, zip(*map(scorer.predict, cells), strict=True), strict=True)
    )
    assert list(found["predicted_y"]) == model.predict(rows).tolist()
    assert list(map(int, found["leaf"])) == model.apply(rows).tolist()
    if way != "regression":
        shares = np.transpose([found[f"probability_{label}"] for label in model.classes])
        np.testing.assert_allclose(shares, model.predict_proba(rows), rtol=1e-12)
        np.testing.assert_allclose(found["probability"], shares.max(axis=1), rtol=1e-12)


@pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")
def test_a_pmml_output_gives_way_to_a_column_of_its_name():
    import pypmml

    model = partree.train({"leaf": [1, 2], "probability": list("ab")}, "probability", prune="none")
    scorer = pypmml.Model.fromString(model.export("pmml"))
    found = dict(zip(scorer.outputNames, scorer.predict([2.0]), strict=True))
    assert (found["_leaf"], found["_probability"]) == ("2", 1.0)


def test_several_outputs_each_take_the_options_that_suit_them(tmp_path):
    model, _ = case("risk")
    model.save("model.json")
    outputs = ["-o", "a.csv", "-o", "a.svg", "-o", "a.sql"]
    command("export", "model.json", *outputs, "--depth", 1, "--table", "t", "--leaf", "--raw-text")
    assert (tmp_path / "a.csv").read_text() == model.export("segments", raw_text=True)
    assert (tmp_path / "a.svg").read_text() == model.export("svg", depth=1)
    assert (tmp_path / "a.sql").read_text() == model.export("sql", table="t", leaf=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "a.svg", "--table", "t"], "--table is for sql"),
        (["-o", "a.sql", "--raw-text"], "--raw-text is for segments"),
        (["-o", "a.sql", "--format", "sql"], "Leave out --format"),
        (["-o", "a"], "suffix names its format"),
        (["-o", "a.png"], "no format 'png'"),
        (["-o", "a.txt"], "both be written"),
        (["-o", "a.sql", "--proba"], "no class shares"),
        (["-o", "a.sql", "--table", "a..b"], "bad --table"),
    ],
)
def test_a_refused_export_writes_none_of_its_files(flags, message, tmp_path):
    case("regression")[0].save("model.json")
    with pytest.raises(partree.InputError, match=message):
        command("export", "model.json", "-o", "a.txt", *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.thorough
@pytest.mark.parametrize(("database", "dialect"), DATABASES)
def test_sql_prices_each_motor_policy_as_predict_does(database, dialect, public_data, request):
    path = public_data / "insurance" / "bemtpl97.parquet"
    flags = ["--positive", 1, "--ignore", "id,nclaims,amount,average", "--max-leaves", 12]
    command("train", path, "--target", "claim", *flags)
    command("predict", "model.json", path, "--keep", "id", "--leaf", "-o", "out.csv")
    expected = pyarrow.csv.read_csv("out.csv").select(["id", "leaf", "p_1"])
    assert len(expected["leaf"].unique()) == 12

    def statement_for(table):
        scored = partree.load("model.json").export("sql", table=table, dialect=dialect, leaf=True)
        return f"SELECT id, leaf, p_1 FROM ({scored}) AS scored"

    _, found = selected(database, pq.read_table(path), statement_for, request)
    assert sorted(found) == sorted(tuple(row.values()) for row in expected.to_pylist())
