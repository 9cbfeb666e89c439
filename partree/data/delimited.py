"""Delimited text, streamed by Arrow with every cell as text.

Not by DuckDB: its reader keeps the file in memory, refuses mixed line ends, and silently loses
rows after a quote that is never closed or a line break in the header.
"""

import atexit
import csv
import io
import time
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from partree.data.header import HEAD_LINES, csv_rows, find_header
from partree.data.source import Batch, Source, batch_rows, window
from partree.errors import InputError

_BLOCK_BYTES = 2**20  # Arrow reads up to 32 blocks ahead, and a row must fit in one
_BATCH_BYTES = 2**26
_callbacks: weakref.WeakSet[Any] = weakref.WeakSet()  # that Arrow still holds


@atexit.register
def _let_arrow_finish() -> None:
    """Its reading thread takes the GIL to drop a callback, which aborts an exiting Python."""
    deadline = time.monotonic() + 0.5
    while _callbacks and time.monotonic() < deadline:
        time.sleep(0.001)


class DelimitedFile(Source):
    is_text = True

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        self._path = path
        with self._explaining_errors(), self._open_text() as text:
            head = list(islice(text, HEAD_LINES + 1))
            self._header = find_header(head[:HEAD_LINES], expected)
        if not self._header.cells:
            raise InputError(f"{path} is empty")
        # A column with no name is a frame's index, or what a trailing separator leaves.
        super().__init__(str(path), [cell for cell in self._header.cells if cell])
        self._places = {cell: place for place, cell in enumerate(self._header.cells)}
        self._has_rows = len(head) > self._header.lines
        self._block_bytes = max(_BLOCK_BYTES, 4 * max(map(len, head)))
        self._quotes_are_checked = False

    def type_of(self, column: str) -> pa.DataType:
        return pa.string()

    def count_rows(self) -> int:
        return sum(map(len, self._blocks()))

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        places = [self._places[name] for name in columns]
        held: list[pa.RecordBatch] = []
        rows = size = 0
        for block in window(self._blocks(), start, stop):
            held.append(block.select(places))
            rows, size = rows + len(block), size + held[-1].get_total_buffer_size()
            if rows >= batch_rows(len(columns)) or size >= _BATCH_BYTES:
                yield _joined(held)
                held, rows, size = [], 0, 0
        if held:
            yield _joined(held)

    def _blocks(self) -> Iterator[pa.RecordBatch]:
        """In a file of one column an empty line is a missing value. In any other it is no row."""
        if not self._has_rows:
            return
        header, ragged = self._header, list[Any]()
        names = list(map(str, range(len(header.cells))))

        def on_ragged_row(row: Any) -> str:
            if not row.text.replace(header.delimiter, "").replace('""', "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        _callbacks.add(on_ragged_row)
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=self._block_bytes,
            skip_rows=header.lines,
            column_names=names,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=header.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=len(names) > 1,
            invalid_row_handler=on_ragged_row,
        )
        converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with (
            self._explaining_errors(ragged),
            closing(pyarrow.csv.open_csv(self._path, reading, parsing, converting)) as reader,
        ):
            for block in reader:
                if not self._quotes_are_checked and any(map(self._may_hold_rows, block.columns)):
                    self._check_quotes()
                yield _without_empty_rows(block) if len(names) > 1 else block

    def _may_hold_rows(self, cells: pa.Array) -> bool:
        """Arrow lets a quote that is never closed take in the rows below it."""
        if not (_contains(cells, b"\n") or _contains(cells, b"\r")):
            return False
        separators = pc.count_substring(cells, self._header.delimiter)
        wide = cells.filter(pc.greater_equal(separators, len(self._header.cells) - 1))
        return bool(pc.match_substring_regex(wide, r"[\r\n]").true_count)

    def _check_quotes(self) -> None:
        line = self._header.lines
        with self._open_text() as text:
            body = islice(text, self._header.lines, None)
            with csv_rows(body, self._header.delimiter, strict=True) as reader:
                try:
                    for _ in reader:
                        line = self._header.lines + reader.line_num
                except csv.Error:
                    raise InputError(
                        f"cannot read {self._path}: a quote on line {line + 1:,} is not closed at "
                        'the end of its cell. Inside a quoted cell, write " as ""'
                    ) from None
        self._quotes_are_checked = True

    def _open_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.input_stream(self._path), encoding="utf-8-sig", newline="")

    @contextmanager
    def _explaining_errors(self, ragged: Sequence[Any] = ()) -> Iterator[None]:
        try:
            yield
        except (UnicodeDecodeError, OSError, csv.Error, pa.ArrowException) as error:
            reason = str(error).strip().splitlines()[0][:200]
            if isinstance(error, UnicodeDecodeError) or "invalid UTF8" in reason:
                raise InputError(f"{self._path} is not UTF-8 text: save it as UTF-8 CSV") from None
            if ragged:
                reason = _describe(ragged[0])
            elif "straddl" in reason:
                reason = f"a quote is not closed, or a row has over {self._block_bytes:,} bytes"
            raise InputError(f"cannot read {self._path}: {reason}") from None


def _describe(row: Any) -> str:
    first, *others = row.text.splitlines()
    cells = f"{row.actual_columns} cell{'s' * (row.actual_columns > 1)}"
    hint = ". Is a quote in it not closed?" if others else ""
    return f"the row {first[:200]!r} has {cells}, and the header has {row.expected_columns}{hint}"


def _without_empty_rows(block: pa.RecordBatch) -> pa.RecordBatch:
    is_empty = True
    for cells in block.columns:
        is_blank = pc.or_(pc.equal(pc.binary_length(cells), 0), pc.ascii_is_space(cells))
        is_empty = pc.and_(is_blank, is_empty)
        if not is_empty.true_count:
            return block
    return block.filter(pc.invert(is_empty))


def _joined(blocks: list[pa.RecordBatch]) -> Batch:
    return [_unquoted(cells.combine_chunks()) for cells in pa.Table.from_batches(blocks).columns]


def _unquoted(cells: pa.Array) -> pa.Array:
    """Arrow keeps quotes that stand after a space, as in: 1, "red"."""
    if not _contains(cells, b' "'):
        return cells
    return pc.replace_substring_regex(cells, r'^ +"([^"]*)" *$', r"\1")


def _contains(cells: pa.Array, text: bytes) -> bool:
    """A quick look at all the cells' bytes together."""
    data = cells.buffers()[-1]
    return data is not None and text in data.to_pybytes()
