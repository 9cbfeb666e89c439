"""Cells that databases and `predict` would read differently, with and without a dialect."""

import sqlite3
import warnings

import duckdb
import numpy as np
import pytest

import partree
from tests import commands
from tests.export.engines import ENGINES, engine

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

HOURS = [f"2024-01-31 0{hour}:00:00" for hour in range(4)]
TICKS = [f"{day} 00:00:0{tick}" for day in ("1969-01-01", "2024-01-31") for tick in range(3)]
WIDE = [str(2**60 + 127), str(2**60 + 129), str(2**60 + 500)]
PORTABLE = [
    ("postgresql", "timestamptz", HOURS, {}),
    ("duckdb", "timestamptz", HOURS, {}),
    ("sqlite", "integer", ["", "1", "2"], {}),
    ("sqlite", "text", ["", "p", "q"], {}),
    ("sqlite", "date", ["", "2024-01-30", "2024-01-31"], {}),
    ("postgresql", "numeric(6, 2)", ["12.5", "3", "0.25", "100"], {"categorical": "x"}),
    ("duckdb", "timestamp_s", TICKS, {}),
    ("duckdb", "timestamp_ms", [f"{HOURS[0]}.{tick}" for tick in (498, 499, 500, 999)], {}),
    *((each, "real", ["NaN", "0.1", "0.10000001"], {}) for each in ("duckdb", "postgresql")),
    *((each, "bigint", WIDE, {}) for each in ENGINES),
    *((each, "integer", ["-999", "1", "2"], {"na": "-999"}) for each in ENGINES),
    *((each, "text", ["gone", "p", "q"], {"na": "gone"}) for each in ENGINES),
]
ONLY_IN_A_DIALECT = [
    ("postgresql", "money", ["0.01", "0.02", "1000"], {}),
    ("sqlite", "text", ["2024-01-31T01:00", "2024-01-31 02:00", "2024-01-31T01:00-02:00"], {}),
]


@pytest.mark.parametrize("row", PORTABLE + ONLY_IN_A_DIALECT, ids=str)
def test_each_training_row_gets_its_own_label(row, request):
    dialect, declaration, cells, options = row
    labels = [f"c{n}" for n in range(len(cells))]
    with engine(dialect, request) as database:
        database.set_zone("America/New_York")
        database.fill(declaration, cells, labels)
        model = partree.train(database.data(), "y", prune="none", **options)
        assert database.predictions(model.export("sql", dialect=dialect)) == labels
        if row in PORTABLE:
            assert database.predictions(model.export("sql")) == labels


NEW_CELLS = [
    (["ORD", "jfk", "7"], "text", [" ord", "JFK\t", "7.00", "7.", "07", "or d", "", None]),
    (["a", "A", "b"], "text", ["a", "A", " a", "B "]),
    ([True, False], "text", ["TRUE", " False", "1", "0.0", "yes"]),
    (["0", "1"], "text", ["true", "False", "2"]),
    (["1.0", "2.5", "3.50"], "float8", ["1", "2.5", "3.5", "4"]),
    ([1.5, 2.5, 10.0, None], "text", ["1.5", " 2.5 ", "1e1", "9", "NA", "?", "", "-inf"]),
    (np.array(HOURS, "M8[s]"), "text", [HOURS[1], "2024-01-31T03:00:00+01:00", "2024-02-01", "NA"]),
]


@pytest.mark.parametrize("dialect", ENGINES)
def test_new_cells_are_matched_and_parsed_as_predict_does(dialect, request):
    with engine(dialect, request) as database:
        database.set_zone("America/New_York")
        for trained, declaration, cells in NEW_CELLS:
            labels = [f"c{n}" for n in range(len(trained))]
            # In ID3 a new category stays at the root, where c0 wins by its second row.
            table = {"x": [*trained, trained[0]], "y": [*labels, "c0"]}
            options = {"algorithm": "id3"} if isinstance(trained[0], str) else {}
            model = partree.train(table, "y", prune="none", **options)
            database.fill(declaration, cells, ["?"] * len(cells))
            found = database.predictions(model.export("sql", dialect=dialect))
            assert found == model.predict(database.data()).tolist(), cells


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("trained", [[1.0, 2.0], np.array(HOURS[:2], "M8[s]")], ids=["1", "date"])
def test_text_that_sql_cannot_parse_fails_the_query(dialect, trained, request):
    model = partree.train({"x": trained, "y": list("ab")}, "y", prune="none")
    with engine(dialect, request) as database:
        database.fill("text", ["31/01/2024"], ["?"])
        with pytest.raises(Exception, match="31/01/2024"):
            database.predictions(model.export("sql", dialect=dialect))


