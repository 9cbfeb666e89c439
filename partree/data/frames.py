"""Tables in memory: pandas, Polars, Arrow, or a dict of columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from partree.data.source import Batch, Source
from partree.errors import InputError


class Frame(Source):
    """Converts a column only when it is asked for, so an ignored one may hold anything."""

    def __init__(self, table: Any, name: str = "the table") -> None:
        if isinstance(table, Mapping) or (hasattr(table, "iloc") and hasattr(table, "columns")):
            named = [(str(key), values) for key, values in table.items()]
        elif hasattr(table, "get_columns"):  # Polars
            named = [(series.name, series) for series in table.get_columns()]
        elif hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema"):
            arrow = pa.table(table)
            named = list(zip(arrow.column_names, arrow.columns, strict=True))
        else:
            raise InputError(
                "the data must be a path, a pandas, Polars or Arrow table, or a dict of columns, "
                f"not {type(table).__name__}"
            )
        super().__init__(name, [key for key, _ in named])
        self._given = dict(named)
        self._converted: dict[str, pa.Array] = {}
        lengths = {key: len(values) if hasattr(values, "__len__") else 1 for key, values in named}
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
        return self._converted[column]

    def _convert(self, column: str) -> pa.Array:
        values = self._given[column]
        try:
            if hasattr(values, "to_arrow"):  # Polars
                values = pa.chunked_array(values)
            elif not isinstance(values, pa.Array | pa.ChunkedArray):
                values = _with_plain_categories(values)
                # NaN stands for a missing word too; in a float array it can stay as it is.
                is_float = getattr(getattr(values, "dtype", None), "kind", "") == "f"
                values = pa.array(values, from_pandas=not is_float or hasattr(values, "iloc"))
            if isinstance(values, pa.ChunkedArray):
                if values.type == pa.string() and values.nbytes >= 2**31:
                    values = values.cast(pa.large_string())
                values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise InputError(f"cannot read column {column!r} of {self.name}: {error}") from None
        # A column with no values has no say in its type, which other ranks may know better.
        return pa.nulls(len(values)) if values.null_count == len(values) else values


def _with_plain_categories(values: Any) -> Any:
    """The intervals of pandas.cut, and periods, become their text."""
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if categories is None or not str(categories.dtype).startswith(("interval", "period")):
        return values
    return getattr(values, "cat", values).rename_categories(str)
