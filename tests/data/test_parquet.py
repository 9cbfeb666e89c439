"""The ways in which Spark, Impala and pandas store values in Parquet."""

import datetime
import sys
import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from partree import InputError
from partree.data.readers.arrow_types import plain_array
from partree.data.readers.frames import Frame
from partree.data.readers.parquet import ParquetFile
from tests.data.tables import grow, kinds, labelled, microseconds, read


@pytest.fixture
def store(tmp_path):
    def write(cells, **options):
        pq.write_table(pa.table(labelled(x=cells)), tmp_path / "t.parquet", **options)
        return tmp_path / "t.parquet"

    return write


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_holds_any_year(store, store_schema):
    moments = ["9999-12-31", "0001-01-01", "2024-01-31 10:00:00.000001"]
    cells = list(map(datetime.datetime.fromisoformat, moments))
    path = store(cells, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert read(path)["x"] == list(map(microseconds, moments))


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(2)], ids=str)
def test_text_that_is_stored_as_bytes(store, kind):
    cells = pa.array(["é".encode(), None, b"ab"], kind)
    assert read(store(cells))["x"] == ["é", None, "ab"]
    assert read(store(cells.dictionary_encode()))["x"] == ["é", None, "ab"]


def test_other_bytes_are_refused_unless_ignored(tmp_path):
    table = pa.table(labelled(photo=[b"a", b"\xff"], x=[1, 2]))
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=1)
    with pytest.raises(InputError, match=r"column 'photo' of .*t\.parquet .*not UTF-8.*--ignore"):
        read(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet", ignore="photo") == labelled(x=[1, 2])


@pytest.mark.parametrize("store_schema", [False, True])
def test_uuids_are_categories(store, store_schema):
    key = uuid.UUID(int=2**127 + 5)
    path = store(pa.array([key.bytes, None], pa.uuid()), store_schema=store_schema)
    assert read(path)["x"] == [str(key), None]


@pytest.mark.parametrize(
    ("index", "stored", "listed"),
    [
        (pd.Index([7, 3], name="id"), ["id"], ["id"]),
        (pd.RangeIndex(2, name="id"), [], []),
        (pd.Index(["p", "q"]), [], ["__index_level_0__"]),
        (
            pd.MultiIndex.from_arrays([[1, 2], [3, 4]], names=["id", None]),
            ["id"],
            ["id", "__index_level_1__"],
        ),
    ],
)
def test_the_index_of_pandas_is_listed(tmp_path, index, stored, listed):
    frame = pd.DataFrame(labelled(x=[1, 2]), index)
    frame.to_parquet(tmp_path / "t.parquet")
    file = ParquetFile(tmp_path / "t.parquet")
    assert (file.columns, file.index_columns) == (["x", "y", *stored], stored)
    table = pa.Table.from_pandas(frame)
    assert Frame(table).index_columns == listed
    assert Frame(table.select(["x"])).index_columns == []


def test_codes_that_were_categories_in_pandas_stay_so(tmp_path):
    frame = pd.DataFrame(labelled(x=pd.Categorical([30, 4])))
    frame.to_parquet(tmp_path / "t.parquet")
    assert kinds(tmp_path / "t.parquet") == kinds(frame) == {"x": "categorical"}
    as_numbers = grow(labelled(x=[30, 4]))
    assert as_numbers.predict(tmp_path / "t.parquet").tolist() == ["a", "b"]


def test_periods_are_known_by_their_field_where_pandas_has_not_registered_them(monkeypatch):
    named = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
    field = pa.field("x", pa.int64(), metadata=named)
    assert plain_array(pa.array([13]), field).to_pylist() == [datetime.datetime(1971, 2, 1)]
    table = pa.table([pa.array([13])], schema=pa.schema([field]))
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match=r"'x'.*periods that only pandas can read"):
        Frame(table).array("x")
