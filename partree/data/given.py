"""The data that a caller gives: paths, a table in memory, or a `Source`.

`as_data` gives it a type where it enters, and reads nothing. `open_sources` later opens any of the
three, so the code that reads rows sees only sources.
"""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from partree.data.dialect import Dialect
from partree.data.readers.files import find_files, open_file
from partree.data.readers.frames import Frame
from partree.data.readers.locations import with_query
from partree.data.source import Source


@dataclass(frozen=True)
class Paths:
    """Files, folders, globs and database URIs."""

    names: Sequence[str]
    first_rows: int | None = None  # train on only this many


@dataclass(frozen=True)
class Table:
    """This rank's own rows, in memory. `Frame` reads the content, or refuses it."""

    content: object


Data = Paths | Table | Source


def as_data(given: object, query: str | None = None) -> Data:
    """Sort what a caller passed into paths, a source or a table. `query` is that of --query.

    Only a query can raise an InputError here, which a collective caller must share.
    """
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    names = with_query([os.fspath(item) for item in items] if are_paths else [], query)
    if are_paths:
        return Paths(names)
    return given if isinstance(given, Source) else Table(given)


def named_paths(data: Data) -> list[str]:
    """Return the paths and URIs that the data names. Data in memory names none."""
    return list(data.names) if isinstance(data, Paths) else []


def open_sources(
    data: Data | list[Source],
    expected: Collection[str],
    dialect: Dialect,
    table_name: str = "the table",
) -> list[Source]:
    """Open all of the data on this rank. Sources that are open already are returned as they are.

    `expected` has column names by which to find a text file's header. Messages call a table in
    memory by `table_name`.
    """
    match data:
        case Paths():
            return [open_file(file, expected, dialect) for file in find_files(data.names)]
        case Table():
            return [Frame(data.content, table_name)]
        case Source():
            return [data]
    return data
