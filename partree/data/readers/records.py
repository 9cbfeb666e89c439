"""Rows that are given one at a time: a dict of values, a pandas Series, or a list of either."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from partree.errors import InputError

Record = dict[str, Any]

# Python can iterate over these, but what it yields is not a column's cells in row order.
_NOT_COLUMNS = (str, bytes, bytearray, set, frozenset, Mapping)
_COLUMN_METHODS = ("__len__", "__arrow_array__")


def as_records(data: object) -> list[Record] | None:
    """Return the records that `data` holds, or None if it holds columns or is something else."""
    values = data.values() if isinstance(data, Mapping) else ()
    if values and all(isinstance(value, Mapping) for value in values):
        raise InputError('each column of this dict is a dict. From pandas, use to_dict("list")')
    if is_series(data) or (isinstance(data, Mapping) and not any(map(is_column, data.values()))):
        return [_as_record(data)]
    if not isinstance(data, list | tuple):
        return None
    for place, item in enumerate(data):
        if not (isinstance(item, Mapping) or is_series(item)):
            raise InputError(
                "a list must hold only paths, or only records, which are dicts from column names "
                f"to values. Item {place} has the type {type(item).__name__}"
            )
    return list(map(_as_record, data))


def columns_of(records: list[Record]) -> dict[str, list[Any]]:
    """Turn records into columns, in the order in which keys first appear. An absent key is None."""
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def is_column(value: object) -> bool:
    """Whether the value has a cell for each row, and is not itself one cell."""
    if isinstance(value, _NOT_COLUMNS) or getattr(value, "ndim", None) == 0:
        return False
    return isinstance(value, Iterable) or any(map(partial(hasattr, value), _COLUMN_METHODS))


def is_series(data: object) -> bool:
    return hasattr(data, "iloc") and getattr(data, "ndim", None) == 1


def _as_record(row: Any) -> Record:
    record = {}
    for key, value in row.items():
        if str(key) in record:
            raise InputError(f"a record has two values named {str(key)!r}: rename one")
        record[str(key)] = value
    return record
