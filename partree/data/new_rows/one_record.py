"""Read a single row without Arrow, whose calls cost far more than the walk down the tree.

Only cells that have one obvious meaning are read here. All others, and so every cell that earns a
warning or an error, go to `read_features`, which has the rules.
"""

import datetime
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.dialect import Dialect
from partree.data.given import Table
from partree.data.inference.ordered import EXACT_INTEGERS
from partree.data.inference.pieces import marked_numbers, without_marked
from partree.data.new_rows.features import read_features
from partree.data.readers.records import Record, as_records
from partree.data.schema import Column, Schema

_FLOATS = {float, np.float64, np.float32}
_INTEGERS = {int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_BOOLEANS = {bool, np.bool_}
_NUMBER = re.compile(r"-?\d{1,15}(\.(?!\d{3}$)\d+)?", re.ASCII)  # 1.234 may be over a thousand
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d:\d\d)?", re.ASCII)
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_UNREAD = object()  # in place of a cell that is left to `read_features`


class RecordReader:
    """Reads single rows for one model, given its tested `columns` and its remembered `dialect`."""

    def __init__(self, schema: Schema, columns: Sequence[Column], dialect: Dialect) -> None:
        self._schema, self._columns, self._dialect = schema, columns, dialect
        self._marks = [mark.strip() for mark in dialect.na]
        self._marked_numbers = set(marked_numbers(dialect.na))
        self._codes = {c.name: _unmarked_codes(c, dialect.na) for c in columns if c.is_categorical}

    def values(self, table: Table) -> NDArray[np.float64] | None:
        """Return (columns, 1) as `read_features` would, or None unless the table is one row."""
        record = self._only_row(table.content) if self._columns else None
        if record is None:
            return None
        cells = [record.get(column.name, _UNREAD) for column in self._columns]
        found = list(map(self._value, self._columns, cells))
        values = np.array(found, np.float64)[:, np.newaxis]
        if left := [place for place, value in enumerate(found) if value is None]:
            ordered = [place for place, c in enumerate(self._columns) if not c.is_categorical]
            if set(ordered).intersection(left):
                # How one column spells its numbers may tell how another does, so they go together.
                left = sorted({*left, *(place for place in ordered if type(cells[place]) is str)})
            columns = [self._columns[place] for place in left]
            (features,) = read_features(table, self._schema, columns, self._dialect)
            values[left] = features.values
        return values

    def _only_row(self, content: Any) -> Record | None:
        """Return the table's row as a dict, or None if it is not a single record or pandas row."""
        if hasattr(content, "iloc") and content.ndim == 2:
            return self._row_of_frame(content) if len(content) == 1 else None
        if isinstance(content, list | tuple) and len(content) != 1:
            return None
        records = as_records(content)
        return records[0] if records else None

    def _row_of_frame(self, frame: Any) -> Record | None:
        """Return a frame's one row, without the cells whose dtype needs the full rules."""
        names = list(map(str, frame.columns.tolist()))
        record = dict(zip(names, frame.to_numpy(object)[0], strict=True))
        if len(record) < len(names):
            return None
        dtypes = dict(zip(names, frame.dtypes.tolist(), strict=True))
        for column in self._columns:
            dtype = dtypes.get(column.name)
            if column.is_categorical or dtype is None or isinstance(dtype, np.dtype):
                continue
            # Other types of pandas have rules of their own: a categorical's numbers are parsed.
            is_number = column.kind == "numeric" and dtype.kind in "iuf"
            if not (is_number or type(record[column.name]) is str):
                del record[column.name]
        return record

    def _value(self, column: Column, cell: Any) -> float | None:
        """Return a cell's number or code, or None if its meaning is not obvious."""
        cell_type = type(cell)
        if cell is None or (cell_type in _FLOATS and math.isnan(cell)):
            return column.missing_code if column.is_categorical else math.nan
        if cell_type in _INTEGERS and abs(int(cell)) >= EXACT_INTEGERS:
            return None
        is_number = cell_type in _FLOATS or cell_type in _INTEGERS
        if is_number and float(cell) in self._marked_numbers:
            return None
        if column.is_categorical:
            if cell_type in _BOOLEANS or cell_type in _INTEGERS:
                return self._codes[column.name].get(str(cell).lower())
            return self._codes[column.name].get(cell) if cell_type is str else None
        if is_number:
            return float(cell) if column.kind == "numeric" else None
        if column.kind == "numeric":
            is_plain = cell_type is str and _NUMBER.fullmatch(cell)
            return float(cell) if is_plain and not self._may_be_marked(cell.split(".")[0]) else None
        if column.kind == "time" or column.name in (self._schema.zoned or ()):
            return None
        moment = _moment_with_no_zone(cell)
        if moment is None or self._may_be_marked(moment.date().isoformat()):
            return None
        return float((moment - _EPOCH) // _MICROSECOND)

    def _may_be_marked(self, start: str) -> bool:
        """Return whether --na might name a cell that starts with this whole number or date.

        --na overlooks a zero fraction or a midnight, so only what comes before those is compared.
        """
        return any(mark.startswith(start) for mark in self._marks)


def _unmarked_codes(column: Column, na: Sequence[str]) -> dict[str, int]:
    """Map each category to its code, leaving out those that --na names."""
    words: Sequence[str | None] = column.categories
    if na:
        words = without_marked(pa.array(words, pa.string()), na, is_text=False).to_pylist()
    return {word: code for code, word in enumerate(words) if word is not None}


def _moment_with_no_zone(cell: Any) -> datetime.datetime | None:
    """Return the cell as a naive datetime, or None if it is not plainly one."""
    cell_type = type(cell)
    if cell_type is datetime.date:
        return datetime.datetime(cell.year, cell.month, cell.day)
    try:
        if cell_type is str and _ISO_DATE.fullmatch(cell):
            return datetime.datetime.fromisoformat(cell)
        if cell_type.__name__ == "Timestamp" and isinstance(cell, datetime.datetime):
            cell = None if cell.nanosecond else cell.to_pydatetime()  # type: ignore[attr-defined]
    except ValueError:  # no such day, or a year that Python lacks
        return None
    return cell if type(cell) is datetime.datetime and cell.tzinfo is None else None
