"""Each export, run by a real program, must predict as the model does."""

import shutil
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi as postgresql

import partree
from tests.databases import into_postgres
from tests.export.cases import CASES, as_numbers, case
from tests.tables import large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
every_case = pytest.mark.parametrize("name", CASES)


def is_ordered(cells):
    return pa.types.is_floating(cells.type) or pa.types.is_temporal(cells.type)


@pytest.mark.parametrize("dialect", [None, "sqlite"])
@every_case
def test_sqlite(name, dialect):
    model, rows, expected = case(name)
    names = ", ".join('"{}"'.format(each.replace('"', '""')) for each in rows.column_names)
    cells = [c.cast("string") if pa.types.is_temporal(c.type) else c for c in rows.columns]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f'CREATE TABLE "new; ""rows" ({names})')
        insert = f'INSERT INTO "new; ""rows" VALUES ({",".join("?" * len(cells))})'
        connection.executemany(insert, zip(*(each.to_pylist() for each in cells), strict=True))
        statement = model.export("sql", table='new; "rows', dialect=dialect)
        found = connection.execute(statement).fetchall()
    assert [row[-1] for row in found] == expected


@pytest.mark.parametrize("dialect", [None, pytest.param("duckdb", marks=pytest.mark.thorough)])
@every_case
def test_duckdb(name, dialect):
    model, rows, expected = case(name)
    with duckdb.connect() as connection:
        connection.register("data", rows)
        found = connection.sql(model.export("sql", dialect=dialect)).to_arrow_table()
    assert found.column_names == [*rows.column_names, "prediction"]
    assert found["prediction"].to_pylist() == expected


@pytest.mark.parametrize("dialect", [None, pytest.param("postgresql", marks=pytest.mark.thorough)])
@every_case
def test_postgresql(name, dialect, postgres):
    model, rows, expected = case(name)
    table = into_postgres(postgres, rows).partition("#")[2]
    with postgresql.connect(postgres) as connection, connection.cursor() as cursor:
        cursor.execute(model.export("sql", table=table, dialect=dialect))
        assert cursor.fetch_arrow_table()["prediction"].to_pylist() == expected


@every_case
def test_onnxruntime(name):
    model, rows, expected = case(name)
    onnx.checker.check_model(onnx.load_from_string(model.export("onnx")), full_check=True)
    session = onnxruntime.InferenceSession(model.export("onnx"), providers=["CPUExecutionProvider"])
    feeds = {}
    for each in session.get_inputs():
        cells = rows[each.name]
        cells = as_numbers(cells) if is_ordered(cells) else cells.cast("string").fill_null("")
        feeds[each.name] = cells.to_numpy()
    names = [each.name for each in session.get_outputs()]
    assert names == ["prediction", "probabilities"][: 2 if len(model.classes) else 1]
    predictions, *shares = session.run(names, feeds)
    assert predictions.tolist() == expected
    for each in shares:
        np.testing.assert_array_equal(each, model.predict_proba(rows))


@pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")
@every_case
def test_pypmml(name):
    import pypmml

    model, rows, expected = case(name)
    scorer = pypmml.Model.fromString(model.export("pmml"))
    columns = {
        each: as_numbers(rows[each]) if is_ordered(rows[each]) else rows[each].cast("string")
        for each in scorer.inputNames
    }
    # Row by row, since a frame would go through JSON, and lose digits and infinities.
    cells = [[each[row].as_py() for each in columns.values()] for row in range(len(rows))][:300]
    assert [scorer.predict(row)[0] for row in cells] == expected[:300]


@pytest.mark.parametrize("name", ["sql", "onnx", "pmml"])
def test_fractional_routing_is_refused(name):
    with pytest.raises(partree.InputError, match="down every branch in part"):
        partree.train(large_mixed(300), "class", algorithm="c45").export(name)


@pytest.mark.parametrize(("name", "word"), [("sql", "\0"), ("pmml", "\x01"), ("onnx", "")])
def test_text_that_a_format_cannot_hold_is_refused(name, word):
    model = partree.train({"x": [word, "p", "p", "q"], "y": list("abbc")}, "y", prune="none")
    with pytest.raises(partree.InputError, match=name.upper()):
        model.export(name)


def test_sql_finds_codes_that_are_stored_as_floats():
    table = pa.table({"x": [1.0, 2.0, 3.0, None], "y": list("abaa")})
    model = partree.train(table, "y", categorical="x", prune="none")
    with duckdb.connect() as connection:
        connection.register("data", table)
        assert [row[-1] for row in connection.sql(model.export("sql")).fetchall()] == list("abaa")


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_sql_reads_a_table_in_a_schema(dialect):
    model = partree.train({"x": [1, 2, 9], "y": list("abb")}, "y", prune="none")
    statement = model.export("sql", table='sales."a.b"', dialect=dialect)
    with duckdb.connect() as connection:
        connection.execute('CREATE SCHEMA sales; CREATE TABLE sales."a.b" AS SELECT 1 AS x')
        assert connection.execute(statement).fetchall() == [(1, "a")]


@pytest.mark.parametrize("name", ["onnx", "pmml"])
def test_formats_that_match_categories_exactly_say_so(name):
    model = partree.train({"x": list("pq"), "y": list("ab")}, "y", prune="none")
    with pytest.warns(partree.PartreeWarning, match="as the model spells it, such as 'p'"):
        model.export(name)


MARKED = {
    "number": [-999.0, 1.0, 2.0, 2.0],
    "word": ["gone", "p", "q", "q"],
    "code": ["-999.0", "p", "q", "q"],
    "day": np.array(["9999-12-31", "2024-01-01", "2024-01-02", "2024-01-02"], "M8[D]"),
}


def marked(name):
    """A model that gives each row its own label only if the first is taken as missing."""
    cells = pa.array(MARKED[name])
    na = ["-999", "gone", "9999-12-31"]
    model = partree.train({"x": cells, "y": list("abcc")}, "y", na=na, prune="none")
    return model, as_numbers(cells) if is_ordered(cells) else cells


@pytest.mark.parametrize("name", MARKED)
def test_onnx_applies_na(name):
    model, cells = marked(name)
    session = onnxruntime.InferenceSession(model.export("onnx"), providers=["CPUExecutionProvider"])
    (labels,) = session.run(["prediction"], {"x": cells.to_numpy(zero_copy_only=False)})
    assert labels.tolist() == list("abcc")


@pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")
@pytest.mark.parametrize("name", MARKED)
def test_pmml_applies_na(name):
    import pypmml

    model, cells = marked(name)
    scorer = pypmml.Model.fromString(model.export("pmml"))
    assert [scorer.predict([cell])[0] for cell in cells.to_pylist()] == list("abcc")
