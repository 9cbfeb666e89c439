"""Parquet files, read one row group at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from partree.data.readers.arrow_types import (
    UnreadableCellsError,
    pandas_categories,
    pandas_index,
    plain_array,
)
from partree.data.source import Batch, Source, batch_rows
from partree.errors import InputError


class ParquetFile(Source):
    counts_quickly = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            self._schema = file.schema_arrow
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self._group_rows = [group.num_rows for group in groups]
        # pandas stores an unnamed index as a column, which is no attribute of the rows.
        names = [name for name in self._schema.names if not name.startswith("__index_level_")]
        super().__init__(str(path), names)
        self.index_columns = [name for name in pandas_index(self._schema) if name in names]
        self._categorical = pandas_categories(self._schema)
        self._types: dict[str, pa.DataType] = {}

    def type_of(self, column: str) -> pa.DataType:
        if column not in self._types:
            no_cells = pa.nulls(0, self._schema.field(column).type)
            self._types[column] = self._plain(column, no_cells).type
        return self._types[column]

    def count_rows(self) -> int:
        return sum(self._group_rows)

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        stop = self.count_rows() if stop is None else stop
        group_start, stored = 0, list(columns)
        with self._open() as file:
            for group, rows in enumerate(self._group_rows):
                position, group_start = group_start, group_start + rows
                if group_start <= start or position >= stop:
                    continue
                size = batch_rows(len(columns))
                for batch in file.iter_batches(size, [group], stored, use_threads=False):
                    wanted = batch[max(start - position, 0) : stop - position]
                    if len(wanted):
                        yield [self._plain(name, wanted.column(name)) for name in columns]
                    position += len(batch)
                    if position >= stop:
                        return

    def _plain(self, column: str, cells: pa.Array) -> pa.Array:
        """Convert cells to a plain type.

        A column that was categorical in pandas becomes so again.
        """
        try:
            cells = plain_array(cells, self._schema.field(column))
        except UnreadableCellsError as error:
            raise error.naming(column, self.name) from None
        arrow_type = cells.type
        if column in self._categorical and (
            pa.types.is_primitive(arrow_type) and arrow_type != pa.null()
        ):
            return cells.dictionary_encode()
        return cells

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self._path,
                buffer_size=2**16,  # so that one huge row group is not read whole
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",  # nanoseconds would wrap round after 2262
                arrow_extensions_enabled=True,  # or a UUID would come as bytes
            ) as file:
                yield file
        except (OSError, pa.ArrowException) as error:
            reason = str(error).strip().splitlines()[0]
            raise InputError(f"cannot read {self._path} as Parquet: {reason}") from None
