"""Hive-partitioned folders, and table formats whose folders only look like them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from partree import InputError
from partree.data.readers.partitions import WithKeys
from partree.data.source import Source
from tests.data.formats import write
from tests.data.tables import grow, kinds, labelled, microseconds, read

LOGS = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-0a1b2c3d-0000-4000-8000-000000000000.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


@pytest.mark.parametrize("name", LOGS)
def test_a_table_format_is_refused_by_name(save, tmp_path, monkeypatch, name):
    files = [tmp_path / f"t/data/k=1/{part}.parquet" for part in ("old", "new")]
    for file in files:
        write(file, labelled(x=[1, 2]))
    save("{}", f"t/{LOGS[name]}")
    monkeypatch.chdir(files[0].parent)
    for data in (tmp_path / "t", files[0].parent, ".", "*", f"{tmp_path}/**/*.parquet", files):
        with pytest.raises(InputError, match=f"/t is an? {name} table"):
            read(data)
    assert read(files[0]) == labelled(x=[1, 2])


def test_a_folder_named_metadata_makes_no_table(save, tmp_path):
    save("{}", "metadata/loans.metadata.json")
    write(tmp_path / "data/a.parquet", labelled(x=[1, 2]))
    assert read(tmp_path / "data") == labelled(x=[1, 2])


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx", "arff"])
def test_keys_are_columns_in_any_format(tmp_path, suffix):
    folders = [
        "day=2024-01-31/n=7/town=a%2Fb",
        "day=2024-02-01/n=__HIVE_DEFAULT_PARTITION__/town=c",
    ]
    for place, folder in enumerate(folders):
        write(tmp_path / folder / f"part.{suffix}", {"x": [place] * 2, "y": [place] * 2})
    assert read(tmp_path) == {
        "x": [0, 0, 1, 1],
        "day": [microseconds("2024-01-31")] * 2 + [microseconds("2024-02-01")] * 2,
        "n": [7, 7, None, None],
        "town": ["a/b", "a/b", "c", "c"],
        "y": list("0011"),
    }
    assert kinds(tmp_path)["day"] == "datetime"
    only_a_key = grow(tmp_path, ignore="x,n,town")
    assert only_a_key.predict(tmp_path).tolist() == grow(tmp_path).predict(tmp_path).tolist()
    assert only_a_key.evaluate(tmp_path)["errors"] == 0
    assert read(tmp_path, "town")["town"] == ["a/b", "a/b", "c", "c"]


def test_a_key_is_a_date_only_if_all_its_values_are(tmp_path):
    for day in ("2023-02-28", "2023-02-29"):
        write(tmp_path / f"day={day}/part.parquet", labelled(x=[1]))
    assert read(tmp_path)["day"] == ["2023-02-28", "2023-02-29"]


def test_a_model_that_has_days_as_categories_still_predicts(tmp_path):
    table = labelled(day=["2024-01-01", "2024-01-02"], x=[0, 0])
    pq.write_to_dataset(pa.table(table), tmp_path, partition_cols=["day"])
    assert grow(table, categorical="day").predict(tmp_path).tolist() == ["a", "b"]


def test_files_with_no_header_get_keys_too(save, tmp_path):
    for folder, ends in (("train", (",a", ",b")), ("new", ("", ""))):
        for key, end in enumerate(ends):
            save(f"5,6{end}\n5,7{end}\n", f"{folder}/k={key}/part.csv")
    expected = {"k": [0, 0, 1, 1], "1": [5] * 4, "2": [6, 7] * 2, "3": list("aabb")}
    for target in ("-1", "3"):
        assert read(tmp_path / "train", target, no_header=True) == expected
    model = grow(tmp_path / "train", "-1", no_header=True)
    assert model.predict(tmp_path / "new").tolist() == list("aabb")


class Lines(Source):
    """Text with a row in each byte, which knows only its own column."""

    is_text = True

    def __init__(self, cells):
        super().__init__("lines", ["x"])
        self.cells = cells

    def part(self, start, stop):
        return Lines(self.cells[start:stop])

    def expect(self, numbers, workers):
        self.numbers = list(numbers)

    def line_of(self, column, word):
        return {"x": self.cells}[column].index(word) + 1

    def type_of(self, column):
        return pa.string()

    def count_rows(self):
        return len(self.cells)

    def batches(self, columns, start, stop):
        yield [pa.array({"x": self.cells}[name][start:stop]) for name in columns]


def test_a_part_of_a_file_keeps_its_keys():
    file = Lines(list("pqr"))
    whole = WithKeys(file, {"k": pa.scalar(7)}, no_header=False)
    whole.expect(["k", "x"], None)
    assert file.numbers == ["x"]
    assert (whole.line_of("x", "q"), whole.line_of("k", "7")) == (2, None)
    (batch,) = whole.part(1, 3).batches(["k", "x"], 0, None)
    assert [cells.to_pylist() for cells in batch] == [["7", "7"], ["q", "r"]]
    assert whole.count_rows() == 3
