"""Find the line of a cell that is about to be refused."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from partree.data.dialect import Dialect
from partree.data.readers.files import open_file
from partree.data.schema import match_names
from partree.errors import InputError


def place_of_cell(
    expected: Collection[str], dialect: Dialect, column: str, word: str, source: str
) -> str:
    """Return "line N of FILE" for a cell, or only the source's name if no line is found.

    The file is opened anew, since the cell may be among another rank's rows. With its first two
    arguments bound, this is a `Locator`.
    """
    with suppress(InputError, OSError):
        file = open_file(Path(source), expected, dialect)
        if line := file.line_of(match_names([column], file.columns, source)[0], word):
            return f"line {line:,} of {source}"
    return source
