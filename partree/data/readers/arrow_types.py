"""Convert Arrow's extension, binary and run-end types to the plain types that the loader reads.

Parquet files and tables both pass through here, so a table and its file give the same columns.
"""

import importlib
import json
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from partree.errors import InputError


class UnreadableCellsError(Exception):
    """A column cannot be read. The message is worded to follow "column 'x' of the table"."""

    def naming(self, column: str, source: str) -> InputError:
        """Return the InputError for the user, which names the column and its source."""
        return InputError(f"column {column!r} of {source} {self}, or leave it out with --ignore")


def plain_array(array: pa.Array, field: pa.Field | None = None) -> pa.Array:
    """Convert bytes, UUIDs and intervals to text, and periods to the times at which they start.

    Arrow leaves the name of an extension type that it does not know in the `field`.
    """
    arrow_type, types = array.type, pa.types
    if types.is_run_end_encoded(arrow_type):
        return plain_array(pc.run_end_decode(array))
    if types.is_dictionary(arrow_type):
        values = plain_array(array.dictionary)
        if values.type == arrow_type.value_type:
            return array
        return pa.DictionaryArray.from_arrays(array.indices, values)
    name, settings = _extension_of(arrow_type, field)
    if name in _EXTENSIONS:
        return _EXTENSIONS[name](getattr(array, "storage", array), settings)
    binary = (types.is_binary, types.is_large_binary, types.is_binary_view)
    if any(test(arrow_type) for test in (*binary, types.is_fixed_size_binary)):
        try:
            return array.cast(pa.large_binary()).cast(pa.large_string())
        except pa.ArrowInvalid:
            raise UnreadableCellsError(
                "holds binary data that is not UTF-8 text. Decode it"
            ) from None
    return array


def pandas_index(schema: pa.Schema) -> list[str]:
    """Return the columns in which pandas stored a frame's index. A range index has none."""
    stored = _pandas_metadata(schema).get("index_columns", ())
    return [name for name in stored if isinstance(name, str) and name in schema.names]


def index_metadata(columns: Sequence[str]) -> dict[str, str]:
    """Return schema metadata from which `pandas_index` will find these columns."""
    return {"pandas": json.dumps({"index_columns": list(columns)})}


def pandas_categories(schema: pa.Schema) -> set[str]:
    """Return the columns that were categorical in pandas. Parquet keeps that type only for text."""
    columns = _pandas_metadata(schema).get("columns", ())
    return {each.get("field_name") for each in columns if each.get("pandas_type") == "categorical"}


def _pandas_metadata(schema: pa.Schema) -> dict[str, Any]:
    try:
        return schema.pandas_metadata or {}
    except ValueError:  # the rows can be read without it
        return {}


def _extension_of(arrow_type: pa.DataType, field: pa.Field | None) -> tuple[str, bytes]:
    """Return an extension type's name and serialised settings.

    The name is empty for other types.
    """
    if isinstance(arrow_type, pa.ExtensionType):
        return arrow_type.extension_name, arrow_type.__arrow_ext_serialize__()
    if isinstance(arrow_type, pa.BaseExtensionType):
        return arrow_type.extension_name, b""
    metadata = (field.metadata if field is not None else None) or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, metadata.get(b"ARROW:extension:metadata", b"")


def _uuids(storage: pa.Array, settings: bytes) -> pa.Array:
    coded = storage.dictionary_encode()
    words = [str(uuid.UUID(bytes=each)) for each in coded.dictionary.to_pylist()]
    return pa.array(words, pa.large_string()).take(coded.indices)


def _periods(ordinals: pa.Array, settings: bytes) -> pa.Array:
    pandas = _pandas("periods")
    dtype = pandas.PeriodDtype(json.loads(settings)["freq"])
    periods = pandas.arrays.PeriodArray(ordinals.fill_null(pandas.NaT.value).to_numpy(), dtype)
    starts = pa.array(periods.to_timestamp(how="start"), from_pandas=True)
    return starts.cast(pa.timestamp("ns" if dtype.name.endswith("ns]") else "us"))


def _intervals(ends: pa.Array, settings: bytes) -> pa.Array:
    """Spell intervals as pandas prints them, which is how its cells and categories are read too."""
    pandas, closed = _pandas("intervals"), json.loads(settings)["closed"]
    left, right = (side.to_pandas() for side in ends.flatten())
    intervals = pandas.arrays.IntervalArray.from_arrays(left, right, closed)
    pairs = zip(intervals, intervals.isna(), strict=True)
    return pa.array([None if gap else str(each) for each, gap in pairs], pa.large_string())


def _pandas(what: str) -> Any:
    try:
        return importlib.import_module("pandas")
    except ImportError:
        raise UnreadableCellsError(f"holds {what} that only pandas can read. Install it") from None


_EXTENSIONS: dict[str, Callable[[pa.Array, bytes], pa.Array]] = {
    "arrow.uuid": _uuids,
    "arrow.bool8": lambda storage, _: storage.cast(pa.bool_()),
    "arrow.json": lambda storage, _: storage,
    "pandas.period": _periods,
    "pandas.interval": _intervals,
}
