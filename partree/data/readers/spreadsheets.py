"""A workbook's sheet, written out as delimited text so that its cells follow the same rules."""

import csv
import datetime
import io
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from python_calamine import CalamineError, CalamineWorkbook

from partree.data.dialect import Dialect
from partree.data.inference.words import unmistakable
from partree.data.readers.delimited import DelimitedFile
from partree.data.schema import fold
from partree.errors import InputError, suggest


def open_sheet(path: Path, expected: Collection[str], dialect: Dialect) -> DelimitedFile:
    """The one that `--sheet` names, or the only one that has the expected columns."""
    as_text = msgspec.structs.replace(dialect, delimiter=",", encoding=None)
    sheets, refusals = {}, [f"{path} is empty"]
    for name, rows in _read(path, dialect.sheet).items():
        if any(cell != "" for row in rows[dialect.skip_rows :] for cell in row):
            if dialect.no_header and all(row[0] == "" for row in rows):
                raise InputError(f"with no header, sheet {name!r} of {path} must start in column A")
            try:
                sheets[name] = DelimitedFile(path, expected, as_text, _as_csv(rows))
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


def _as_csv(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_spelt, row) for row in rows)
    return text.getvalue().encode()


def _spelt(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return unmistakable(repr(cell).removesuffix(".0"))
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
