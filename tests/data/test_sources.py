"""The same rows give the same tree from any source, and any window of a source is exact."""

import decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from partree import InputError, PartreeWarning
from partree.data.dialect import Dialect
from partree.data.readers.files import open_file
from partree.data.writers.tables import write_table
from tests.data.tables import as_text, customers, grow, kinds, labelled, load, microseconds, read

TABLE = customers()


def saved(write, name):
    def make(folder):
        write(folder / name)
        return folder / name

    return make


SOURCES = {
    "csv": saved(lambda path: path.write_bytes(as_text(TABLE).encode()), "t.csv"),
    "csv of pandas": saved(lambda path: pd.DataFrame(TABLE).to_csv(path), "t.csv"),
    "csv of polars": saved(lambda path: pl.DataFrame(TABLE).write_csv(path), "t.csv"),
    "parquet": saved(lambda path: pq.write_table(pa.table(TABLE), path, 50), "t.parquet"),
    "parquet with an index": saved(
        lambda path: pd.DataFrame(TABLE).sample(frac=1, random_state=0).to_parquet(path), "t.pq"
    ),
    "pandas": lambda _: pd.DataFrame(TABLE),
    "pandas, nullable": lambda _: pd.DataFrame(TABLE).convert_dtypes(),
    "pandas, categories": lambda _: pd.DataFrame(TABLE).astype({"city": "category"}),
    "pandas, nanoseconds": lambda _: pd.DataFrame(TABLE).astype({"seen": "datetime64[ns]"}),
    "polars": lambda _: pl.DataFrame(TABLE),
    "polars, categories": lambda _: pl.DataFrame(TABLE).cast({"city": pl.Categorical}),
    "arrow": lambda _: pa.table(TABLE),
    "arrow in chunks": lambda _: pa.Table.from_batches(pa.table(TABLE).to_batches(7)),
    "numpy": lambda _: {name: cells.to_numpy() for name, cells in pd.DataFrame(TABLE).items()},
}


@pytest.fixture(scope="module")
def model():
    return grow(TABLE)


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_every_source_gives_one_tree(model, tmp_path, make):
    source = make(tmp_path)
    assert load(source).schema == load(TABLE).schema
    assert grow(source).hash == model.hash
    assert model.evaluate(source)["errors"] == 0


@pytest.fixture
def parts(save, tmp_path):
    """The table in three files, of two formats, whose columns differ in order and case."""
    rows = pa.table(TABLE)
    save(rows[:30].to_pydict(), "parts/part-1.csv")
    pq.write_table(rows[30:70], tmp_path / "parts/part-2.parquet")
    turned = {name.upper(): cells for name, cells in reversed(rows[70:].to_pydict().items())}
    save(as_text(turned, delimiter=";"), "parts/part-10.csv")
    return tmp_path / "parts"


def test_files_globs_and_folders_give_the_rows_in_order(parts, save):
    whole = read(TABLE)
    assert read([parts / "part-1.csv", parts / "part-2.parquet", parts / "part-10.csv"]) == whole
    assert read(f"{parts}/part-*") == whole
    save(",".join(TABLE), "parts/no-rows.csv")
    for name in ("_SUCCESS", ".hidden.csv", "README.md"):
        save("other", f"parts/{name}")
    assert read(parts) == whole


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("z,y\n1,a\n", r"2\.csv has no column 'x'"),
        ("x,z,y\n1,1,a\n", r"2\.csv has a column 'z' that .*1\.csv lacks"),
        ("", r"2\.csv is empty"),
    ],
)
def test_a_file_that_differs_is_named(save, second, message):
    with pytest.raises(InputError, match=message):
        load([save("x,y\n1,a\n", "1.csv"), save(second, "2.csv")])


