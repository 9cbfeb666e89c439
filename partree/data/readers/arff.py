"""Weka's ARFF files, whose header declares each column's kind."""

import io
import re
from pathlib import Path

import arff
import pyarrow as pa

from partree.data.dialect import Dialect
from partree.data.readers.frames import Frame
from partree.errors import InputError

# To Weka it is one more word for a number, but the library would cut 1.7 to 1.
_INTEGER = re.compile(r"^(\s*@attribute\s.*\s)integer[ \t]*$", re.IGNORECASE | re.MULTILINE)


def open_arff(path: Path, dialect: Dialect) -> Frame:
    try:
        with io.TextIOWrapper(pa.input_stream(path), dialect.encoding or "utf-8-sig") as text:
            content = text.read()
    except UnicodeError:
        raise InputError(f"cannot decode {path}: name its encoding with --encoding") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    try:
        document = arff.loads(_INTEGER.sub(r"\1numeric", content))
    except arff.ArffException as error:
        reason = error.message.replace("%d", str(error.line))  # str() fails on a value with a %
        hint = " Dates and relations are not read." * isinstance(error, arff.BadAttributeType)
        raise InputError(f"cannot read {path} as ARFF: {reason}{hint}") from None
    except ValueError as error:
        raise InputError(f"cannot read {path} as ARFF: {error}") from None
    columns = {}
    for place, (name, kind) in enumerate(document["attributes"]):
        is_number = kind in ("NUMERIC", "REAL")
        cells = [row[place] for row in document["data"]]
        columns[name] = pa.array(cells, pa.float64() if is_number else pa.string())
    return Frame(columns, str(path))
