"""Write batches of rows as CSV or Parquet."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet

from partree.data.source import Batch
from partree.data.writers.csv_text import CsvText
from partree.errors import InputError
from partree.outputs import check_writable, replacing

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}


def names_text_file(path: Path) -> bool:
    return bool(path.suffix) and path.suffix.lower() in _DELIMITERS


def check_table_path(path: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that has an unknown suffix, cannot be written, or is one of the `inputs`."""
    if path is not None:
        if path.suffix.lower() not in (*_DELIMITERS, ".parquet"):
            raise InputError(f"cannot write {path}: its name must end in .csv, .tsv or .parquet")
        check_writable(path, inputs)


def write_table(
    path: Path | None,
    schema: pa.Schema,
    batches: Iterable[Batch],
    has_header: bool = True,
    raw_text: bool = False,
) -> None:
    """Write batches in the format of the path's suffix, or with no path as CSV to standard output.

    `raw_text` is as for `CsvText`. Parquet always holds the text as it is.
    """
    with nullcontext(sys.stdout.buffer) if path is None else replacing(path) as file:
        write_rows(file, path, schema, batches, has_header, raw_text)


def write_rows(
    file: BinaryIO,
    output: Path | None,
    schema: pa.Schema,
    batches: Iterable[Batch],
    has_header: bool,
    raw_text: bool,
) -> None:
    """Write as `write_table` does, to an open file that is all or part of `output`."""
    suffix = output.suffix.lower() if output else ""
    if suffix != ".parquet":
        text = CsvText(str(output or "the output"), _DELIMITERS.get(suffix, ","), raw_text)
        _write_text(file, text, schema, batches, has_header)
        return
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for batch in batches:
            writer.write_batch(pa.record_batch(batch, schema))


def _write_text(
    file: BinaryIO, text: CsvText, schema: pa.Schema, batches: Iterable[Batch], has_header: bool
) -> None:
    # The header waits for the first batch, so that bad input leaves no output.
    unwritten = text.of_rows([schema.names]) if has_header else b""
    for batch in batches:
        file.write(unwritten + text.of_columns(batch, schema.names))
        unwritten = b""
    file.write(unwritten)
    file.flush()
