"""Delimited text, streamed by DuckDB with every cell as text.

The header is the line that names the columns which the caller expects. That settles the separator
and any title above it without guessing: DuckDB's own guess may skip rows of a ragged file.
"""

import csv
import glob
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

from partree.data.schema import fold
from partree.data.source import Batch, Source, batch_rows
from partree.errors import InputError

_DELIMITERS = ",;\t|"
_HEAD_LINES = 100
_DUCKDB_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_SHORT_ROW = "partree-short-row:"


class Header(NamedTuple):
    delimiter: str
    lines: int  # up to and including the header
    cells: list[str]


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_DUCKDB_SETTINGS)
    connection.execute("SET enable_progress_bar = false")
    return connection


class DelimitedFile(Source):
    is_text = True

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        self._path = path
        with self._explaining_errors():
            stream = io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="")
            with stream:
                head = list(islice(stream, _HEAD_LINES))
            self._header = _find_header(head, {fold(name) for name in expected})
        if not self._header.cells:
            raise InputError(f"{path} is empty")
        # A column with no name is a frame's index, or what a trailing separator leaves.
        super().__init__(str(path), [cell for cell in self._header.cells if cell])
        self._places = {cell: place for place, cell in enumerate(self._header.cells)}

    def type_of(self, column: str) -> pa.DataType:
        return pa.string()

    def count_rows(self) -> int:
        with self._query("count(*)") as result:
            return int(result.fetchall()[0][0])

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        selection = ", ".join(f"c{self._places[name]}" for name in columns)
        window = "" if stop is None else f"LIMIT {stop - start} OFFSET {start}"
        with self._query(selection, window) as result:
            for batch in result.to_arrow_reader(batch_rows(len(columns))):
                yield batch.columns

    @contextmanager
    def _query(self, selection: str, window: str = "") -> Iterator[duckdb.DuckDBPyRelation]:
        cells = [f"c{place}" for place in range(len(self._header.cells))]
        last_named = f"c{max(self._places[name] for name in self.columns)}"
        joined = f"concat_ws($delimiter, {', '.join(cells)})"
        # No cell is read as NULL, so a NULL is padding, and marks a row that is too short. In a
        # file of one column an empty line is a missing value; in any other it is no row.
        keep = f"""CASE
            WHEN trim(c0) <> '' AND {last_named} IS NOT NULL THEN true
            WHEN trim({joined}, ' ' || $delimiter) = '' THEN {len(cells) == 1}
            WHEN {last_named} IS NULL THEN error('{_SHORT_ROW}' || {joined})
            ELSE true END"""
        query = f"""SELECT {selection} FROM read_csv($path, delim = $delimiter, skip = $lines,
            columns = $columns, header = false, auto_detect = false, quote = '"', escape = '"',
            nullstr = chr(1), null_padding = true, parallel = false, hive_partitioning = false,
            buffer_size = 8000000) WHERE {keep} {window}"""
        parameters = {
            "path": glob.escape(str(self._path.absolute())),
            "delimiter": self._header.delimiter,
            "lines": self._header.lines,
            "columns": dict.fromkeys(cells, "VARCHAR"),
        }
        with self._explaining_errors(), connect() as connection:
            yield connection.sql(query, params=parameters)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise InputError(f"{self._path} is not UTF-8 text: save it as UTF-8 CSV") from None
        except (OSError, csv.Error, duckdb.Error, pa.ArrowException) as error:
            if short := re.search(f"{_SHORT_ROW}(.*)", str(error)):
                reason = f"the row {short[1][:200]!r} has fewer cells than the header"
            else:  # DuckDB goes on to suggest options of its own
                lines = re.split(r"Possible [fF]ix|Possible [sS]olution", str(error))[
                    0
                ].splitlines()
                reason = "; ".join(line[:200] for line in lines if line.strip())
            reason = reason.removeprefix("Invalid Input Error: ")
            raise InputError(f"cannot read {self._path}: {reason}") from None


def _find_header(head: list[str], expected: set[str]) -> Header:
    """The line that names most of the expected columns, among those fuller than all above them."""
    best, best_merit = Header(",", 0, []), (0, 0)
    for delimiter in _DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        fullest = 0
        for row in reader:
            cells = [cell.strip() for cell in row]
            filled = sum(map(bool, cells))
            merit = (len(expected.intersection(map(fold, cells))), filled)
            if filled > fullest and merit > best_merit:
                best, best_merit = Header(delimiter, reader.line_num, cells), merit
            fullest = max(fullest, filled)
    return best