def test_files_that_differ_in_type_are_named(tmp_path):
    pq.write_table(pa.table(labelled(x=[1])), tmp_path / "1.parquet")
    pq.write_table(pa.table(labelled(x=["one"])), tmp_path / "2.parquet")
    with pytest.raises(InputError, match=r"numeric in .*1\.parquet, but categorical in .*2\.parq"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no data was named"),
        (["absent.csv"], "no such file"),
        (["*.tsv"], "no such file"),
        (["top/sub/a.csv", "top/sub"], "named twice"),
        (["top"], "subfolders"),
        (["notes"], "holds no CSV, Parquet"),
        (["book.xlsx"], "as a workbook"),
        (["cut.parquet"], r"cut\.parquet as Parquet"),
    ],
)
def test_unusable_paths_are_refused(save, tmp_path, names, message):
    for name in ("top/sub/a.csv", "notes/a.md", "book.xlsx"):
        save("x,y\n1,a\n", name)
    save(b"PAR1 and no more", "cut.parquet")
    with pytest.raises(InputError, match=message):
        load([tmp_path / name for name in names])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros((2, 2)), "not ndarray"),
        ({"x": [1], "y": ["a", "b"]}, "'x' has 1 rows"),
        (labelled(x=[1, object()]), "column 'x'.*the type object"),
        (labelled(x=[[1], [2]]), "'x'.*--ignore"),
        (labelled(x=np.zeros((2, 2))), "cannot read column 'x'"),
        ({"x": [], "y": []}, "no rows"),
    ],
)
def test_unusable_tables_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        load(table)


def test_an_ignored_column_may_hold_anything():
    assert kinds(labelled(x=[1, 2], junk=[object(), 1]), ignore="junk") == {"x": "numeric"}


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (np.array([0.5, np.nan], np.float16), [0.5, None]),
        (np.array([0.1, 1], np.float32), [float(np.float32(0.1)), 1]),
        (np.array([255, 0], np.uint8), [255, 0]),
        (np.arange(4.0)[::2], [0, 2]),
        (np.ma.array([1.0, 2.0], mask=[False, True]), [1, None]),
        ([decimal.Decimal("0.10"), None], [0.1, None]),
        (np.array([90, "NaT"], "timedelta64[s]"), [90, None]),
        (np.array(["1969-12-31", "NaT"], "datetime64[D]"), [microseconds("1969-12-31"), None]),
        (pd.Series([pd.Timestamp("2024-01-01 01:00+01:00")]), [microseconds("2024-01-01")]),
        ([None, None], [None, None]),
    ],
)
def test_typed_columns(column, values):
    assert read(labelled(x=column))["x"] == values


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_windows_join_to_the_whole(save, tmp_path, name):
    count = 150_000  # more than a batch, and more than a block of text
    table = {"x": list(map(str, range(count))), "y": ["a", "b\nc"] * (count // 2)}
    save("Title\n" + as_text(table).replace("8,a\n", "8,a\n,\n\n"), "rows.csv")
    pq.write_table(pa.table(table), tmp_path / "rows.parquet", row_group_size=140_000)
    source = open_file(tmp_path / name, ["y"], Dialect())
    assert source.count_rows() == count
    edges = [0, 0, 1, 131_072, 131_073, 139_999, 140_000, 140_002, count, count]
    for start, stop in [*pairwise(edges), (0, None), (145_000, None)]:
        batches = list(source.batches(["y", "x"], start, stop))
        for place, column in enumerate("yx"):
            cells = [cell for batch in batches for cell in batch[place].to_pylist()]
            assert cells == table[column][start:stop]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
def test_written_tables_are_read_back(tmp_path, name):
    table = pa.table(labelled(x=np.array([0.1, 1e30], np.float32), word=['a,\t"b"', "c"]))
    write_table(tmp_path / name, table.schema, [batch.columns for batch in table.to_batches(1)])
    assert read(tmp_path / name) == read(table)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["1", "9", "2"], dtype=pl.Categorical),
        pa.array(map(decimal.Decimal, "192"), pa.decimal32(5, 0)),
        pa.array(map(decimal.Decimal, "192"), pa.decimal64(12, 0)),
        np.array([1, 9, 2], np.float16),
        pa.array(["x", "1", "9", "2"])[1:],
    ],
)
def test_arrows_newer_types_and_slices_work_as_categories_labels_and_missing(column):
    assert read(labelled(x=column), na="9", categorical="x")["x"] == ["1", None, "2"]
    with pytest.warns(PartreeWarning, match="left out 1 row"):
        assert read(labelled(x=column), "x", na="9") == {"y": ["a", "a"], "x": ["1", "2"]}


def test_a_dictionary_of_bytes_is_refused():
    with pytest.raises(InputError, match="binary"):
        grow(labelled(x=pa.array([b"\xff", b"a"]).dictionary_encode()))
