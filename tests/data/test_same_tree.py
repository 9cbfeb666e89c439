"""A seeded table gives one tree as a frame, as Parquet and as CSV, or else a message."""

import datetime as dt
import random
import uuid
import warnings
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from partree import InputError, PartreeWarning
from tests.data.tables import grow

ROWS, VALUES = 48, 6
START = dt.datetime(2023, 12, 25)
WORDS = ["Zürich", "a, b", 'say "hi"', "two\nlines", "北京", "x;y", "it's", "plain"]


def moment(draw):
    return START + dt.timedelta(seconds=draw.randrange(10**7), milliseconds=draw.randrange(1000))


def word(draw):
    return draw.choice(WORDS)


# Its kind, its Arrow type, and how to draw a value.
TYPES = {
    "int8": ("numeric", pa.int8(), lambda draw: draw.randint(-128, 127)),
    "int64": ("numeric", pa.int64(), lambda draw: draw.randint(-(2**52), 2**52)),
    "uint64": ("numeric", pa.uint64(), lambda draw: draw.randrange(2**40)),
    "float16": ("numeric", pa.float16(), lambda draw: draw.randrange(-99, 99) / 4),
    "float32": ("numeric", pa.float32(), lambda draw: draw.uniform(-1, 1)),
    "float64": ("numeric", pa.float64(), lambda draw: draw.random() * 10 ** draw.randint(-9, 20)),
    "decimal": ("numeric", pa.decimal128(9, 3), lambda draw: Decimal(draw.randrange(9999)) / 1000),
    "duration": ("numeric", pa.duration("us"), lambda draw: moment(draw) - START),
    "date": ("datetime", pa.date32(), lambda draw: moment(draw).date()),
    "milliseconds": ("datetime", pa.timestamp("ms"), moment),
    "nanoseconds": ("datetime", pa.timestamp("ns"), moment),
    "zoned": ("datetime", pa.timestamp("us", "America/New_York"), moment),
    "time": ("time", pa.time64("us"), lambda draw: moment(draw).time()),
    "boolean": ("categorical", pa.bool_(), lambda draw: draw.random() < 0.5),
    "text": ("categorical", pa.string(), word),
    "dictionary": ("categorical", pa.dictionary(pa.int32(), pa.string()), word),
    "bytes": ("categorical", pa.binary(), lambda draw: word(draw).encode()),
    "uuid": ("categorical", pa.uuid(), lambda draw: uuid.UUID(int=draw.getrandbits(128)).bytes),
}
PANDAS_TYPES = {
    "daily periods": ("date", "datetime", lambda x: pd.to_datetime(x).dt.to_period("D")),
    "monthly periods": ("date", "datetime", lambda x: pd.to_datetime(x).dt.to_period("M")),
    "intervals": ("int8", "categorical", lambda x: pd.arrays.IntervalArray.from_arrays(x, x + 1)),
    "codes": ("int8", "categorical", lambda x: x.astype("Int64").astype("category")),
}
# By type, the libraries whose CSV gives another tree with no message.
SILENT_IN_CSV = {
    "codes": {"pandas", "arrow"},  # the text cannot say that these numbers were categories
}


def seeded_column(kind, draw_value, draw):
    values = [draw_value(draw) for _ in range(VALUES)]
    return pa.array([draw.choice([*values, None]) for _ in range(ROWS)], kind)


def forms(name, seed):
    """The kind, and for each library a frame and its writers of Parquet and CSV."""
    base, kind, convert = PANDAS_TYPES.get(name) or (name, TYPES[name][0], None)
    draw = random.Random(f"{name} {seed}")
    table = pa.table(
        {
            "x": seeded_column(*TYPES[base][1:], draw),
            "other": [draw.randrange(3) for _ in range(ROWS)],
            "y": [draw.choice("abc") for _ in range(ROWS)],
        }
    )
    frame = table.to_pandas()
    if name == "uuid":  # of which an older Arrow gives pandas the bytes
        frame["x"] = table["x"].to_pylist()
    frame.index = draw.sample(range(ROWS), ROWS)
    if convert:
        frame["x"] = convert(frame["x"])
        table = pa.Table.from_pandas(frame, preserve_index=False)
    libraries = {
        "pandas": (frame, pd.DataFrame.to_parquet, pd.DataFrame.to_csv),
        "arrow": (table, pq.write_table, pyarrow.csv.write_csv),
    }
    if not convert and name != "uuid":  # Polars has no such types
        polars = (pl.from_arrow(table), pl.DataFrame.write_parquet, pl.DataFrame.write_csv)
        libraries["polars"] = polars
    return kind, libraries


def outcome(data):
    """The column's kind, and the rows of each leaf."""
    model = grow(data)
    leaves = model.apply(data).tolist()
    groups = {frozenset(row for row in range(ROWS) if leaves[row] == leaf) for leaf in leaves}
    return {column.name: column.kind for column in model._schema.columns}, groups


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in (1, 2))]
)
@pytest.mark.parametrize("name", [*TYPES, *PANDAS_TYPES])
def test_frames_and_parquet_give_one_tree(tmp_path, name, seed):
    kind, libraries = forms(name, seed)
    expected = outcome(libraries["pandas"][0])
    assert expected[0] == {"x": kind, "other": "numeric"}
    assert len(expected[1]) > 3  # so x is tested
    for library, (frame, write_parquet, _) in libraries.items():
        write_parquet(frame, path := tmp_path / f"{library}.parquet")
        assert outcome(frame) == expected, library
        assert outcome(path) == expected, library


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in (1, 2))]
)
@pytest.mark.parametrize("name", [*TYPES, *PANDAS_TYPES])
def test_csv_gives_that_tree_or_a_message(tmp_path, name, seed):
    _, libraries = forms(name, seed)
    expected, silent = outcome(libraries["pandas"][0]), set()
    for library, (frame, _, write_csv) in libraries.items():
        try:
            write_csv(frame, path := tmp_path / f"{library}.csv")
        except (pa.ArrowException, pl.exceptions.PolarsError):
            continue  # that library has no text for the type
        try:
            with warnings.catch_warnings(action="error", category=PartreeWarning):
                if outcome(path) != expected:
                    silent.add(library)
        except (InputError, PartreeWarning) as message:
            if "'x'" not in str(message):
                raise
    assert silent == SILENT_IN_CSV.get(name, set())