def test_portable_sql_compares_numbers_that_sqlite_imported_as_text(request):
    model = partree.train({"x": [9.0, 10.0, None], "y": list("abc")}, "y", prune="none")
    with engine("sqlite", request) as database:
        database.fill("text", ["9", "10", "NA"], "???")
        assert database.predictions(model.export("sql")) == list("abc")


@pytest.mark.thorough
def test_the_command_takes_a_dialect(tmp_path):
    model = partree.train({"x": [1, 2], "y": list("ab")}, "y", prune="none")
    model.save(tmp_path / "model.json")
    printed = commands.partree(
        "export", tmp_path / "model.json", "--format=sql", "--dialect=duckdb"
    )
    assert printed.stdout == model.export("sql", dialect="duckdb") != model.export("sql")


def test_postgresql_that_rounds_the_text_of_floats_fails_the_query(request):
    with engine("postgresql", request) as database:
        database.fill("float8", ["0.3", "0.30000000000000004"], "ab")
        model = partree.train(database.data(), "y", prune="none")
        database.cursor.execute("SET extra_float_digits = 0")
        with pytest.raises(Exception, match="SET extra_float_digits = 1"):
            database.predictions(model.export("sql", dialect="postgresql"))


def test_duckdbs_decimals_are_found_by_a_model_that_pandas_gave_them_to(request):
    with engine("duckdb", request) as database:
        database.fill("decimal(6, 2)", ["12.5", "3", "0.25"], "abc")
        frame = database.cursor.sql("FROM data").df()
        model = partree.train(frame, "y", categorical="x", prune="none")
        assert database.predictions(model.export("sql", dialect="duckdb")) == list("abc")


@pytest.mark.parametrize(
    ("cells", "dialect", "warning"),
    [
        (["p", "q"], None, "spelt in another way.*pass dialect="),
        (np.array(HOURS[:2], "M8[s]"), None, "a T or an offset.*pass dialect="),
        (["é", "q"], "sqlite", "letters such as 'é'"),
    ],
)
def test_sql_warns_of_what_it_cannot_match(cells, dialect, warning):
    model = partree.train({"x": cells, "y": list("ab")}, "y", prune="none")
    with pytest.warns(partree.PartreeWarning, match=warning):
        model.export("sql", dialect=dialect)


@pytest.mark.parametrize(("cells", "dialect"), [([1, 2], None), (["北", "q"], "duckdb")])
def test_sql_that_matches_everything_gives_no_warning(cells, dialect):
    model = partree.train({"x": cells, "y": list("ab")}, "y", prune="none")
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        model.export("sql", dialect=dialect)
    assert given == []


def test_a_wrong_dialect_is_refused():
    model = partree.train({"x": [1, 2], "y": list("ab")}, "y")
    with pytest.raises(partree.InputError, match="Did you mean 'postgresql'"):
        model.export("sql", dialect="postgres")
    with pytest.raises(partree.InputError, match="`dialect` is for sql"):
        model.export("pmml", dialect="sqlite")


@pytest.mark.thorough
def test_a_very_deep_tree_gives_sql_in_proportion_to_its_nodes():
    x = np.arange(16_001)
    model = partree.train({"x": x, "y": x % 2}, "y", prune="none")
    assert model.depth == 16_000
    for dialect in (None, *ENGINES):
        assert len(model.export("sql", dialect=dialect)) < 100 * model.nodes
    table = "CREATE TABLE data AS SELECT 0 AS x UNION ALL SELECT 8001 UNION ALL SELECT 16000"
    for dialect, connection in (("sqlite", sqlite3.connect("")), ("duckdb", duckdb.connect())):
        connection.execute(table)
        found = connection.execute(model.export("sql", dialect=dialect)).fetchall()
        connection.close()
        assert found == [(0, 0), (8001, 1), (16_000, 0)]
