"""Parse a block of delimited rows into columns of cells, with Arrow."""

import codecs
import re
from collections.abc import Mapping, Sequence
from itertools import filterfalse, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from partree.data.inference.ordered import EXACT_INTEGERS
from partree.data.inference.words import BLANKS, MISSING_MARKS
from partree.data.readers.header import Header
from partree.data.readers.text_bytes import Body, TextBlock
from partree.data.readers.text_rows import Bytes, count_lines
from partree.errors import InputError

_FAILED_COLUMN = re.compile(r"In CSV column #(\d+)")
_NOT_NUMBERS = {*BLANKS, "NaN", *MISSING_MARKS, *map(str.upper, MISSING_MARKS)}
_CELLS_TRIED = 32
_PLAIN_CELLS = {
    pa.int64(): r"-?\d{1,15}",
    pa.float64(): r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?",
}
_PLAIN_COLUMNS = {
    arrow_type: re.compile(rf"(?:{cell}\n)+", re.ASCII) for arrow_type, cell in _PLAIN_CELLS.items()
}
_NO_THOUSANDS = re.compile(r"\.(?!\d{3}\b)")  # a point that cannot stand between thousands


def number_type(first_cells: Sequence[str]) -> pa.DataType | None:
    """Return int64 or float64 if a column that starts with these cells is likely to parse so."""
    filled = filterfalse(_NOT_NUMBERS.__contains__, first_cells)
    cells = "\n".join(islice(filled, _CELLS_TRIED)) + "\n"
    if _PLAIN_COLUMNS[pa.int64()].fullmatch(cells):
        return pa.int64()
    is_plain = _PLAIN_COLUMNS[pa.float64()].fullmatch(cells) and _NO_THOUSANDS.search(cells)
    return pa.float64() if is_plain else None


