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
from itertools import combinations, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from partree.data.dialect import Dialect
from partree.data.readers.header import HEAD_LINES, csv_rows, find_header, number_columns
from partree.data.source import Batch, Source, batch_rows, window
from partree.errors import InputError

_BLOCK_BYTES = 2**20  # Arrow reads up to 32 blocks ahead, and a row must fit in one
_BLOCK_ROWS = 256  # of a wide file, since each block costs some calls for each column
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

    def __init__(
        self, path: Path, expected: Collection[str], dialect: Dialect, content: bytes | None = None
    ) -> None:
        """`content` stands in for the file's own."""
        self._path = path
        self._content = content
        self._encoding = dialect.encoding or "utf-8"
        self._has_names = not dialect.no_header
        with self._explaining_errors(), self._open_text() as text:
            head = list(islice(text, dialect.skip_rows, dialect.skip_rows + HEAD_LINES + 1))
            if any("\0" in line for line in head[:1]):
                raise UnicodeError
            if dialect.no_header:
                header = number_columns(head[:HEAD_LINES], dialect.delimiter)
            else:
                header = find_header(head[:HEAD_LINES], expected, dialect.delimiter)
        if not header.cells:
            raise InputError(f"{path} is empty{' after --skip-rows' * bool(dialect.skip_rows)}")
        self._header = header._replace(lines=dialect.skip_rows + header.lines)
        # A column with no name is a frame's index, or what a trailing separator leaves.
        super().__init__(str(path), [cell for cell in header.cells if cell])
        self._places = {cell: place for place, cell in enumerate(header.cells)}
        self._has_rows = len(head) > header.lines
        longest = max(map(len, head))
        many_rows = min(_BLOCK_ROWS * longest, 4 * _BLOCK_BYTES)
        self._block_bytes = max(_BLOCK_BYTES, many_rows, 4 * longest)
        self._quotes_are_checked = False

    def name_columns(
        self, header: Sequence[str], optional: dict[str, str], needed: Sequence[str]
    ) -> None:
        if self._has_names:
            return
        layouts = (
            [name for name in header if name not in absent]
            for count in range(len(optional), -1, -1)
            for absent in combinations(optional, count)
        )
        # A last column that is empty may be no more than a separator at the end of each line.
        widths = (len(self.columns), len(self._header.cells))
        names, *others = [each for each in layouts if len(each) in widths] or [[]]
        roles = " and the ".join(optional.values())
        if not names:
            raise InputError(
                f"{self.name} has no header and {len(self.columns)} columns. The training data had "
                f"{len(header)}, with the {roles}"
            )
        for other in others:
            places = [{name: place for place, name in enumerate(own)} for own in (names, other)]
            if all(places[0].get(name) == places[1].get(name) for name in needed):
                continue
            if len(other) == len(names):
                raise InputError(
                    f"{self.name} has no header and {len(names)} of the training data's "
                    f"{len(header)} columns, so it is unclear which of the {roles} it lacks. Give "
                    "it all of those, or to predict, none"
                )
            raise InputError(
                f"{self.name} has no header and an empty last column, so it is unclear whether it "
                f"has the {roles}. Remove any separators from the ends of its lines"
            )
        self.columns, self._places = list(names), {name: place for place, name in enumerate(names)}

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
            encoding=self._encoding,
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
            closing(pyarrow.csv.open_csv(self._open(), reading, parsing, converting)) as reader,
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
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        return io.TextIOWrapper(self._open(), encoding, newline="")

    def _open(self) -> Any:
        if self._content is not None:
            return pa.BufferReader(self._content)
        is_packed = self._path.suffix.lower() == ".gz"
        return pa.input_stream(self._path, "gzip" if is_packed else "detect")

    @contextmanager
    def _explaining_errors(self, ragged: Sequence[Any] = ()) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, OSError, csv.Error, pa.ArrowException) as error:
            reason = str(error).strip().partition("\n")[0][:200]
            if isinstance(error, UnicodeError) or "invalid UTF8" in reason:
                raise InputError(
                    f"{self._path} is not {self._encoding.upper()} text. Name its encoding, as in "
                    "--encoding cp1252 or --encoding utf-16"
                ) from None
            if ragged:
                reason = _describe(ragged[0])
            elif "straddl" in reason:
                reason = f"a quote is not closed, or a row has over {self._block_bytes:,} bytes"
            raise InputError(f"cannot read {self._path}: {reason}") from None


def _describe(row: Any) -> str:
    first, *others = row.text.splitlines()
    cells = f"{row.actual_columns} cell{'s' * (row.actual_columns > 1)}"
    hint = (
        "Is a quote in it not closed?"
        if others
        else "Correct it, or see --delimiter and --skip-rows"
    )
    return f"the row {first[:200]!r} has {cells}, and the header has {row.expected_columns}. {hint}"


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
