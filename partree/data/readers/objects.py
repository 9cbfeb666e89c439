"""A column of Python objects whose types differ, or are unknown to Arrow, read cell by cell."""

import datetime
import decimal
import enum
import numbers
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from partree.data.readers.arrow_types import UnreadableCellsError

_FAMILIES: dict[str, Any] = {  # the first that fits, since a bool is a number too
    "words": str,
    "booleans": bool | np.bool_,
    "dates": datetime.date | pa.TimestampScalar | pa.Date32Scalar,
    "durations": datetime.timedelta | pa.DurationScalar,
    "times of day": datetime.time,
    "numbers": numbers.Real | decimal.Decimal,
}
_DECIMAL_DIGITS = 76  # the most that Arrow holds


def array_of_objects(objects: Iterable[Any]) -> pa.Array:
    """Convert cells to one Arrow array, or refuse a mixture such as dates with numbers."""
    cells = list(map(plain_cell, objects))
    families = {
        cell_type: _family_of(cell_type) for cell_type in set(map(type, cells)) - {type(None)}
    }
    found = set(families.values())
    if "words" in found:  # as fillna(0) leaves them, and as they would be in a text file
        return pa.array([None if cell is None else _text(cell) for cell in cells], pa.string())
    if found <= {"numbers", "booleans"}:
        return _numbers(cells, "booleans" in found)
    if found == {"dates"}:
        return _dates(cells)
    numeric = (cell for cell in cells if families.get(type(cell)) == "numbers")
    if found == {"durations", "numbers"} and not any(numeric):  # 0 is the same in every unit
        is_number = {cell_type for cell_type in families if families[cell_type] == "numbers"}
        return pa.array([datetime.timedelta(0) if type(c) in is_number else c for c in cells])
    if len(found) > 1:
        raise UnreadableCellsError(
            f"mixes {' with '.join(sorted(found))}. Give it one type, with None for missing"
        )
    if found == {"times of day"} and len({c.utcoffset() for c in cells if c is not None}) > 1:
        raise UnreadableCellsError("has times of day in several zones. Convert them to one")
    return pa.array(cells)


def plain_cell(cell: Any) -> Any:
    """Return a cell that was taken out of a NumPy or pandas column as that column would be read."""
    if isinstance(cell, np.ndarray) and cell.ndim == 0:
        cell = cell[()]
    if isinstance(cell, np.datetime64 | np.timedelta64):  # Arrow takes some only from an array
        return None if np.isnat(cell) else pa.array(np.array([cell], in_arrows_unit(cell.dtype)))[0]
    name = type(cell).__name__
    if name in ("NAType", "NaTType"):
        return None
    if isinstance(cell, float | np.floating | decimal.Decimal) and cell != cell:
        return None
    if isinstance(cell, enum.Enum):
        return cell.value if isinstance(cell, str | int | float) else cell.name
    if isinstance(cell, bytes | bytearray):
        try:
            return cell.decode()
        except UnicodeError:
            raise UnreadableCellsError(
                "holds binary data that is not UTF-8 text. Decode it"
            ) from None
    return str(cell) if name in ("Interval", "Period") or isinstance(cell, uuid.UUID) else cell


def in_arrows_unit(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return a NumPy date or duration dtype with a unit that Arrow has, or refuse it."""
    unit, _ = np.datetime_data(dtype)
    if dtype.kind == "m" and unit in ("Y", "M"):
        raise UnreadableCellsError("counts months or years, whose lengths vary. Make it numbers")
    if dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        return np.dtype("M8[D]")
    if unit in ("W", "D", "h", "m", "generic"):
        unit = "s"
    return np.dtype(f"{dtype.kind}8[{unit}]")


def _family_of(cell_type: type) -> str:
    for family, members in _FAMILIES.items():
        if issubclass(cell_type, members):
            return family
    raise UnreadableCellsError(
        f"holds objects of the type {cell_type.__name__}, which a tree cannot test. Convert "
        "them to numbers or text"
    )


def _text(cell: Any) -> str:
    return str(cell.as_py() if isinstance(cell, pa.Scalar) else cell)


def _numbers(cells: list[Any], has_booleans: bool) -> pa.Array:
    """Convert the cells to booleans, integers or floats: the first that holds them all."""
    present = [cell for cell in cells if cell is not None]
    if has_booleans and all(cell in (0, 1) for cell in present):
        return pa.array([None if cell is None else bool(cell) for cell in cells], pa.bool_())
    is_whole = all(abs(cell) < 10**_DECIMAL_DIGITS and cell == int(cell) for cell in present)
    if not is_whole:
        return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())
    # Kept exact, so that integers that a float would merge are refused, or can be categories.
    fits_int64 = all(-(2**63) <= int(cell) < 2**63 for cell in present)
    arrow_type = pa.int64() if fits_int64 else pa.decimal256(_DECIMAL_DIGITS, 0)
    return pa.array([None if cell is None else int(cell) for cell in cells], arrow_type)


def _dates(cells: list[Any]) -> pa.Array:
    """Convert dates and datetimes. Among datetimes, a date is its midnight."""
    if len({getattr(cell, "type", type(cell)) for cell in cells if cell is not None}) == 1:
        return pa.array(cells)
    moments = (cell.as_py() if isinstance(cell, pa.Scalar) else cell for cell in cells)
    return pa.array(list(map(_as_datetime, moments)))


def _as_datetime(moment: datetime.date | None) -> datetime.datetime | None:
    if moment is None or isinstance(moment, datetime.datetime):
        return moment
    return datetime.datetime.combine(moment, datetime.time())
