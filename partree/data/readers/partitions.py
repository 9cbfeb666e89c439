"""Hive-partitioned folders, in which a folder's name such as year=2024 stands for a column."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from partree.data.inference.categories import are_integers
from partree.data.source import Batch, Source, Wrapper, batch_rows
from partree.errors import InputError
from partree.threads import Workers


class WithKeys(Wrapper):
    """Wraps a file's reader, and adds a constant column for each key that the file lacks."""

    def __init__(self, file: Source, keys: Mapping[str, pa.Scalar], no_header: bool) -> None:
        super().__init__(file)
        # A text file's cells are all strings, with "" for missing, so its keys must be too.
        self._keys = {
            name: pa.scalar(str(key) if key.is_valid else "") if file.is_text else key
            for name, key in keys.items()
            if name not in file.columns
        }
        # With no header, columns go by position. The keys go first, so that --target -1 still
        # names the file's last column.
        self._keys_go_first = no_header and file.is_text
        self._list_columns()

    def _list_columns(self) -> None:
        stored, keys = self._inner.columns, list(self._keys)
        self.columns = keys + stored if self._keys_go_first else stored + keys

    def name_columns(
        self, header: Sequence[str], optional: dict[str, str], needed: Sequence[str]
    ) -> None:
        roles = {name: optional[name] for name in self._stored(optional)}
        self._inner.name_columns(self._stored(header), roles, self._stored(needed))
        self._list_columns()

    def has_no_type(self, column: str) -> bool:
        return self.is_text if column in self._keys else self._inner.has_no_type(column)

    def expect(self, numbers: Collection[str], workers: Workers) -> None:
        self._inner.expect(self._stored(numbers), workers)

    def line_of(self, column: str, word: str) -> int | None:
        return None if column in self._keys else self._inner.line_of(column, word)

    def copy_of(self, column: str) -> str:
        return column if column in self._keys else self._inner.copy_of(column)

    def type_of(self, column: str) -> pa.DataType:
        return self._keys[column].type if column in self._keys else self._inner.type_of(column)

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        stored = self._stored(columns)
        if not stored and self.counts_quickly:
            stop, step = self.count_rows() if stop is None else stop, batch_rows(len(columns))
            for first in range(start, stop, step):
                yield [pa.repeat(self._keys[name], min(step, stop - first)) for name in columns]
            return
        stored = stored or self._inner.columns[:1]  # which then only counts the rows
        for batch in self._inner.batches(stored, start, stop):
            cells = dict(zip(stored, batch, strict=True))
            yield [
                cells[name] if name in cells else pa.repeat(self._keys[name], len(batch[0]))
                for name in columns
            ]

    def _stored(self, columns: Collection[str]) -> list[str]:
        """Return those of the columns that the file itself has."""
        return [name for name in columns if name not in self._keys]


def partition_keys(folder: Path, files: list[Path]) -> list[dict[str, pa.Scalar]]:
    """Return each file's keys, from the names of its folders. A key has one type in all files."""
    import pyarrow.dataset as ds

    folders = (part for file in files for part in file.relative_to(folder).parts[:-1])
    names = list(dict.fromkeys(unquote(part.partition("=")[0]) for part in folders))
    as_text = ds.partitioning(pa.schema(dict.fromkeys(names, pa.string())), flavor="hive")
    try:
        paths = (f"/{file.relative_to(folder).as_posix()}" for file in files)
        found = [ds.get_partition_keys(as_text.parse(path)) for path in paths]
    except pa.ArrowException as error:
        raise InputError(f"cannot read {folder} as a partitioned folder: {error}") from None
    columns = {name: _typed([keys.get(name) for keys in found]) for name in names}
    return [{name: cells[place] for name, cells in columns.items()} for place in range(len(files))]


def _typed(keys: list[str | None]) -> pa.Array:
    """Convert a key's values to integers or dates if all are such, or else leave them text."""
    words = pa.array(keys, pa.string())
    is_whole = are_integers(words.drop_null().to_pylist())  # and not codes such as 01234
    with suppress(pa.ArrowInvalid):
        return words.cast(pa.int64() if is_whole else pa.date32())
    return words
