"""Delimited text, read in blocks of whole rows, which ranks and threads parse side by side."""

import codecs
import copy
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Self

import pyarrow as pa

from partree.data.dialect import Dialect
from partree.data.readers.header import HEAD_LINES, csv_rows, read_head
from partree.data.readers.text_bytes import Body, TextBytes
from partree.data.readers.text_cells import BlockParser, number_type, wrong_encoding
from partree.data.readers.text_rows import RowRules
from partree.data.readers.text_source import TextSource
from partree.data.source import Batch, Extent, window
from partree.errors import InputError

_BLOCK_BYTES = 2**22
_BLOCK_ROWS = 2**17
_LEAST_BLOCK_ROWS = 2**10  # of a wide file, since each block costs some calls for each column
_MOST_BLOCK_BYTES = 2**26
_LONGEST_ROW = 2**20
_LIBSVM_ROW = re.compile(r"[-+.,\de]+( +qid:\d+)?([ \t]+\d+:[-+.\de]+)+\s*(#.*)?", re.I | re.S)


class DelimitedFile(TextSource):
    """A CSV file or its like. Opening it reads only its head, and any footer to skip."""

    def __init__(self, path: Path, expected: Collection[str], dialect: Dialect) -> None:
        self._path, self._encoding = path, dialect.encoding or "utf-8"
        with self._explaining_errors():
            text = TextBytes(path, self._encoding)
            start, lines = _head_of(text, dialect.skip_rows)
            head = [line.decode(text.encoding) for line in lines]
            _refuse_other_formats(path, head, dialect)
            header, first_rows = read_head(head, expected, dialect)
            blanks = f'{header.delimiter} \t\r\n"'.encode()
            footer = dialect.skip_footer
            stop = text.start_of_last_lines(footer, blanks) if footer else None
        if not header.cells:
            after = " after --skip-rows" if dialect.skip_rows else ""
            raise InputError(f"{path} is empty{after}")
        start += sum(map(len, lines[: header.lines]))
        header = header._replace(lines=dialect.skip_rows + header.lines)
        super().__init__(str(path), header, not dialect.no_header)
        # The marks of --na are compared with text, and -999 is not the same text as -999.000.
        self._first_rows = [] if dialect.na else first_rows
        longest_row = max(_LONGEST_ROW, 4 * max(map(len, lines)))
        self._body = Body(text, RowRules(header.delimiter), start, stop, longest_row)
        row_bytes = sum(map(len, lines)) // len(lines) + 1
        usual = min(_BLOCK_ROWS * row_bytes, _BLOCK_BYTES)
        self._block_bytes = min(max(usual, _LEAST_BLOCK_ROWS * row_bytes), _MOST_BLOCK_BYTES)

    def extent(self) -> Extent:
        if self._body.text.is_packed:
            return Extent(self._body.text.file_size, "packed bytes")
        return Extent(self._body.size(), "bytes")

    def part(self, start: int, stop: int) -> Self:
        own = copy.copy(self)
        with self._explaining_errors():
            own._body = self._body.part(start, stop)
        return own

    def count_rows(self) -> int:
        return sum(map(len, self._parsed([0], {})))

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        places = [self._places[name] for name in columns]
        as_text = {self._places[name] for name in columns if name not in self._may_be_numbers}
        maybe_numeric = [place for place in places if place not in as_text]
        first_cells = list(zip(*self._first_rows, strict=True))
        arrow_types = {
            place: number_type(first_cells[place]) for place in maybe_numeric if first_cells
        }
        numbers = {
            place: arrow_type for place, arrow_type in arrow_types.items() if arrow_type is not None
        }
        distinct = list(dict.fromkeys(places))  # a column and its copy have one place
        for block in window(self._parsed(distinct, numbers), start, stop):
            cells = dict(zip(distinct, block.columns, strict=True))
            yield [cells[place] for place in places]

    def line_of(self, column: str, word: str) -> int | None:
        place, parser = self._places[column], BlockParser(self._body, self._header, [], {})
        with self._explaining_errors():
            for block in self._body.blocks(self._block_bytes):
                if word.encode() not in (data := parser.as_utf8(block)):
                    continue
                lines, above = io.StringIO(data.decode(errors="replace"), newline=""), 0
                with csv_rows(lines, self._header.delimiter) as reader:
                    for row in reader:
                        if place < len(row) and row[place].strip() == word:
                            return self._body.text.line_number(block.offset) + above
                        above = reader.line_num
        return None

    def _parsed(
        self, places: list[int], numbers: dict[int, pa.DataType]
    ) -> Iterator[pa.RecordBatch]:
        """Yield blocks of the columns at `places`, in the types of `numbers` where they fit."""
        parser = BlockParser(self._body, self._header, places, numbers)
        with self._explaining_errors():
            yield from self._workers.stream(parser.parse, self._body.blocks(self._block_bytes))

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise wrong_encoding(str(self._path), self._encoding) from None
        except (OSError, csv.Error, pa.ArrowException) as error:
            reason = str(error).strip().partition("\n")[0][:200]
            raise InputError(f"cannot read {self._path}: {reason}") from None


def _head_of(text: TextBytes, skipped: int) -> tuple[int, list[bytes]]:
    """Return the offset and the first lines of the text, past `skipped` lines and any BOM."""
    with closing(text.lines()) as lines:
        start = sum(map(len, islice(lines, skipped)))
        head = list(islice(lines, HEAD_LINES))
    if head and not start and text.encoding == "utf-8" and head[0].startswith(codecs.BOM_UTF8):
        return len(codecs.BOM_UTF8), [head[0].removeprefix(codecs.BOM_UTF8), *head[1:]]
    return start, head


def _refuse_other_formats(path: Path, head: list[str], dialect: Dialect) -> None:
    """Refuse libsvm files, and text with NULs, which is likely to be UTF-16."""
    if head and "\0" in head[0]:
        raise UnicodeError
    rows = [line for line in head if line.strip() and not line.startswith("#")]
    if rows and not dialect.delimiter and all(map(_LIBSVM_ROW.fullmatch, rows[:3])):
        raise InputError(
            f"{path} is in the libsvm (SVMlight) format. Save it as CSV or Parquet, or in Python "
            "pass what sklearn.datasets.load_svmlight_file gives to an estimator"
        )
