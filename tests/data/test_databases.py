import os
import traceback
from pathlib import Path
from urllib.parse import quote, urlsplit

import pyarrow as pa
import pytest

import partree
from partree import InputError
from partree.data.readers.locations import parse_database, with_query
from partree.errors import without_passwords
from tests import commands
from tests.data.tables import customers, grow, kinds, microseconds, read
from tests.databases import into_postgres, into_sqlite, new_name, run_in_postgres, run_in_sqlite
from tests.tables import large_mixed

ROWS = {"x": [1, 2], "y": ["a", "b"]}
SECRET = "hunter2"


@pytest.fixture(params=["sqlite", "postgres"])
def execute(request, tmp_path):
    """Runs statements in a database, and gives its URI."""

    def run(*statements):
        if request.param == "sqlite":
            return run_in_sqlite(tmp_path / "a b.db", ";".join(statements))
        run_in_postgres(uri := request.getfixturevalue("postgres"), *statements)
        return uri

    return run


def two_rows(execute, name=None):
    name = name or new_name()
    table = '"' + name.replace('"', '""') + '"'
    create = f"CREATE TABLE {table} (x integer, y text)"
    return execute(create, f"INSERT INTO {table} VALUES (1, 'a'), (2, 'b')"), name


@pytest.mark.parametrize(
    "name", ["Order by", 'a"; DROP TABLE b; --', "a.b", "贷款", "a#b%20", "a@b"]
)
def test_a_tables_name_is_quoted(execute, name):
    uri, name = two_rows(execute, name + new_name()[:8])
    assert read(f"{uri}#{name.replace('%', '%25').replace('#', '%23')}") == ROWS


def test_columns_names_are_quoted(execute):
    name = new_name()
    uri = execute(f'CREATE TABLE {name} AS SELECT 1 AS "a ""b""", 2 AS "select", 3 AS y')
    assert read(f"{uri}#{name}") == {'a "b"': [1], "select": [2], "y": ["3"]}


@pytest.mark.parametrize("ending", ["", ";\n", " -- #1 @ 100%"])
def test_a_query_stands_for_a_table(execute, ending):
    uri, name = two_rows(execute)
    query = f"WITH t AS (SELECT * FROM {name}) SELECT x * 2 AS z, y FROM t WHERE y LIKE '%'{ending}"
    assert str(grow(uri, query=query)) == str(grow({"z": [2, 4], "y": ["a", "b"]}))


def test_what_is_not_there_is_named(execute):
    uri, name = two_rows(execute)
    for data, query, cause in [
        (uri, None, "names no table"),
        (f"{uri}#nowhere", None, "nowhere"),
        (uri, f"SELECT nothing_here FROM {name}", "nothing_here"),
        (uri, f"SELECT x, x AS z FROM {name}", "no column 'y'"),
        (uri, f"SELECT * FROM {name} WHERE x > 9", "no rows"),
        (f"{uri}#{name}", "SELECT 1", "`query` needs"),
    ]:
        with pytest.raises(InputError, match=cause):
            grow(data, query=query)


def test_a_query_cannot_write(execute):
    uri, name = two_rows(execute)
    delete = f"DELETE FROM {name} RETURNING *"
    for query in (delete, f"WITH gone AS ({delete}) SELECT * FROM gone"):
        with pytest.raises(InputError, match="cannot read"):
            grow(uri, query=query)
    assert read(f"{uri}#{name}") == ROWS


def test_postgres_is_read_only_even_for_functions(postgres):
    name = new_name()
    run_in_postgres(postgres, f"CREATE SEQUENCE {name}")
    with pytest.raises(InputError, match="read-only"):
        grow(postgres, query=f"SELECT nextval('{name}') AS x, 'a' AS y")


