"""CSV in which users' text stays text: one cell, and never a spreadsheet's formula."""

import csv
import io
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from partree.errors import InputError, warn

# After a sign or an @, it takes a bracket to call a function and a bar to call a program. So
# labels such as -1, +ve and "- 50000" are not formulas.
_FORMULA = r"(?s)^(=|[-+@].*[(|])"


class CsvText:
    """Renders the text of one CSV file.

    Unless `raw_text`, a cell that looks like a formula gets an apostrophe, with one warning.
    """

    def __init__(self, name: str, delimiter: str = ",", raw_text: bool = False) -> None:
        self._name, self._delimiter, self._raw_text = name, delimiter, raw_text
        self._has_warned = False

    def of_rows(self, rows: Iterable[Sequence[object]]) -> bytes:
        """Render a header, or a small table of Python values."""
        lines = []
        for row in rows:
            words = pa.array([cell if isinstance(cell, str) else None for cell in row], pa.string())
            guarded = self._guarded(words).to_pylist()
            line = io.StringIO()
            # The csv module quotes a carriage return only if its own line ending has one.
            writer = csv.writer(line, delimiter=self._delimiter, lineterminator="\r\n")
            writer.writerow(word or cell for word, cell in zip(guarded, row, strict=True))
            lines.append(line.getvalue().removesuffix("\r\n") + "\n")
        return "".join(lines).encode()

    def of_columns(self, columns: Sequence[pa.Array], names: Sequence[str]) -> bytes:
        """Render the rows of a batch, with no header."""
        cells = [self._writable(*each) for each in zip(columns, names, strict=True)]
        batch = pa.record_batch(cells, names)
        if len(cells) == 1 and _has_empty_text(cells[0]):  # readers skip an empty line
            return self._quoted(batch)
        try:
            return self._unquoted(batch)
        except pa.ArrowInvalid:  # some of its text needs quotes
            return self._quoted(batch)

    def _writable(self, column: pa.Array, name: str) -> pa.Array:
        """Convert a column to a type that Arrow writes faithfully, with its text guarded."""
        if pa.types.is_float32(column.type):  # its shortest digits would be read as another float64
            return column.cast(pa.float64())
        if pa.types.is_primitive(column.type):
            return column
        try:
            words = column.cast(pa.string())
        except pa.ArrowException:
            raise InputError(
                f"column {name!r} holds {column.type} values that a CSV cannot: write Parquet"
            ) from None
        return column if pa.types.is_decimal(column.type) else self._guarded(words)

    def _guarded(self, words: pa.Array) -> pa.Array:
        """Put an apostrophe before each word that looks like a formula."""
        # Labels repeat, and finding the distinct ones is quicker than matching every row.
        if self._raw_text or not pc.match_substring_regex(words.unique(), _FORMULA).true_count:
            return words
        is_formula = pc.match_substring_regex(words, _FORMULA)
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"in {self._name}, text such as {words.filter(is_formula)[0].as_py()!r} gets a "
                "leading apostrophe, so that a spreadsheet does not run it. Other programs, "
                "partree included, read the apostrophe as part of the text. For them, pass "
                "--raw-text"
            )
        return pc.if_else(is_formula, pc.binary_replace_slice(words, 0, 0, "'"), words)

    def _unquoted(self, batch: pa.RecordBatch) -> bytes:
        text = io.BytesIO()
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=self._delimiter, quoting_style="none"
        )
        pyarrow.csv.write_csv(batch, text, options)
        return text.getvalue()

    def _quoted(self, batch: pa.RecordBatch) -> bytes:
        """Render a batch, and quote the text of only those rows that need it.

        Arrow would quote all rows, so the bytes would depend on where batches end.
        """
        pattern = f'["\r\n{self._delimiter}]'
        if batch.num_columns == 1:
            pattern += "|^$"
        needs_quotes = pa.repeat(False, len(batch))
        for column in batch.columns:
            if pa.types.is_string(column.type):
                needs_quotes = pc.or_kleene(needs_quotes, pc.match_substring_regex(column, pattern))
        cells = []
        for column in batch.columns:
            words = column.cast(pa.string())
            if pa.types.is_string(column.type):
                escaped = pc.replace_substring(words, '"', '""')
                quoted = pc.binary_join_element_wise('"', escaped, '"', "")
                words = pc.if_else(needs_quotes.fill_null(False), quoted, words)
            cells.append(words.fill_null(""))
        lines = pc.binary_join_element_wise(*cells, self._delimiter)
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
        return bytes(text[0].as_buffer()) + b"\n"


def _has_empty_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) and pc.equal(column, "").true_count)
