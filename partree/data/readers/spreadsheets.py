"""A workbook's sheet. Its text follows the rules for text files, and its numbers stay numbers."""

import csv
import datetime
import io
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from partree.data.dialect import Dialect
from partree.data.readers.header import HEAD_LINES, find_header, number_columns
from partree.data.readers.text_source import TextSource
from partree.data.schema import fold
from partree.data.source import Batch, batch_rows, numbers_and_text
from partree.errors import InputError, suggest

Row = list[Any]


class Sheet(TextSource):
    counts_quickly = True

    def __init__(
        self, path: Path, rows: list[Row], expected: Collection[str], dialect: Dialect
    ) -> None:
        """Find the header and the rows of data among `rows`, of which some must be filled.

        `expected` are column names that help to find the header.
        """
        head = list(map(_as_line, rows[dialect.skip_rows :][:HEAD_LINES]))
        header = (
            number_columns(head, ",") if dialect.no_header else find_header(head, expected, ",")
        )
        if not header.cells:
            raise InputError(f"{path} has no header in its first {HEAD_LINES} rows")
        super().__init__(str(path), header, not dialect.no_header)
        filled = [place for place, row in enumerate(rows) if not all(map(_is_blank, row))]
        body = range(dialect.skip_rows + header.lines, filled[-1] + 1 - dialect.skip_footer)
        # Skip blank rows, unless the sheet has only one column: there, as in a text file, a blank
        # row is a missing value.
        self._data_rows = [p for p in filled if p in body] if len(header.cells) > 1 else body
        self._rows = rows

    def count_rows(self) -> int:
        return len(self._data_rows)

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        places, step = self._data_rows[start:stop], batch_rows(len(columns))
        for first in range(0, len(places), step):
            rows = [self._rows[place] for place in places[first : first + step]]
            yield [self._cells(name, rows) for name in columns]

    def line_of(self, column: str, word: str) -> int | None:
        cells = ((row, self._rows[row][self._places[column]]) for row in self._data_rows)
        return next((row + 1 for row, cell in cells if _spelt(cell).strip() == word), None)

    def _cells(self, column: str, rows: list[Row]) -> pa.Array:
        """Return a column as text, or as `numbers_and_text` if it has expected numbers."""
        cells = [row[self._places[column]] for row in rows]
        numbers = list(map(_number_in, cells))
        if column not in self._may_be_numbers or numbers.count(None) == len(numbers):
            return pa.array(map(_spelt, cells), pa.string())
        words = [_spelt(c) if n is None else None for c, n in zip(cells, numbers, strict=True)]
        return numbers_and_text(pa.array(numbers, pa.float64()), pa.array(words, pa.string()))


def open_sheet(path: Path, expected: Collection[str], dialect: Dialect) -> Sheet:
    """Open the sheet that --sheet names, or else the one that has most of the expected columns."""
    sheets, refusals = {}, [f"{path} is empty"]
    for name, rows in _read(path, dialect.sheet).items():
        if not all(_is_blank(cell) for row in rows[dialect.skip_rows :] for cell in row):
            if dialect.no_header and all(row[0] == "" for row in rows):
                raise InputError(f"with no header, sheet {name!r} of {path} must start in column A")
            try:
                sheets[name] = Sheet(path, rows, expected, dialect)
            except InputError as error:  # it may be a sheet of notes
                refusals.append(f"sheet {name!r}: {error}")
    wanted = set(map(fold, expected))
    merits = {
        name: len(wanted.intersection(map(fold, each.columns))) for name, each in sheets.items()
    }
    if not sheets or (len(refusals) > 1 and not any(merits.values())):
        raise InputError(refusals[-1])
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1:
        raise InputError(
            f"{path} has the sheets {', '.join(map(repr, best))}: name one with --sheet"
        )
    return sheets[best[0]]


def _read(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    """Return the rows of the named sheet, or of all sheets, by sheet name."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is not None and not (names := [n for n in names if fold(n) == fold(sheet)]):
                raise InputError(
                    f"{path} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}"
                )
            return {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
    except (CalamineError, OSError) as error:
        raise InputError(f"cannot read {path} as a workbook: {error}") from None


def _as_line(row: Row) -> str:
    """Write a row as a line of CSV, so that the rules for text can find the header."""
    text = io.StringIO()
    csv.writer(text).writerow(map(_spelt, row))
    return text.getvalue()


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _number_in(cell: Any) -> float | None:
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return float(cell) if type(cell) in (int, float) else None


def _spelt(cell: Any) -> str:
    """Return a cell as it would stand in a text file."""
    if not isinstance(cell, int) and (number := _number_in(cell)) is not None:
        return repr(number).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
