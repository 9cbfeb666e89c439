"""The tables and queries of SQLite and PostgreSQL: their columns' types, and rows in batches."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from partree.data.readers.connections import connect
from partree.data.readers.locations import Database
from partree.data.readers.snapshots import session_for
from partree.data.source import Batch, Source, batch_rows, name_of_copy, window
from partree.errors import InputError


def open_database(location: Database) -> Source:
    return _Sqlite(location) if location.file else _Postgres(location)


class _Relation(Source):
    """A table or a query. Every rank sends the same statement, and keeps its own run of rows.

    So the rows must come in the same order on each rank, whichever columns are selected. SQL does
    not promise that: `_Sqlite._select` and the settings of a PostgreSQL session arrange it.
    """

    def __init__(self, location: Database) -> None:
        self._location = location
        if location.query is None:
            self._from = self._quoted_table(location.table or "")
        else:  # on lines of its own, in case it ends in a comment
            self._from = f"(\n{location.query.strip().rstrip(';')}\n) AS source"
        self._schema = self._describe(f"SELECT * FROM {self._from} LIMIT 0")
        super().__init__(str(location), self._schema.names)
        self._text_copies: dict[str, str] = {}  # by their names: how to select each

    def copy_of(self, column: str) -> str:
        if (text := self._as_exact_text(column)) is None:
            return column
        self._text_copies[name_of_copy(column)] = text
        return name_of_copy(column)

    def count_rows(self) -> int:
        return int(self._fetch(f"SELECT count(*) FROM {self._from}")[0][0].as_py())

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        rows = 0
        for batch in window(self._select(columns), start, stop):
            rows += len(batch)
            yield batch.columns
        if stop is not None and rows != stop - start:
            raise InputError(f"{self.name} changed while it was read")

    @abstractmethod
    def _select(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Yield all the rows of these columns."""

    @abstractmethod
    def _as_exact_text(self, column: str) -> str | None:
        """Return SQL that selects the column as text, or None if its usual type loses nothing."""

    def _describe(self, statement: str) -> pa.Schema:
        return self._fetch(statement).schema

    def _quoted_table(self, table: str) -> str:
        return _quoted(table)

    def _fetch(self, statement: str, parameters: Any = None) -> pa.Table:
        with self._cursor() as cursor:
            cursor.execute(statement, parameters)
            return cursor.fetch_arrow_table()

    def _stream(self, statement: str, options: dict[str, str]) -> Iterator[pa.RecordBatch]:
        with self._cursor() as cursor:
            cursor.adbc_statement.set_options(**options)
            cursor.execute(statement)
            yield from cursor.fetch_record_batch()

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        with session_for(self._location, connect) as session, session.cursor() as cursor:
            yield cursor