class BlockParser:
    """Parses blocks of rows.

    An empty line is skipped, but in a file of one column it is missing.
    """

    def __init__(
        self, body: Body, header: Header, places: Sequence[int], numbers: Mapping[int, pa.DataType]
    ) -> None:
        """The parser will give the columns at `places`, in the types of `numbers` where it can."""
        self._body, self._header, self._width = body, header, len(header.cells)
        self._wanted = list(map(str, places))
        self._numbers = {str(place): arrow_type for place, arrow_type in numbers.items()}

    def parse(self, block: TextBlock) -> pa.RecordBatch:
        """Parse a block without its blank rows, or raise an InputError that names the bad line."""
        rules, data = self._body.rules, self.as_utf8(block)
        cells = self._columns(data, block)
        is_suspect = self._width > 1 and (cells is None or _has_blank_row(cells))
        if is_suspect and (kept := rules.without_blank_rows(data)) is not data:
            cells = self._columns(kept + b"\n", block)  # Arrow refuses no bytes at all
        rows = len(cells[0]) if cells else 0
        if b'"' in data and count_lines(data) > rows:
            place = rules.first_runaway_quote(block.data, self._width)
            if place is not None:
                raise self._body.open_quote(block.offset + place)
        if cells is None:
            raise self._ragged_row(data, block)
        if b'"' in data and b' "' in data:
            cells = list(map(_unquoted, cells))
        return pa.RecordBatch.from_arrays(cells, self._wanted)

    def as_utf8(self, block: TextBlock) -> Bytes:
        """Return the block in UTF-8, without any spaces that align it. Its lines stay the same."""
        data = block.data if self._body.text.encoding == "utf-8" else self._decoded(block).encode()
        return self._body.rules.without_padding(data) if self._header.is_aligned else data

    def _columns(self, data: Bytes, block: TextBlock) -> list[pa.Array] | None:
        """Parse the wanted columns, or return None if a row has the wrong number of cells.

        If a column does not parse as the numbers that were hoped for, the block is read again as
        text.
        """
        numbers = dict(self._numbers)
        if any(x in data and b"0" + x in data for x in (b"x", b"X")):  # Arrow reads 0x1F as 31
            numbers = {
                name: arrow_type for name, arrow_type in numbers.items() if arrow_type != pa.int64()
            }
        try:
            cells = self._read(data, numbers)
            pairs = zip(self._wanted, cells, strict=True)
            if not (failed := [name for name, each in pairs if _needs_its_text(each)]):
                return cells
        except pa.ArrowInvalid as error:
            if not (column := _FAILED_COLUMN.match(str(error))):
                return None
            if column[1] not in numbers:
                self._decoded(block)
                raise
            failed = [column[1]]
        for name in failed:  # so that later blocks are not parsed twice
            self._numbers.pop(name, None)
        try:
            return self._read(data, {})
        except pa.ArrowInvalid:
            self._decoded(block)
            raise

    def _read(self, data: Bytes, numbers: dict[str, pa.DataType]) -> list[pa.Array]:
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=len(data) + len(codecs.BOM_UTF8),
            column_names=list(map(str, range(self._width))),
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._header.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=self._width > 1,
        )
        has_bare_marks = self._header.quotes_all_words and b"NA" in data
        converting = pyarrow.csv.ConvertOptions(
            include_columns=self._wanted,
            column_types=dict.fromkeys(self._wanted, pa.string()) | numbers,
            null_values=["NA"] if has_bare_marks else list(_NOT_NUMBERS),
            strings_can_be_null=has_bare_marks,
            quoted_strings_can_be_null=not has_bare_marks,
        )
        if data.startswith(codecs.BOM_UTF8):  # Arrow would drop it here, and in no other row
            data = codecs.BOM_UTF8 + data
        table = pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _decoded(self, block: TextBlock) -> str:
        """Decode the block, or raise an InputError that names the line with the bad bytes."""
        text = self._body.text
        try:
            return block.data.decode(text.encoding)
        except UnicodeDecodeError as error:
            line = text.line_number(block.offset + error.start)
            raise wrong_encoding(f"line {line:,} of {text.path}", text.encoding) from None

    def _ragged_row(self, data: Bytes, block: TextBlock) -> InputError:
        place, row, cells = self._body.rules.first_ragged(data, self._width)
        text = self._body.text
        line = text.line_number(block.offset) + count_lines(data[:place])
        first, *others = row.decode(errors="replace").splitlines()
        if others:
            hint = "Is a quote in it not closed?"
        elif cells == self._width + 1 and line == self._header.lines + 1:
            hint = "If rows start with row names, give that column a name. Or see --delimiter"
        else:
            hint = "Correct it, or see --delimiter, --skip-rows and --skip-footer"
        return InputError(
            f"cannot read {text.path}: on line {line:,}, the row {first[:200]!r} has {cells} "
            f"cell{'s' if cells > 1 else ''}, and the header has {self._width}. {hint}"
        )


def wrong_encoding(where: str, encoding: str) -> InputError:
    return InputError(
        f"{where} is not {encoding.upper()} text. Name its encoding, as in --encoding cp1252 or "
        "--encoding utf-16"
    )


def _needs_its_text(cells: pa.Array) -> bool:
    """Return whether parsing as floats lost a word such as -nan, or an integer's last digits."""
    if not pa.types.is_floating(cells.type):
        return False
    values = cells.to_numpy(zero_copy_only=False)
    return bool(np.count_nonzero(np.abs(values) < EXACT_INTEGERS) + cells.null_count < len(cells))


def _has_blank_row(columns: list[pa.Array]) -> bool:
    """Return whether some row is null or white space in all of these columns."""
    if any(not (each.null_count or pa.types.is_string(each.type)) for each in columns):
        return False
    are_blank = True
    for cells in columns:
        is_blank = cells.is_null()
        if pa.types.is_string(cells.type):
            is_space = pc.or_(pc.equal(pc.binary_length(cells), 0), pc.ascii_is_space(cells))
            is_blank = pc.or_kleene(is_blank, is_space)
        are_blank = pc.and_(is_blank, are_blank)
        if not are_blank.true_count:
            return False
    return True


def _unquoted(cells: pa.Array) -> pa.Array:
    """Remove the quotes that Arrow keeps where they follow a space, as in: 1, "red"."""
    if not pa.types.is_string(cells.type):
        return cells
    return pc.replace_substring_regex(cells, r'^ +"([^"]*)" *$', r"\1")
