"""Find a text file's separator and its header, below any title.

The header is the line that names the columns which the caller expects, so nothing is guessed. All
of this looks only at the *head*: the file's first HEAD_LINES lines.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from statistics import median_low
from typing import Any, NamedTuple

from partree.data.dialect import Dialect
from partree.data.readers.text_rows import RowRules
from partree.data.schema import fold
from partree.errors import InputError

HEAD_LINES = 100

_HEAD_CELLS = 50_000  # a wide file shows enough in its first few rows
_LEAST_HEAD_ROWS = 4
_DELIMITERS = ",;\t|"
# Letters that R and its like write without quotes: in marks, booleans, exponents and timestamps.
_BARE_LETTERS = re.compile(r"\b(NA|NaN|Inf|TRUE|FALSE|true|false)\b|(?<=\d)[eETZ]")
_LETTER = re.compile(r"[^\W\d_]")


class Header(NamedTuple):
    """What the head of a text file shows about its layout."""

    delimiter: str
    lines: int  # up to and including the header
    cells: list[str]  # one for each cell of a row
    is_aligned: bool = False  # by spaces, so that a run of them is one separator
    quotes_all_words: bool = False  # as R does, so that a bare NA is no word


def read_head(
    head: list[str], expected: Collection[str], dialect: Dialect
) -> tuple[Header, list[list[str]]]:
    """Return the file's header, and those rows of the head that have the header's width."""
    is_aligned = dialect.delimiter == " " and _is_aligned(head)
    head = _without_padding(head) if is_aligned else head
    if dialect.no_header:
        header = number_columns(head, dialect.delimiter)
    else:
        header = find_header(head, expected, dialect.delimiter)
    below = head[header.lines :]
    with csv_rows(below, header.delimiter) as reader:
        filled = (row for row in reader if any(map(str.strip, row)))
        rows = list(islice(filled, _HEAD_CELLS // (len(header.cells) + 1) + _LEAST_HEAD_ROWS))
    names = head[header.lines - 1] if header.lines and not dialect.no_header else ""
    body = "".join(below[: reader.line_num]).lstrip()
    is_quoted = _quotes_all_words(names + body, header.delimiter)
    if is_quoted and names and body[:1] == '"' and _start_with_row_names(rows, len(header.cells)):
        header = header._replace(cells=["", *header.cells])
    # A quoted header alone says nothing about words that first come far below it.
    quotes_all_words = is_quoted and ('"' in body or "NA" in body)
    header = header._replace(is_aligned=is_aligned, quotes_all_words=quotes_all_words)
    return header, [row for row in rows if len(row) == len(header.cells)]


def find_header(head: list[str], expected: Collection[str], delimiter: str | None) -> Header:
    """Find the line, and the separator, that give most of the expected column names.

    Only a line with more filled cells than all above it can be the header. Ties go to a line that
    splits cleanly into several cells, and then to the fuller one.
    """
    in_use = [each for each in _DELIMITERS if each == "," or any(each in line for line in head)]
    delimiters = delimiter or in_use
    wanted = set(map(fold, expected))
    best, best_merit = Header(",", 0, []), (0, False, 0)
    for delimiter in delimiters:
        with csv_rows(head, delimiter) as reader:
            fullest = 0
            for row in reader:
                if len(row) <= fullest:
                    continue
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
    """Make up a header of 1, 2, 3... for a file that has none.

    Lines with no separator above the rows are skipped as titles.
    """
    found = []
    for each in delimiter or _DELIMITERS:
        with csv_rows(head, each) as reader:
            rows, start = [], 0  # each row is (its first line, its cells, its last filled cell)
            for row in reader:
                if filled := [place for place, cell in enumerate(row, 1) if cell.strip()]:
                    rows.append((start, len(row), filled[-1]))
                start = reader.line_num
        width = median_low([size for _, size, _ in rows] or [0])
        start = next((start for start, size, last in rows if last > 1 or size == width), 0)
        used = max((last for _, size, last in rows if size == width), default=0)
        cells = [str(place) for place in range(1, width + 1)]
        if used < width:  # a separator at the end of every line starts no column
            cells[-1] = ""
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
    """Give a `csv.reader` that takes long cells."""
    usual_limit = csv.field_size_limit(2**26)
    try:
        yield csv.reader(
            lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict
        )
    finally:
        csv.field_size_limit(usual_limit)


def _is_aligned(head: list[str]) -> bool:
    """Whether there are runs of spaces, and the rows are as even without them as with them."""

    def rows_of_usual_width(lines: list[str]) -> int:
        with csv_rows(lines, " ") as reader:
            return max(Counter(len(row) for row in reader if any(row)).values(), default=0)

    bare = _without_padding(head)
    return bare != head and rows_of_usual_width(bare) >= rows_of_usual_width(head)


def _without_padding(head: list[str]) -> list[str]:
    rules = RowRules(" ")
    return [rules.without_padding(line.encode()).decode() for line in head]


def _start_with_row_names(rows: list[list[str]], names: int) -> bool:
    """Return whether rows start with a unique name that has no heading, as R writes them."""
    whole = rows[:-1] or rows  # the last may be cut short, or be a footer
    are_longer = all(len(row) == names + 1 for row in whole) and any(row[-1] for row in whole)
    return are_longer and len({row[0] for row in whole}) == len(whole)


def _quotes_all_words(text: str, delimiter: str) -> bool:
    """Return whether the text has quoted cells, and no bare word but NA, TRUE and their like."""
    if '"' not in text:
        return False
    bare = RowRules(delimiter).without_quoted_cells(text.encode()).decode()
    closed = bare.partition('"')[0]  # the last cell may go on below these lines
    return bare != text and not _LETTER.search(_BARE_LETTERS.sub("", closed))


def _without_spare_cells(header: Header, below: list[str]) -> Header:
    """Drop the header's trailing empty cells, if the rows do not have them."""
    with csv_rows(below, header.delimiter) as reader:
        width = next((len(row) for row in reader if "".join(row).strip()), len(header.cells))
    return header if any(header.cells[width:]) else header._replace(cells=header.cells[:width])
