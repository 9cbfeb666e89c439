"""Weka's ARFF files, whose header declares each column's kind."""

import io
from pathlib import Path

import arff
import pyarrow as pa

from partree.data.dialect import Dialect
from partree.data.frames import Frame
from partree.errors import InputError


def open_arff(path: Path, dialect: Dialect) -> Frame:
    try:
        with io.TextIOWrapper(pa.input_stream(path), dialect.encoding or "utf-8-sig") as text:
            document = arff.load(text)
    except UnicodeError:
        raise InputError(f"cannot decode {path}: name its encoding with --encoding") from None
    except (arff.ArffException, OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as ARFF: {error}") from None
    columns = {}
    for place, (name, kind) in enumerate(document["attributes"]):
        is_number = kind in ("NUMERIC", "REAL", "INTEGER")
        cells = [row[place] for row in document["data"]]
        columns[name] = pa.array(cells, pa.float64() if is_number else pa.string())
    return Frame(columns, str(path))