def test_sqlite_makes_no_file_and_changes_none(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(f"sqlite:///{tmp_path}/none.db#loans")
    uri = into_sqlite(tmp_path / "a.db", pa.table(ROWS))
    before = (tmp_path / "a.db").read_bytes()
    assert read(uri) == ROWS
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_sqlites_types_are_those_of_all_its_cells(tmp_path):
    """The driver would take them from the first batch, in which each column is null or whole."""
    uri = run_in_sqlite(
        tmp_path / "a.db",
        """CREATE TABLE t AS
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 140000)
        SELECT i + 0 AS number, NULL AS word, NULL AS void, 'a' AS y FROM n;
        INSERT INTO t VALUES (0.5, 'late', NULL, 'b'), ('', '', NULL, 'b')""",
    )
    table = read(f"{uri}#t")
    assert {name: values[-3:] for name, values in table.items()} == {
        "number": [140_000, 0.5, None],
        "word": [None, "late", None],
        "void": [None] * 3,
        "y": list("abb"),
    }


@pytest.mark.parametrize(("cell", "cause"), [("'many'", "mixes numbers"), ("x'00'", "binary")])
def test_a_sqlite_column_of_no_one_kind_is_refused_unless_ignored(tmp_path, cell, cause):
    rows = f"(1, 1, 'a'), ({cell}, 2, 'b')"
    uri = run_in_sqlite(
        tmp_path / "a.db", f"CREATE TABLE t (odd, x, y); INSERT INTO t VALUES {rows}"
    )
    with pytest.raises(InputError, match=f"'odd'.*{cause}"):
        read(f"{uri}#t")
    assert read(f"{uri}#t", ignore="odd") == ROWS


def test_postgres_types(postgres):
    name, identifier = new_name(), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    cells = {
        "12.50::numeric(6, 2)": ("numeric", 12.5),
        "'NaN'::numeric": ("numeric", None),
        "3::smallint": ("numeric", 3),
        "0.5::real": ("numeric", 0.5),
        f"2.5::{name}.price": ("numeric", 2.5),
        "'$1,234.56'::money": ("numeric", 1234.56),
        f"'sad'::{name}.mood": ("categorical", "sad"),
        f"'{identifier}'::uuid": ("categorical", identifier),
        "'ab'::char(5)": ("categorical", "ab"),
        "true": ("categorical", "true"),
        "'2024-01-31'::date": ("datetime", microseconds("2024-01-31")),
        "'2024-01-31 12:00+02'::timestamptz": ("datetime", microseconds("2024-01-31 10:00")),
        "'00:00:01'::time": ("time", 10**6),
        "'1 day 2 seconds'::interval": ("numeric", 86_402),
    }
    selection = ", ".join(f"{cell} AS c{i}" for i, cell in enumerate(cells))
    run_in_postgres(
        postgres,
        f"CREATE SCHEMA {name}",
        f"CREATE TYPE {name}.mood AS ENUM ('sad')",
        f"CREATE DOMAIN {name}.price AS numeric",
        f"CREATE TABLE {name}.t AS SELECT {selection}, 'a'::char(3) AS y",
        f"INSERT INTO {name}.t (y) VALUES ('b')",
    )
    table, found = read(f"{postgres}#{name}.t"), kinds(f"{postgres}#{name}.t")
    assert table.pop("y") == ["a", "b"]
    for (cell, (kind, value)), column in zip(cells.items(), table, strict=True):
        assert (found[column], table[column]) == (kind, [value, None]), cell


def test_postgres_gives_the_tree_and_predictions_of_the_same_table_in_memory(postgres):
    table = pa.table(customers()).drop_columns("opens")
    uri = into_postgres(postgres, table)
    model = grow(uri)
    assert model.hash == grow(table).hash
    assert model.predict(uri).tolist() == model.predict(table).tolist()


@pytest.mark.thorough
def test_ranks_share_out_the_rows_of_databases(tmp_path, postgres):
    table = pa.table(large_mixed(3000))
    uris = [into_sqlite(tmp_path / "a.db", table[:1700]), into_postgres(postgres, table[1700:])]
    assert (
        grow(uris, "class", ranks=3, algorithm="id3").hash
        == grow(table, "class", algorithm="id3").hash
    )


def with_password(uri, password):
    return uri.replace("@", f":{password}@", 1)


def test_one_process_takes_a_password_in_the_uri_and_never_shows_it(postgres, tmp_path):
    password = Path(os.environ["PGPASSFILE"]).read_text().strip().rpartition(":")[2]
    uri = with_password(into_postgres(postgres, pa.table(ROWS)), password)
    train = ["train", uri, "--target", "y", "--algorithm", "id3", "--report", "run.json"]
    ended = commands.partree(*train, cwd=tmp_path, env={"PGPASSFILE": str(tmp_path / "none")})
    written = [path.read_text() for path in tmp_path.iterdir()]
    assert len(written) == 2
    assert password not in "".join([ended.stdout, ended.stderr, *written])


@pytest.mark.parametrize("form", ["{0}", "{0}%zz{0}", "{0} {0}", "{0}#{0}", "{0}?{0}", "{0}:{0}"])
def test_no_part_of_a_wrong_password_shows(postgres, form):
    password = form.format(SECRET)
    for uri in (
        with_password(postgres, password),
        f"{postgres}?password={password.replace('#', '')}",
    ):
        for ending in ("#t", ""):
            with pytest.raises(InputError) as caught:
                read(uri + ending)
            assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("password", [f"{SECRET}@{SECRET}", f"{SECRET}/{SECRET}"])
def test_a_password_that_would_be_taken_for_the_host_is_refused(password):
    with pytest.raises(InputError, match="%40") as caught:
        parse_database(f"postgresql://me:{password}@localhost/db#t")
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    "uri",
    [
        f"postgresql://me:{SECRET}@localhost/db#t",
        f"postgres://me@home:{SECRET}@localhost/db#t",
        f"postgresql://me:{SECRET} {SECRET}@localhost/db#t",
        f"postgresql://localhost/db?user=me&password={SECRET}#t",
        f"mysql://me:{SECRET}@localhost/db#t",
    ],
)
def test_ranks_are_not_given_a_password(uri, monkeypatch):
    monkeypatch.setattr("partree.api.job.run_job", None)  # so that nothing can connect
    with pytest.raises(InputError, match="pgpass"):
        partree.train(uri, "y", ranks=2)
    assert SECRET not in without_passwords(f"cannot read {uri}: no")


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://me@localhost:5432/db#a@b",
        "postgresql://localhost:5432/db?user=me@home#t",
        "postgresql://[::1]:5432/db#a@b",
        "sqlite:///a:b@c.db#t",
        *with_query(["postgresql://localhost:5432/db"], "SELECT 'a:b@c', '&password=x'"),
    ],
)
def test_a_uri_with_no_password_is_left_alone(uri):
    assert without_passwords(uri) == uri


