"""Read a text file's bytes in blocks of whole rows, starting at any place in the file.

A file is *packed* if it is compressed, or in an encoding such as UTF-16 that must be recoded first.
A packed file can only be read from its start.
"""

import io
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from partree.data.readers.text_rows import Bytes, RowRules, count_lines
from partree.errors import InputError

# In these, a byte that looks like a quote, a separator or a line end always is one.
_CUTTABLE_ENCODINGS = ("utf-8", "ascii", "cp125", "iso8859", "mac-", "koi8")
_PACKED_SUFFIXES = (".gz", ".bz2", ".lz4", ".zst")
_STEP_BYTES = 2**16


class TextBlock(NamedTuple):
    offset: int
    data: Bytes  # whole rows, each with its line end


class TextBytes:
    """A file's bytes. Offsets are those of the file or, if it is packed, of its unpacked text."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self._file_encoding = path, encoding
        self._is_recoded = not encoding.startswith(_CUTTABLE_ENCODINGS)
        self.encoding = "utf-8" if self._is_recoded else encoding.removesuffix("-sig")
        self.is_packed = self._is_recoded or path.suffix.lower() in _PACKED_SUFFIXES
        self.file_size = path.stat().st_size

    def lines(self, start: int = 0) -> Generator[bytes, None, None]:
        # Latin-1 maps bytes to characters one to one, so this only finds the line ends.
        with io.TextIOWrapper(self.open_at(start), "latin-1", newline="") as text:
            yield from (line.encode("latin-1") for line in text)

    def line_number(self, offset: int) -> int:
        """Return the line, from 1, that has this offset. It reads the file up to there."""
        lines, last = 1, b""
        with self.open_at(0) as stream:
            while offset and (data := stream.read(min(offset, 2**22))):
                lines += count_lines(last + data) - count_lines(last)
                offset, last = offset - len(data), data[-1:]
        return lines

    def start_of_last_lines(self, count: int, blanks: bytes) -> int:
        """Return the offset of the last `count` lines, or 0 if the file has no others.

        Lines at the very end that hold only the bytes in `blanks` are not counted.
        """
        reach = _STEP_BYTES
        while True:
            start = offset = 0 if self.is_packed else max(self.file_size - reach, 0)
            starts, blank_starts = deque[int](maxlen=count + 1), deque[int](maxlen=count)
            for line in self.lines(start):
                if line.strip(blanks):
                    starts.extend([*blank_starts, offset])
                    blank_starts.clear()
                else:
                    blank_starts.append(offset)
                offset += len(line)
            if len(starts) > count:
                return starts[1]
            if not start:
                return 0
            reach *= 4

    def open_at(self, start: int) -> Any:
        is_gzip = self.path.suffix.lower() == ".gz"
        stream = pa.input_stream(self.path, "gzip" if is_gzip else "detect")
        if self._is_recoded:
            stream = pa.transcoding_input_stream(stream, self._file_encoding, "utf-8")
        if not self.is_packed:
            stream.seek(start)
        while self.is_packed and start and (skipped := stream.read(min(start, 2**22))):
            start -= len(skipped)
        return stream

    def read(self, start: int, stop: int) -> bytes:
        with self.open_at(start) as stream:
            return bytes(stream.read(stop - start))


class Body(NamedTuple):
    """The rows of a file, between its header and any footer."""

    text: TextBytes
    rules: RowRules
    start: int
    stop: int | None  # None: the file's end
    longest_row: int  # bytes. A quote that stays open for longer is refused

    def blocks(self, step: int) -> Iterator[TextBlock]:
        """Yield the rows in blocks of about `step` bytes. A last row with no line end gets one."""
        offset, rest = self.start, b""
        with self.text.open_at(self.start) as stream:
            while True:
                wanted = step if self.stop is None else min(step, self.stop - offset - len(rest))
                # Filled and cut in place, since each copy would cost a tenth of the parsing.
                data = bytearray(len(rest) + max(wanted, 0))
                data[: len(rest)] = rest
                if wanted <= 0 or not (got := stream.readinto(memoryview(data)[len(rest) :])):
                    break
                del data[len(rest) + got :]
                end = self.rules.end_of_rows(data)
                rest = bytes(data[end:])
                del data[end:]
                if end:
                    yield TextBlock(offset, data)
                offset += end
                if len(rest) > self.longest_row + step:
                    raise self._endless_row(offset)
        if rest:
            rest += b"\n"
            if self.rules.end_of_rows(rest) < len(rest):
                raise self.open_quote(offset)
            yield TextBlock(offset, rest)

    def part(self, start: int, stop: int) -> "Body":
        """Return the rows that start in this range of the body's bytes.

        Adjacent ranges share no row.
        """
        first, last = (self._row_from(self.start + place) for place in (start, stop))
        if last < first:
            raise self._endless_row(last)
        return self._replace(start=first, stop=last)

    def size(self) -> int:
        return max((self.text.file_size if self.stop is None else self.stop) - self.start, 0)

    def open_quote(self, offset: int) -> InputError:
        """Return the error for a quote at this offset that is not closed."""
        return InputError(
            f"cannot read {self.text.path}: a quote on line {self.text.line_number(offset):,} is "
            'not closed at the end of its cell. Inside a quoted cell, write " as ""'
        )

    def _row_from(self, offset: int) -> int:
        """Return the offset of the first row that starts at or after this one.

        A quoted cell longer than `longest_row` can mislead it. The rank that reads that cell's
        start then finds its last quote open, and refuses the file.
        """
        end = self.start + self.size()
        if not self.start < offset < end:
            return min(offset, end)
        start, outside = self._outside_quotes_before(offset)
        for reach in (_STEP_BYTES, self.longest_row):
            data = self.text.read(start, min(offset + reach, end))
            for row_end in self.rules.row_ends(data, outside):
                if offset <= start + row_end < start + len(data):  # the last CR may be half a CRLF
                    return start + row_end
            if offset + reach >= end:
                return end
        raise self._endless_row(offset)

    def _outside_quotes_before(self, offset: int) -> tuple[int, int]:
        """Look back from `offset` for a place that is known to be outside quotes.

        Return an offset in the file to read from, and that place's distance from it.
        """
        reach = _STEP_BYTES
        while True:
            start = max(offset - reach, self.start)
            data = self.text.read(start, offset)
            if start == self.start:
                return start, 0
            if (outside := self.rules.place_outside_quotes(data, 0, len(data))) is not None:
                return start, outside
            if reach >= self.longest_row and b'"' not in data:
                return offset - 2, 1
            reach *= 16

    def _endless_row(self, offset: int) -> InputError:
        return InputError(
            f"cannot read {self.text.path}: on line {self.text.line_number(offset):,}, a quote is "
            f"not closed, or a row has over {self.longest_row:,} bytes"
        )
