"""Find a text file's separator and its header, below any title.

The header is the line that names the columns which the caller expects, so nothing is guessed.
"""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from statistics import median_low
from typing import Any, NamedTuple

from partree.data.schema import fold
from partree.errors import InputError

HEAD_LINES = 100

_DELIMITERS = ",;\t|"


class Header(NamedTuple):
    delimiter: str
    lines: int  # up to and including the header
    cells: list[str]  # one for each cell of a row


def find_header(head: list[str], expected: Collection[str], delimiter: str | None) -> Header:
    """The line that names most of the expected columns, among those fuller than all above them."""
    delimiters = delimiter or _DELIMITERS
    wanted = set(map(fold, expected))
    best, best_merit = Header(",", 0, []), (0, False, 0)
    for delimiter in delimiters:
        with csv_rows(head, delimiter) as reader:
            fullest = 0
            for row in reader:
                cells = [cell.strip() for cell in row]
                filled = sum(map(bool, cells))
                if filled > fullest:
                    fullest = filled
                    has_index = not cells[0]  # or a row of data would look fuller than its header
                    # A row such as 0,5;1,5 has more cells by its commas than the header has.
                    is_whole = delimiter != "," or not any(";" in c or "\t" in c for c in cells)
                    named = len(wanted.intersection(map(fold, cells)))
                    merit = (named, is_whole and filled > 1, filled + has_index)
                    if merit > best_merit:
                        best, best_merit = Header(delimiter, reader.line_num, cells), merit
    return _without_spare_cells(best, head[best.lines :])


def number_columns(head: list[str], delimiter: str | None) -> Header:
    """For a file with no header. Lines with no separator above its rows are titles."""
    found = []
    for each in delimiter or _DELIMITERS:
        with csv_rows(head, each) as reader:
            rows, start = [], 0
            for row in reader:
                if filled := [place for place, cell in enumerate(row, 1) if cell.strip()]:
                    rows.append((start, len(row), filled[-1]))
                start = reader.line_num
        width = median_low([size for _, size, _ in rows] or [0])
        start = next((start for start, size, last in rows if last > 1 or size == width), 0)
        used = max((last for _, size, last in rows if size == width), default=0)
        # A separator at the end of every line starts no column.
        cells = [str(place) * (place < width or used == width) for place in range(1, width + 1)]
        found.append(Header(each, start, cells))
    best = max(found, key=lambda each: len(each.cells))
    if rivals := [each.delimiter for each in found if each is not best and len(each.cells) > 1]:
        raise InputError(
            f"with no header, cells could be parted by {best.delimiter!r} or {rivals[0]!r}. Say "
            "which with --delimiter"
        )
    return best


@contextmanager
def csv_rows(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[Any]:
    """A `csv.reader` that takes long cells."""
    usual_limit = csv.field_size_limit(2**26)
    try:
        yield csv.reader(
            lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict
        )
    finally:
        csv.field_size_limit(usual_limit)


def _without_spare_cells(header: Header, below: list[str]) -> Header:
    """The header may end in separators that the rows lack."""
    with csv_rows(below, header.delimiter) as reader:
        width = next((len(row) for row in reader if "".join(row).strip()), len(header.cells))
    return header if any(header.cells[width:]) else header._replace(cells=header.cells[:width])
