"""Tables in memory: pandas, Polars, Arrow, a dict of columns, or records."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import pyarrow as pa

from partree.data.readers.arrow_types import UnreadableCellsError, pandas_index, plain_array
from partree.data.readers.columns import as_arrow
from partree.data.readers.records import as_records, columns_of, is_column, is_series
from partree.data.source import Batch, Source
from partree.errors import InputError, warn


class Frame(Source):
    """A table in memory. A column is converted on demand, so an ignored one may hold anything."""

    def __init__(self, table: Any, name: str = "the table") -> None:
        self._records = as_records(table)
        self._fields: dict[str, pa.Field] = {}
        if _is_arrow(table):
            table = pa.table(table)
            self._fields = {field.name: field for field in table.schema}
            self.index_columns = pandas_index(table.schema)
        named = _named_columns(table if self._records is None else columns_of(self._records))
        if is_series(table):  # its user may have meant a column, and the messages should tell
            name = "the Series (read as one row)"
        super().__init__(name, [key for key, _ in named])
        self._given = dict(named)
        self._converted: dict[str, pa.Array] = {}
        lengths = {key: len(values) for key, values in named}
        self._rows = max(lengths.values(), default=0)
        for key, length in lengths.items():
            if length != self._rows:
                raise InputError(f"column {key!r} has {length} rows, and others have {self._rows}")

    def type_of(self, column: str) -> pa.DataType:
        return self.array(column).type

    def count_rows(self) -> int:
        return self._rows

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        if self._rows:
            yield [self.array(name)[start:stop] for name in columns]

    def array(self, column: str) -> pa.Array:
        if column not in self._converted:
            self._converted[column] = self._convert(column)
            self._warn_of_absent_key(column)
        return self._converted[column]

    def _warn_of_absent_key(self, column: str) -> None:
        """Warn if some records lack this key, since it may be misspelt in them."""
        records = self._records or []
        if absent := sum(column not in record for record in records):
            warn(
                f"{column!r} is not a key in {absent:,} of the {len(records):,} records, so it is "
                "read as missing there. Give it as None to confirm that"
            )

    def _convert(self, column: str) -> pa.Array:
        try:
            values = plain_array(as_arrow(self._given[column]), self._fields.get(column))
        except UnreadableCellsError as error:
            raise error.naming(column, self.name) from None
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"cannot read column {column!r} of {self.name}: {error}") from None
        # A column with no values has no say in its type, which other ranks may know better.
        return pa.nulls(len(values)) if values.null_count == len(values) else values


def _is_arrow(table: Any) -> bool:
    """Return whether to convert the table whole, through Arrow's stream interface.

    pandas and Polars offer that too, but would fail on a column that is to be ignored.
    """
    if hasattr(table, "iloc") or hasattr(table, "get_columns"):
        return False
    return hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema")


def _named_columns(table: Any) -> list[tuple[str, Any]]:
    if isinstance(table, Mapping):
        return _columns_of_dict(table)
    if hasattr(table, "iloc") and hasattr(table, "columns"):  # pandas
        return [(str(key), values) for key, values in table.items()]
    if hasattr(table, "get_columns"):  # Polars
        return [(series.name, series) for series in table.get_columns()]
    if isinstance(table, pa.Table):
        return list(zip(table.column_names, table.columns, strict=True))
    raise InputError(
        "the data must be a path, a pandas, Polars or Arrow table, a dict of columns, or records, "
        f"not {type(table).__name__}"
    )


def _columns_of_dict(table: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """Return a dict's columns. A single value is a column of one row.

    It is not repeated down a longer column, since the dict could be a record that holds a list.
    """
    singles = [str(key) for key, value in table.items() if not is_column(value)]
    named = []
    for key, value in table.items():
        cells = value if is_column(value) else [value]
        if hasattr(cells, "__arrow_array__") and not isinstance(cells, Sized):
            cells = pa.array(cells)
        cells = cells if isinstance(cells, Sized) else list(cells)
        if singles and len(cells) != 1:
            raise InputError(
                f"{singles[0]!r} is a single value, and {str(key)!r} has {len(cells):,}. For a "
                "table, give every column as a list. For one row, put the dict in a list"
            )
        named.append((str(key), cells))
    return named
