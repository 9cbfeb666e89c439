"""Find the files and databases that the user names, and open each with the right reader."""

import glob
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partree.configs import expanded
from partree.data.dialect import Dialect
from partree.data.readers.changes import Stamp, WatchedFile
from partree.data.readers.locations import Database, is_uri, parse_database
from partree.data.readers.table_formats import refuse_table_formats
from partree.data.schema import fold
from partree.data.source import Source
from partree.errors import InputError, require_extra

_PARQUET_SUFFIXES = (".parquet", ".pq")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".csv.gz", ".tsv.gz")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARFF_SUFFIXES = (".arff", ".arff.gz")
_DATA_SUFFIXES = _PARQUET_SUFFIXES + _TEXT_SUFFIXES + _WORKBOOK_SUFFIXES + _ARFF_SUFFIXES
_OTHER_FORMATS = (".json", ".jsonl", ".zip", ".feather")


@dataclass(frozen=True)
class Partition:
    """A file of a Hive-partitioned folder."""

    file: Path
    keys: dict[str, Any] = field(compare=False)

    def __str__(self) -> str:
        return str(self.file)


Location = Path | Database | Partition


def find_files(patterns: Sequence[str]) -> list[Location]:
    """Expand files, folders, globs and URIs, in order. Refuse a file that is named twice."""
    if not patterns:
        raise InputError("no data was named")
    files = [file for pattern in patterns for file in _expand(pattern)]
    if len(patterns) > 1:  # as from a glob that the shell expanded
        _refuse_files_of_tables(file for file in files if isinstance(file, Path))
    seen = set()
    for file in files:
        identity = file.resolve() if isinstance(file, Path) else file
        if identity in seen:
            raise InputError(f"{file} is named twice")
        seen.add(identity)
    return files


def local_files(patterns: Sequence[str]) -> list[Path]:
    """Return the paths of all that the patterns name, except for databases on servers."""
    return [path for each in find_files(patterns) if (path := path_of(each))]


def path_of(location: Location) -> Path | None:
    """Return a location's file, or None for a database on a server."""
    return location if isinstance(location, Path) else location.file


def stamp_files(locations: Iterable[Location]) -> dict[Location, Stamp]:
    """Stamp each file, to notice if it changes. Databases rely on snapshots instead."""
    return {each: _stamp(each) for each in locations if not isinstance(each, Database)}


def open_file(
    path: Location, expected: Collection[str], dialect: Dialect, stamp: Stamp | None = None
) -> Source:
    """Open a file or a database. `expected` has column names by which to find a text's header.

    The file must stay as it is now, or as it was when `stamp` was taken.
    """
    if isinstance(path, Database):
        path.require_driver()
        from partree.data.readers.databases import open_database

        return open_database(path)
    stamp = stamp or _stamp(path)
    with stamp.checked_after():
        return WatchedFile(_open_reader(path, expected, dialect), stamp)


def _stamp(file: Path | Partition) -> Stamp:
    return Stamp(file if isinstance(file, Path) else file.file)


def _open_reader(path: Path | Partition, expected: Collection[str], dialect: Dialect) -> Source:
    # Readers are imported here, so that a run pays for one only.
    if isinstance(path, Partition):
        from partree.data.readers.partitions import WithKeys

        stored = [name for name in expected if fold(name) not in map(fold, path.keys)]
        return WithKeys(_open_reader(path.file, stored, dialect), path.keys, dialect.no_header)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"cannot read {path}: save it as CSV or Parquet")
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if start == b"SQLite format 3\0":
        raise InputError(f"{path} is a database: name its table, as in sqlite:///{path}#TABLE")
    if start.startswith(b"\x1f\x8b") and path.suffix.lower() != ".gz":
        raise InputError(f"{path} is compressed with gzip: add .gz to its name")
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        require_extra("files", "python_calamine")
        from partree.data.readers.spreadsheets import open_sheet

        return open_sheet(path, expected, dialect)
    if path.name.lower().endswith(_ARFF_SUFFIXES):
        from partree.data.readers.arff import open_arff

        return open_arff(path, dialect)
    if start.startswith(b"PAR1") or path.suffix.lower() in _PARQUET_SUFFIXES:
        from partree.data.readers.parquet import ParquetFile

        return ParquetFile(path)
    from partree.data.readers.delimited import DelimitedFile

    return DelimitedFile(path, expected, dialect)


def _expand(pattern: str) -> Sequence[Location]:
    if is_uri(pattern):
        database = parse_database(pattern)
        if database.file and not database.file.is_file():
            raise InputError(f"{database.file}: no such file. sqlite://// leads an absolute path")
        return [database]
    path = expanded(pattern)
    if path.is_dir():
        return _list_folder(path)
    if path.exists():
        return [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)), key=_natural_order)  # noqa: PTH207
    if files := [match for match in matches if not match.is_dir()]:
        _refuse_files_of_tables(files)
        return files
    raise InputError(f"{pattern}: no such file")


def _list_folder(folder: Path) -> Sequence[Location]:
    """List a folder's data files. Subfolders are allowed only as Hive partitions."""
    files = [
        file
        for file in sorted(folder.rglob("*"), key=_natural_order)
        if file.name.lower().endswith(_DATA_SUFFIXES)
        and not file.is_dir()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        refuse_table_formats([folder])
        raise InputError(f"{folder} holds no CSV, Parquet, Excel or ARFF file")
    _refuse_files_of_tables(files)
    folders = {part for file in files for part in file.relative_to(folder).parts[:-1]}
    if folders and all("=" in name for name in folders):
        from partree.data.readers.partitions import partition_keys

        return list(map(Partition, files, partition_keys(folder, files)))
    if nested := next((file for file in files if file.parent != folder), None):
        raise InputError(
            f"{folder} has data in subfolders, such as {nested}. Name the files with a glob, such "
            f"as '{folder}/**/*{nested.suffix}'"
        )
    return files


def _refuse_files_of_tables(files: Iterable[Path]) -> None:
    """Refuse files that lie inside a Delta Lake, Iceberg or Hudi table.

    Those keep no rows in text or workbooks. Any other name is checked, since Hive gives its Parquet
    files no suffix.
    """
    others = _TEXT_SUFFIXES + _WORKBOOK_SUFFIXES + _ARFF_SUFFIXES
    refuse_table_formats(file.parent for file in files if not file.name.lower().endswith(others))


def _natural_order(path: Path) -> list[tuple[int, str]]:
    """Return a sort key by which part-2 comes before part-10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [(int(part) if place % 2 else -1, part) for place, part in enumerate(parts)]