class _Sqlite(_Relation):
    """In SQLite any cell may have any type, so a column's type is found from its cells."""

    def __init__(self, location: Database) -> None:
        super().__init__(location)
        self._held: dict[str, set[str]] = {}

    def type_of(self, column: str) -> pa.DataType:
        if column in self._text_copies:
            return pa.string()
        held = self._types_held(column)
        if held & {"text", "date"} and held & {"integer", "real"}:
            raise InputError(
                f"column {column!r} of {self.name} mixes numbers with text. Cast it in --query, "
                "or leave it out with --ignore"
            )
        types = {
            "blob": pa.binary(),
            "text": pa.string(),
            "date": pa.string(),
            "real": pa.float64(),
            "integer": pa.int64(),
        }
        return next((arrow_type for name, arrow_type in types.items() if name in held), pa.null())

    def has_no_type(self, column: str) -> bool:
        """Return whether a text column holds dates, which SQLite stores as ISO text."""
        return self.type_of(column) == pa.string() and "date" in self._held[column]

    def _as_exact_text(self, column: str) -> str | None:
        held, cell = self._types_held(column) - {"null"}, _quoted(column)
        if "blob" in held or held in ({"integer"}, {"real"}):
            return None
        # A cast keeps only 15 digits of a real.
        return f"CASE typeof({cell}) WHEN 'real' THEN quote({cell}) ELSE CAST({cell} AS TEXT) END"

    def _types_held(self, column: str) -> set[str]:
        """Return the SQLite types of the column's cells. Text that is an ISO date is "date"."""
        if column not in self._held:
            self._look_at_cells(column)
        return self._held[column]

    def _look_at_cells(self, column: str) -> None:
        """Find the types held by this column and the next few hundred, in one pass."""
        names = self.columns[self.columns.index(column) :][:500]
        selected = (f"coalesce(group_concat(DISTINCT {_type_of(name)}), '')" for name in names)
        found = self._fetch(f"SELECT {', '.join(selected)} FROM {self._from}")
        for name, listed in zip(names, found.columns, strict=True):
            self._held[name] = set(listed[0].as_py().split(","))

    def _select(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        # The driver takes its types from the first batch, so a row of examples goes ahead.
        examples = {pa.string(): "''", pa.float64(): "0.0"}
        types = list(map(self.type_of, columns))
        first = ", ".join(examples.get(arrow_type, "0") for arrow_type in types)
        # Always true. It names every column, or an index of the few that are wanted would set
        # the order of the rows.
        as_stored = f"1 IN (1, {', '.join(map(_quoted, self.columns))})"
        cells = (self._text_copies.get(name) or _cell(name) for name in columns)
        rows = f"SELECT {', '.join(cells)} FROM {self._from} WHERE {as_stored}"
        statement = f"SELECT {first} UNION ALL {rows}"
        size = {"adbc.sqlite.query.batch_rows": str(batch_rows(len(columns)))}
        for batch in window(self._stream(statement, size), 1, None):
            pairs = zip(batch.columns, types, strict=True)
            arrays = [
                pa.nulls(len(batch)) if arrow_type == pa.null() else array
                for array, arrow_type in pairs
            ]
            yield pa.record_batch(arrays, list(columns))


class _Postgres(_Relation):
    def __init__(self, location: Database) -> None:
        super().__init__(location)
        self._casts: dict[str, tuple[str, pa.DataType]] = {}
        self._native_types: dict[str, str] = {}

    def type_of(self, column: str) -> pa.DataType:
        return self._cast(column)[1]

    def _as_exact_text(self, column: str) -> str | None:
        self._cast(column)
        casts = {"numeric": "::text", "money": "::numeric::text", "interval": "::text"}
        cast = casts.get(self._native_types[column])
        return cast and _quoted(column) + cast

    def _describe(self, statement: str) -> pa.Schema:
        """Get a statement's schema without running it.

        To run it, the driver would ask for binary cells, which a type such as seg lacks.
        """
        with self._cursor() as cursor:
            return cursor.adbc_execute_schema(statement)

    def _cast(self, column: str) -> tuple[str, pa.DataType]:
        """Return the SQL that selects a column, and the Arrow type that it then has."""
        if column in self._text_copies:
            return self._text_copies[column], pa.string()
        if column not in self._casts:
            self._look_at_types(column)
        return self._casts[column]

    def _look_at_types(self, column: str) -> None:
        """Choose casts for this column and the next few hundred.

        Without them, the driver gives money as cents, and many types as text or raw bytes.
        """
        names = self.columns[self.columns.index(column) :][:500]
        # coalesce turns a domain into its base type. The join makes a row without reading any.
        types = ", ".join(f"pg_typeof(coalesce(t.{_quoted(name)}, NULL))::text" for name in names)
        no_rows = f"(SELECT * FROM {self._from} LIMIT 0) AS t"
        found = self._fetch(f"SELECT {types} FROM (SELECT) AS one LEFT JOIN {no_rows} ON true")
        for name, native in zip(names, found.columns, strict=True):
            cell, arrow_type = _quoted(name), self._schema.field(name).type
            self._native_types[name] = native[0].as_py()
            if self._native_types[name] in ("numeric", "money"):
                cell, arrow_type = f"{cell}::numeric::float8", pa.float64()
            elif self._native_types[name] == "interval":
                cell, arrow_type = f"extract(epoch FROM {cell})::float8", pa.float64()
            elif pa.types.is_date(arrow_type) or pa.types.is_timestamp(
                arrow_type
            ):  # infinity would wrap round
                ends = "WHEN 'infinity' THEN '9999-12-31Z' WHEN '-infinity' THEN '0001-01-01Z'"
                cell = f"CASE {cell} {ends} ELSE {cell} END"
            elif arrow_type == pa.string() or isinstance(arrow_type, pa.BaseExtensionType):
                cell, arrow_type = f"{cell}::text", pa.string()  # as text, char(n) loses its pad
            self._casts[name] = (cell, arrow_type)

    def _select(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        selection = ", ".join(f"{self._cast(name)[0]} AS c{i}" for i, name in enumerate(columns))
        return self._stream(f"SELECT {selection} FROM {self._from}", {})

    def _quoted_table(self, table: str) -> str:
        """Quote a table's name.

        A dot parts it from its schema, unless a table has that very name.
        """
        exists = self._fetch("SELECT to_regclass($1) IS NOT NULL", (_quoted(table),))[0][0].as_py()
        return _quoted(table) if exists else ".".join(map(_quoted, table.split(".", 1)))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _cell(column: str) -> str:
    """Return SQL for a cell, with empty text as NULL.

    SQLite's importer stores it even among numbers.
    """
    return f"nullif({_quoted(column)}, '')"


def _type_of(column: str) -> str:
    """Return SQL for a cell's SQLite type, or "date" if it is an ISO date."""
    cell = _cell(column)
    is_date = (
        f"typeof({cell}) = 'text' AND {cell} GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]*'"
    )
    return f"CASE WHEN {is_date} AND julianday({cell}) THEN 'date' ELSE typeof({cell}) END"
