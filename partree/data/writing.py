"""Write batches of rows as CSV or Parquet."""

import csv
import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from partree.data.source import Batch
from partree.errors import InputError
from partree.outputs import check_writable, replacing

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}


def check_table_path(path: Path | None, inputs: Iterable[Path] = ()) -> None:
    if path is not None:
        if path.suffix.lower() not in (*_DELIMITERS, ".parquet"):
            raise InputError(f"cannot write {path}: its name must end in .csv, .tsv or .parquet")
        check_writable(path, inputs)


def write_table(
    path: Path | None, schema: pa.Schema, batches: Iterable[Batch], has_header: bool = True
) -> None:
    """The suffix picks the format. With no path, CSV goes to standard output."""
    if path is None:
        _write_text(sys.stdout.buffer, ",", schema, batches, has_header)
        return
    with replacing(path) as file:
        if path.suffix.lower() != ".parquet":
            _write_text(file, _DELIMITERS[path.suffix.lower()], schema, batches, has_header)
            return
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
            for batch in batches:
                writer.write_batch(pa.record_batch(batch, schema))


def _write_text(
    file: BinaryIO, delimiter: str, schema: pa.Schema, batches: Iterable[Batch], has_header: bool
) -> None:
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(schema.names)
    unwritten = (
        header.getvalue().encode() * has_header
    )  # held back, so that bad input leaves no output
    for batch in batches:
        # A float32's shortest digits would be read back as another float64.
        wide = [a.cast(pa.float64()) if pa.types.is_float32(a.type) else a for a in batch]
        file.write(unwritten + _as_text(pa.record_batch(wide, schema.names), delimiter))
        unwritten = b""
    file.write(unwritten)
    file.flush()


def _as_text(batch: pa.RecordBatch, delimiter: str) -> bytes:
    def render(quoting: str) -> bytes:
        text = io.BytesIO()
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=delimiter, quoting_style=quoting
        )
        pyarrow.csv.write_csv(batch, text, options)
        return text.getvalue()

    try:
        return render("none")
    except pa.ArrowInvalid:  # Arrow quotes all text or none, and some of this needs quotes
        return render("needed")
