"""Convert a column of pandas, Polars or NumPy, or a list of Python objects, to one Arrow array."""

import datetime
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from partree.data.readers.arrow_types import UnreadableCellsError
from partree.data.readers.objects import array_of_objects, in_arrows_unit, plain_cell

_PLAIN_TYPES = {str, int, float, bool, type(None)}
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def as_arrow(values: Any) -> pa.Array:
    if hasattr(values, "to_arrow"):
        values = _from_polars(values)
    elif not isinstance(values, pa.Array | pa.ChunkedArray):
        values = _from_python(values)
    if not isinstance(values, pa.ChunkedArray):
        return values
    if values.type in (pa.string(), pa.binary()) and values.nbytes >= 2**31:
        values = values.cast(pa.large_string() if values.type == pa.string() else pa.large_binary())
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _from_polars(series: Any) -> pa.Array | pa.ChunkedArray:
    # Arrow has no 128-bit integers, and would get the addresses of objects as bytes.
    if str(getattr(series, "dtype", "")) in ("Int128", "UInt128", "Object"):
        return _from_python(series.to_list())
    return pa.chunked_array(series)


def _from_python(values: Any) -> pa.Array | pa.ChunkedArray:
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"it has {values.ndim} dimensions, and a column has one")
    dtype: Any = getattr(values, "dtype", np.dtype(object))
    if hasattr(dtype, "fill_value"):  # a sparse column of pandas
        return _from_python(np.asarray(values))
    if hasattr(dtype, "categories"):
        return _from_categories(getattr(values, "array", values))
    kind = getattr(dtype, "kind", "O")
    if kind == "c":
        raise UnreadableCellsError("holds complex numbers, which have no order. Take their parts")
    if isinstance(dtype, np.dtype) and kind in "OT":  # T is NumPy's text of any length
        return _from_objects(values.astype(object) if kind == "T" else values)
    if isinstance(dtype, np.dtype) and (known := _known_to_arrow(dtype)) != dtype:
        values = values.astype(known)
    # NaN stands for a missing word too; in a float array it can stay as it is.
    return pa.array(values, from_pandas=kind != "f" or hasattr(values, "iloc"))


def _known_to_arrow(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the nearest dtype that Arrow accepts: native byte order, its units, no long double."""
    if dtype.kind in "mM":
        return in_arrows_unit(dtype)
    return np.dtype(float) if dtype.kind == "f" and dtype.itemsize > 8 else dtype.newbyteorder("=")


def _from_categories(categorical: Any) -> pa.Array:
    """Convert a pandas categorical. The intervals of pandas.cut, and periods, become text."""
    categories, codes = categorical.categories, categorical.codes
    if str(categories.dtype).startswith(("interval", "period")):
        categories = list(map(str, categories))
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), as_arrow(categories))


def _from_objects(cells: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(cells, list | tuple) and not set(map(type, cells)) <= _PLAIN_TYPES:
        cells = list(map(plain_cell, cells))
    # Arrow is far faster, and right about words and numbers. But it takes the type of a column of
    # dates or times from its first cell, and forces the other cells into that type.
    with suppress(*_CONVERSION_ERRORS):
        array = pa.array(cells, from_pandas=True)
        if not (pa.types.is_temporal(array.type) or pa.types.is_binary(array.type)):
            return array
        counts = Counter(map(type, cells))
        if len(array) - array.null_count in (counts[datetime.date], counts[datetime.datetime]):
            return array
    return array_of_objects(cells.tolist() if hasattr(cells, "tolist") else cells)
