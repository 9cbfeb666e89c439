"""Tables in memory: pandas, Polars, Arrow, a dict of columns, or records."""

import datetime
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from partree.data.readers.records import as_records, columns_of, is_column, is_series
from partree.data.source import Batch, Source
from partree.errors import InputError, warn

_PLAIN_TYPES = {str, int, float, bool, type(None)}


class Frame(Source):
    """Converts a column only when it is asked for, so an ignored one may hold anything."""

    def __init__(self, table: Any, name: str = "the table") -> None:
        self._records = as_records(table)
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
        """It may be misspelt in those records."""
        records = self._records or []
        if absent := sum(column not in record for record in records):
            warn(
                f"{column!r} is not a key in {absent:,} of the {len(records):,} records, so it is "
                "read as missing there. Give it as None to confirm that"
            )

    def _convert(self, column: str) -> pa.Array:
        values = self._given[column]
        try:
            if hasattr(values, "to_arrow"):  # Polars
                values = pa.chunked_array(values)
            elif not isinstance(values, pa.Array | pa.ChunkedArray):
                values = _as_array(_with_plain_categories(values))
            if isinstance(values, pa.ChunkedArray):
                if values.type == pa.string() and values.nbytes >= 2**31:
                    values = values.cast(pa.large_string())
                values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"cannot read column {column!r} of {self.name}: {error}") from None
        # A column with no values has no say in its type, which other ranks may know better.
        return pa.nulls(len(values)) if values.null_count == len(values) else values


def _named_columns(table: Any) -> list[tuple[str, Any]]:
    if isinstance(table, Mapping):
        return _columns_of_dict(table)
    if hasattr(table, "iloc") and hasattr(table, "columns"):  # pandas
        return [(str(key), values) for key, values in table.items()]
    if hasattr(table, "get_columns"):  # Polars
        return [(series.name, series) for series in table.get_columns()]
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema"):
        arrow = pa.table(table)
        return list(zip(arrow.column_names, arrow.columns, strict=True))
    raise InputError(
        "the data must be a path, a pandas, Polars or Arrow table, a dict of columns, or records, "
        f"not {type(table).__name__}"
    )


def _columns_of_dict(table: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """A single value is not repeated down a column: the dict could be a record that has a list."""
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


def _as_array(values: Any) -> pa.Array:
    kind = getattr(getattr(values, "dtype", None), "kind", "O")
    if isinstance(values, list | tuple) and not set(map(type, values)) <= _PLAIN_TYPES:
        values = list(map(_plain_cell, values))
    # NaN stands for a missing word too; in a float array it can stay as it is.
    array = pa.array(values, from_pandas=kind != "f" or hasattr(values, "iloc"))
    if kind == "O" and pa.types.is_date(array.type):
        return _with_times_of_day(values, array)
    return array


def _plain_cell(cell: Any) -> Any:
    """A cell that was taken out of a NumPy or pandas column, as that column would be read."""
    if isinstance(cell, np.ndarray) and cell.ndim == 0:
        cell = cell[()]
    if isinstance(cell, np.datetime64):  # Arrow takes these only from an array, for some units
        return None if np.isnat(cell) else pa.array(np.array([cell]))[0]
    if isinstance(cell, np.floating) and np.isnan(cell):
        return None
    return str(cell) if type(cell).__name__ in ("Interval", "Period") else cell


def _with_times_of_day(cells: Any, days: pa.Array) -> pa.Array:
    """Where the first cell is a date, Arrow cuts the datetimes that follow it down to dates."""
    if not any(isinstance(cell, datetime.datetime) for cell in cells):
        return days
    midnights = days.cast(pa.timestamp("us")).to_pylist()
    moments = [
        cell if isinstance(cell, datetime.datetime) else midnight
        for cell, midnight in zip(cells, midnights, strict=True)
    ]
    return pa.array(moments, from_pandas=True)


def _with_plain_categories(values: Any) -> Any:
    """The intervals of pandas.cut, and periods, become their text."""
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if categories is None or not str(categories.dtype).startswith(("interval", "period")):
        return values
    return getattr(values, "cat", values).rename_categories(str)
