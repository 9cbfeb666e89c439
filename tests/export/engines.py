"""The three databases behind one interface: make a table, give it to partree, and run SQL on it."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import quote

import duckdb
from adbc_driver_postgresql import dbapi as postgresql

from tests.databases import new_name


class Engine:
    def __init__(self, connection):
        self.cursor = connection.cursor()

    def fill(self, declaration, cells, labels):
        """The table `data`, with the columns x and y. A cell is text, or None."""
        texts = ("NULL" if c is None else "'" + c.replace("'", "''") + "'" for c in cells)
        rows = ", ".join(f"({text}, '{y}')" for text, y in zip(texts, labels, strict=True))
        self.cursor.execute("DROP TABLE IF EXISTS data")
        self.cursor.execute(f"CREATE TABLE data (x {declaration}, y text)")
        self.cursor.execute(f"INSERT INTO data VALUES {rows}")

    def predictions(self, statement):
        self.cursor.execute(f"SELECT prediction FROM ({statement}) AS predicted")
        return [label for (label,) in self.cursor.fetchall()]

    def set_zone(self, zone):
        self.cursor.execute(f"SET TimeZone = '{zone}'")


class Sqlite(Engine):
    def __init__(self, stack, request):
        self._path = request.getfixturevalue("tmp_path") / "a.db"
        connection = sqlite3.connect(self._path, isolation_level=None)
        super().__init__(stack.enter_context(closing(connection)))
        self.cursor.execute("PRAGMA synchronous = off")

    def data(self):
        return f"sqlite:///{self._path}#data"

    def set_zone(self, zone):
        """A connection to SQLite has none."""


class Duckdb(Engine):
    def __init__(self, stack, request):
        super().__init__(stack.enter_context(duckdb.connect(config={"threads": 1})))

    def data(self):
        return self.cursor.sql("FROM data").to_arrow_table()


class Postgresql(Engine):
    def __init__(self, stack, request):
        self._uri, self._schema = request.getfixturevalue("postgres"), new_name()
        self._zone = "UTC"
        super().__init__(stack.enter_context(postgresql.connect(self._uri, autocommit=True)))
        stack.enter_context(self.cursor)
        for statement in (
            f"CREATE SCHEMA {self._schema}",
            f"SET search_path = {self._schema}",
            "CREATE TYPE mood AS ENUM ('sad', 'Sad', 'gone')",
            "CREATE DOMAIN price AS money",
            "CREATE COLLATION any_case "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
        ):
            self.cursor.execute(statement)

    def data(self):
        return f"{self._uri}?options={quote(f'-c TimeZone={self._zone}')}#{self._schema}.data"

    def set_zone(self, zone):
        super().set_zone(zone)
        self._zone = zone


ENGINES = {"sqlite": Sqlite, "duckdb": Duckdb, "postgresql": Postgresql}


@contextmanager
def engine(dialect, request):
    with ExitStack() as stack:
        yield ENGINES[dialect](stack, request)