@pytest.mark.thorough
def test_commands_on_several_ranks_refuse_a_password(tmp_path):
    uri = f"postgresql://me:{SECRET}@{quote(str(tmp_path), safe='')}/db#t"
    (tmp_path / "sweep.toml").write_text(f'data = "{uri}"\ntarget = "y"\nranks = [2]')
    for arguments, ranks in [
        (["sites", uri, "--target", "y"], None),
        (["train", uri, "--target", "y", "-n", 2], None),
        (["train", uri, "--target", "y"], 2),
        (["experiment", "sweep.toml", "-o", "out"], None),
    ]:
        ended = commands.partree(*arguments, mpiexec=ranks, status=2, cwd=tmp_path)
        assert ended.stderr.count(".pgpass") == 1
        assert SECRET not in ended.stdout + ended.stderr


@pytest.mark.parametrize("is_view", [False, True])
def test_an_index_does_not_change_the_order_of_predictions(execute, is_view):
    name, rows = new_name(), [(7919 * i % 3000, "a" * 200) for i in range(3000)]
    values = ", ".join(f"({x}, '{pad}', '{'ab'[x < 1500]}')" for x, pad in rows)
    uri = execute(
        f"CREATE TABLE {name} (x integer, pad text, y text)",
        f"INSERT INTO {name} VALUES {values}",
        f"CREATE INDEX {name}x ON {name} (x)",
        f"CREATE VIEW {name}v AS SELECT * FROM {name}",
        f"VACUUM{' ANALYZE' * (execute('SELECT 1').startswith('postgres'))}",
    )
    data = f"{uri}#{name}{'v' * is_view}"
    assert grow(data).predict(data).tolist() == ["ab"[x < 1500] for x, _ in rows]


