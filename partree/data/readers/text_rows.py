"""Find where rows end in the bytes of delimited text, given that a quoted cell may hold line ends.

These rules are those of Arrow's parser. A quote opens a cell only at the cell's start. Inside, ""
is a quote, and a lone quote closes the cell. Any other quote is text.
"""

import re
from collections.abc import Iterator

Bytes = bytes | bytearray

_LINE_END = rb"(?:\r\n?|\n)"
_NEARBY_BYTES = 2**12


class RowRules:
    """The patterns for one delimiter. Unless a method says otherwise, `data` starts at a row."""

    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter.encode()
        separator = re.escape(self._delimiter)
        in_cell = rb"[^%b\r\n]" % separator
        # A quoted cell, a quote in the middle of a bare cell, and a row that is made of those.
        quoted = rb'(?<!%b)"(?:[^"]++|"")*+"' % in_cell
        stray = rb'(?<=%b)"' % in_cell
        row = rb'(?:[^"\r\n]++|%b|%b)*+%b' % (quoted, stray, _LINE_END)
        self._quoted, self._row = re.compile(quoted), re.compile(row)
        self._rows = re.compile(rb"(?:%b)*+" % row)
        self._line_end = re.compile(_LINE_END)
        # An odd number of quotes after other text either closes a cell, or is text in a bare one.
        self._surely_outside = re.compile(rb'[^"%b\r\n](?:"")*+"(?=[^"])' % separator)
        self._well_quoted = re.compile(rb'(?:[^"]++|%b(?!%b)|%b)*+' % (quoted, in_cell, stray))
        blank_cell = rb'(?:" *")?[%b]*+' % b" \t".replace(self._delimiter, b"")
        blank = rb"(?=[^\r\n])%b(?:%b%b)*+%b" % (blank_cell, separator, blank_cell, _LINE_END)
        self._blank_line = re.compile(rb"[\r\n]" + blank)
        self._blank_row = re.compile(rb"(?<![^\r\n])%b|(%b)" % (blank, quoted))
        self._padding = re.compile(rb"(%b)|(?<![^ \r\n]) ++| ++(?![^\r\n])" % quoted)

    def end_of_rows(self, data: Bytes) -> int:
        """Return where the last whole row ends.

        A CR at the very end may be half a CRLF, so it waits.
        """
        last_line = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        quote = data.rfind(b'"', 0, last_line)
        if quote < 0:
            return last_line
        # Only the lines around the last quote need the patterns, which are slow.
        start = self.place_outside_quotes(data, max(quote - _NEARBY_BYTES, 0), last_line) or 0
        stop = _end_of(self._line_end.search(data, quote))
        end = _end_of(self._rows.match(data, start, stop))
        if end == stop:
            return last_line
        return end if end > start else _end_of(self._rows.match(data, 0, stop))

    def place_outside_quotes(self, data: Bytes, start: int, stop: int) -> int | None:
        """Find a place in this range that is outside quotes, whatever comes before it."""
        found = self._surely_outside.search(data, start, stop)
        return found.end() if found else None

    def row_ends(self, data: Bytes, start: int = 0) -> Iterator[int]:
        """Yield the end of each row after `start`, which may be any place outside quotes."""
        while found := self._row.match(data, start):
            yield (start := found.end())

    def first_ragged(self, data: Bytes, width: int) -> tuple[int, Bytes, int]:
        """Find the first row that is neither blank nor this wide: its place, text and width."""
        start = 0
        for end in self.row_ends(data):
            row = data[start:end]
            cells = self._quoted.sub(b"", row).count(self._delimiter) + 1
            if cells != width and self.without_blank_rows(row).strip():
                return start, row, cells
            start = end
        raise ValueError("no row is ragged")

    def first_runaway_quote(self, data: Bytes, width: int) -> int | None:
        """Find an opening quote that was likely meant as text, and return its place or None.

        Such a quote takes in a line end and a row's worth of separators, and closes in mid-cell.
        """
        place = _end_of(self._well_quoted.match(data))
        while found := self._quoted.match(data, place):
            if self._line_end.search(found[0]) and found[0].count(self._delimiter) >= width - 1:
                return place
            place = _end_of(self._well_quoted.match(data, found.end()))
        return None

    def without_blank_rows(self, data: Bytes) -> Bytes:
        """Drop rows that have only separators, spaces and empty quoted cells.

        If no line looks like that, the result is `data` itself.
        """
        has_any = self._blank_line.search(b"\n" + data)
        return self._blank_row.sub(rb"\1", data) if has_any else data

    def without_padding(self, data: Bytes) -> Bytes:
        """Leave one space between cells, and none at either end of a line."""
        return self._padding.sub(rb"\1", data)

    def without_quoted_cells(self, data: Bytes) -> Bytes:
        return self._quoted.sub(b"", data)


def count_lines(data: Bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns


def _end_of(found: re.Match[bytes] | None) -> int:
    assert found is not None
    return found.end()
