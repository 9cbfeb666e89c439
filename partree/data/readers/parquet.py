"""Parquet files, read one row group at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from partree.data.inference.categories import are_integers
from partree.data.source import Batch, Source, batch_rows
from partree.errors import InputError


class ParquetFile(Source):
    counts_quickly = True

    def __init__(self, path: Path, keys: Mapping[str, pa.Scalar] | None = None) -> None:
        """`keys` are the columns that a partition's folders stand for."""
        self._path = path
        with self._open() as file:
            self._schema = file.schema_arrow
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self._group_rows = [group.num_rows for group in groups]
        # pandas stores an unnamed index as a column, which is no attribute of the rows.
        names = [name for name in self._schema.names if not name.startswith("__index_level_")]
        self._keys = {name: value for name, value in (keys or {}).items() if name not in names}
        super().__init__(str(path), [*names, *self._keys])

    def type_of(self, column: str) -> pa.DataType:
        return self._keys[column].type if column in self._keys else self._schema.field(column).type

    def count_rows(self) -> int:
        return sum(self._group_rows)

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        stop = self.count_rows() if stop is None else stop
        group_start, stored = 0, [name for name in columns if name not in self._keys]
        with self._open() as file:
            for group, rows in enumerate(self._group_rows):
                position, group_start = group_start, group_start + rows
                if group_start <= start or position >= stop:
                    continue
                size = batch_rows(len(columns))
                for batch in file.iter_batches(size, [group], stored, use_threads=False):
                    wanted = batch[max(start - position, 0) : stop - position]
                    if len(wanted):
                        yield [self._cells(name, wanted) for name in columns]
                    position += len(batch)
                    if position >= stop:
                        return

    def _cells(self, name: str, batch: pa.RecordBatch) -> pa.Array:
        return pa.repeat(self._keys[name], len(batch)) if name in self._keys else batch.column(name)

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            # Buffered, so that one huge row group is not read whole.
            with pq.ParquetFile(self._path, buffer_size=2**16, pre_buffer=False) as file:
                yield file
        except (OSError, pa.ArrowException) as error:
            reason = str(error).strip().splitlines()[0]
            raise InputError(f"cannot read {self._path} as Parquet: {reason}") from None


def partition_keys(folder: Path, files: list[Path]) -> list[dict[str, pa.Scalar]]:
    """What each file's folders, such as year=2024, say of its rows."""
    import pyarrow.dataset as ds

    folders = (part for file in files for part in file.relative_to(folder).parts[:-1])
    names = list(dict.fromkeys(unquote(part.partition("=")[0]) for part in folders))
    as_text = ds.partitioning(pa.schema(dict.fromkeys(names, pa.string())), flavor="hive")
    try:
        paths = (f"/{file.relative_to(folder).as_posix()}" for file in files)
        found = [ds.get_partition_keys(as_text.parse(path)) for path in paths]
    except pa.ArrowException as error:
        raise InputError(f"cannot read {folder} as partitioned Parquet: {error}") from None
    columns = {name: pa.array([keys.get(name) for keys in found], pa.string()) for name in names}
    for name, words in columns.items():
        if are_integers(words.drop_null().to_pylist()):  # and not codes such as 01234
            columns[name] = words.cast(pa.int64())
    return [{name: cells[place] for name, cells in columns.items()} for place in range(len(files))]