def test_postgres_infinities_are_the_first_and_last_dates(postgres):
    for kind in ("date", "timestamp", "timestamptz"):
        cells = f"unnest(ARRAY['-infinity', '2024-01-31', 'infinity', NULL]::{kind}[])"
        uri = with_query([postgres], f"SELECT {cells} AS x, 'a' AS y")
        low, middle, high, missing = read(uri)["x"]
        assert (low < middle < high, missing) == (True, None)


def test_sqlites_iso_text_is_dates(tmp_path):
    rows = """('2024-01-31', '2024-01-31T10:00:00.25+02:00', '2024', 'a'),
        (NULL, '2024-02-01T00:00Z', 'soon', 'b')"""
    uri = run_in_sqlite(
        tmp_path / "a.db", f"CREATE TABLE t (day, moment, word, y); INSERT INTO t VALUES {rows}"
    )
    assert read(f"{uri}#t") == {
        "day": [microseconds("2024-01-31"), None],
        "moment": [microseconds("2024-01-31 08:00:00.25"), microseconds("2024-02-01")],
        "word": ["2024", "soon"],
        "y": ["a", "b"],
    }
    as_written = ["2024-01-31T10:00:00.25+02:00", "2024-02-01T00:00Z"]
    assert read(f"{uri}#t", categorical="moment")["moment"] == as_written
    assert grow(f"{uri}#t", "moment").classes.tolist() == as_written
    query = "SELECT '2024-02-28 ' AS x, 'a' AS y UNION ALL SELECT '0000-00-00', 'b'"
    assert read(with_query([uri], query), na="0000-00-00")["x"] == [
        microseconds("2024-02-28"),
        None,
    ]


def test_sqlites_0_and_1_are_a_models_false_and_true(tmp_path):
    model = grow({"member": [True, False], "y": [False, True]})
    uri = into_sqlite(tmp_path / "a.db", pa.table({"member": [0, 1], "y": [1, 0]}))
    assert model.evaluate(uri)["errors"] == 0
    assert model.predict(uri.partition("#")[0], query="SELECT 1 AS member").tolist() == [False]
    with pytest.warns(partree.PartreeWarning, match="never saw, such as 'true'"):
        grow({"code": list("123"), "y": list("abb")}).predict({"code": [True]})


def test_a_postgres_database_in_latin1(postgres):
    name = new_name()
    run_in_postgres(postgres, f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    uri = urlsplit(postgres)._replace(path=f"/{name}").geturl()
    create = """CREATE TABLE "Städte" AS SELECT 'Zürich' AS "größte", 'é' AS y"""
    run_in_postgres(uri, "SET client_encoding = 'UTF8'", create)
    assert read(f"{uri}#Städte") == {"größte": ["Zürich"], "y": ["é"]}


def test_a_postgres_type_with_no_binary_form_is_text(postgres):
    """aclitem is built in, and like the extension seg it has none."""
    name = new_name()
    cell = "'=r/pg_monitor'::aclitem"
    run_in_postgres(postgres, f"CREATE TABLE {name} AS SELECT {cell} AS odd, 1 AS x, 'a' AS y")
    assert read(f"{postgres}#{name}") == {"odd": ["=r/pg_monitor"], "x": [1], "y": ["a"]}
    assert read(f"{postgres}#{name}", ignore="odd") == {"x": [1], "y": ["a"]}
