import datetime
import gzip
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from partree.data.dialect import Dialect
from partree.data.readers.files import open_file
from tests.data.tables import as_text, customers, grow, kinds, labelled, microseconds, read

CUSTOMERS = customers()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(table):
    return [list(table), *map(list, zip(*table.values(), strict=True))]


def test_a_workbook_reads_as_its_csv(save, tmp_path):
    table = {name: cells for name, cells in CUSTOMERS.items() if name != "seen"}
    rows = [["Customers"], [], *([None, *row] for row in rows_of(table)), []]
    path = workbook(tmp_path / "book.xlsx", notes=[["made by", "us"]], data=rows)
    assert read(path) == read(save(table))
    assert grow(path).predict(path).tolist() == table["y"]


def test_a_workbooks_numbers_are_not_reread_by_its_text(tmp_path):
    rows = [["typed", "text", "y"], [1.234, "0,5", 1], [2.345, "1,5", 2]]
    expected = {"typed": [1.234, 2.345], "text": [0.5, 1.5], "y": ["1", "2"]}
    assert read(workbook(tmp_path / "book.xlsx", data=rows)) == expected


def test_two_sheets_that_both_fit(tmp_path):
    path = workbook(tmp_path / "b.xlsx", Jan=[["x", "y"], [1, "a"]], Feb=[["x", "y"], [2, "b"]])
    with pytest.raises(partree.InputError, match="'Jan', 'Feb': name one with --sheet"):
        read(path)
    assert read(path, sheet="feb") == {"x": [2], "y": ["b"]}


def test_arff_keeps_its_declared_kinds(save):
    lines = ["% note", "@relation r", "@attribute 'a code' {1, 2}", "@ATTRIBUTE size real"]
    lines += ["@attribute y {'not so', so}", "@data", "1, 0.5, 'not so'", "% more", "?,?,so"]
    expected = {"a code": ["1", None], "size": [0.5, None], "y": ["not so", "so"]}
    assert read(save("\n".join(lines), "t.arff")) == expected
    assert read(save(gzip.compress("\r\n".join(lines).encode()), "t.arff.gz")) == expected
    with pytest.raises(partree.InputError, match=r"as ARFF.*line 10"):
        read(save("\n".join([*lines, "3,1,so"]), "t.arff"))


def test_hive_folders_give_their_columns(tmp_path):
    table = labelled(x=[1.0, 2.0, 3.0, 4.0], year=[2023, 2023, 2024, None], town=["a/b", *"ccc"])
    pq.write_to_dataset(pa.table(table), tmp_path, partition_cols=["year", "town", "y"])
    found = read(tmp_path)
    assert sorted(zip(*map(found.get, table), strict=True)) == list(
        zip(*table.values(), strict=True)
    )
    assert grow(tmp_path).evaluate(tmp_path)["errors"] == 0


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "UTF-16-LE"])
def test_an_encoding_is_named_and_never_guessed(save, encoding):
    table = labelled(town=["Zürich", "Besançon"])
    path = save(as_text(table).encode(encoding))
    with pytest.raises(partree.InputError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding) == table
    assert grow(table).predict(path, encoding=encoding).tolist() == table["y"]


@pytest.mark.parametrize(
    ("cell", "flag", "options", "value"),
    [
        ("1,234", "--decimal", {"decimal": ","}, 1.234),
        ("1,234", "--decimal", {"decimal": "."}, 1234),
        ("01/02/2024", "--date-order", {"date_order": "dmy"}, microseconds("2024-02-01")),
        ("01/02/2024", "--date-order", {"date_order": "mdy"}, microseconds("2024-01-02")),
    ],
)
def test_what_is_in_doubt_names_the_flag_that_settles_it(save, cell, flag, options, value):
    path = save(f"x;y\n{cell};a\n")
    with pytest.raises(partree.InputError, match=flag):
        read(path)
    assert read(path, **options)["x"] == [value]


def test_a_delimiter_and_rows_to_skip(save):
    assert read(save("a:b:c\nx:y\n1:a\n"), delimiter=":", skip_rows=1) == {"x": [1], "y": ["a"]}
    assert read(save("1.234;a\n"), 2, no_header=True, decimal=",")["1"] == [1234]


def test_marks_of_missing_hold_for_any_source_and_stay_with_the_model(save):
    table = labelled(x=[-999, 1, 2, -999], word=["p", "unknown", "q", "unknown"])
    expected = table | {"x": [None, 1, 2, None], "word": ["p", None, "q", None]}
    for data in (table, save(table)):
        assert read(data, na=[-999, "unknown"]) == expected
    model = grow({"x": [-999, 1, 2], "y": list("aba")}, na=-999)
    assert model.predict({"x": [-999, -998]}).tolist() == ["a", "b"]


@pytest.mark.parametrize("digits", [(6, 2), (18, 4), (38, 10)])
def test_a_mark_of_missing_matches_a_decimal_of_any_scale(digits):
    cells = [Decimal("-999.9"), Decimal("99.99"), None, Decimal("99.98")]
    table = labelled(x=pa.array(cells, pa.decimal128(*digits)))
    assert read(table, na=["-999.9", "99.99"])["x"] == [None, None, None, 99.98]


def test_files_with_no_header(save):
    path = save("A title\n\nyes, 1, p,\nno, 2, p,\nno, 3, q,\n")
    with pytest.raises(partree.InputError, match="pass no_header=True"):
        grow(path, "4")
    assert kinds(path, 1, no_header=True) == {"2": "numeric", "3": "categorical"}
    assert read(path, -1, no_header=True)["3"] == list("ppq")
    model = grow(path, 1, no_header=True)
    assert model.predict(path).tolist() == ["yes", "no", "no"]
    assert model.predict(save("3,p\n1,q\n", "unlabelled.csv")).tolist() == ["no", "yes"]
    with pytest.raises(partree.InputError, match="no header and 5 columns"):
        model.predict(save("1,2,3,4,5\n", "wide.csv"))


def test_a_row_that_is_taken_for_the_header_gets_a_warning(save):
    with pytest.warns(partree.PartreeWarning, match="no_header=True"):
        grow(save("39,7,2\n50,8,1\n"), "2")


def test_a_named_model_reads_a_file_with_no_header(save):
    table = labelled(id=[5, 6], day=[datetime.date(2024, 1, day) for day in (1, 9)])
    model = grow(table, ignore="id")
    assert model.predict(save("7,2024-01-08\n"), no_header=True).tolist() == ["b"]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_stored_number_is_itself_beside_any_text(save, tmp_path, options):
    path = workbook(tmp_path / "b.xlsx", data=[["x", "code", "y"], [1.234, 1.234, -2.125]])
    both = [save("x;code;y\n0,5;other;a\n"), path]
    expected = {"x": [0.5, 1.234], "code": ["other", "1.234"], "y": ["a", "-2.125"]}
    assert read(both, categorical="code", **options) == expected


def test_a_sheet_of_notes_is_no_obstacle(tmp_path):
    path = workbook(tmp_path / "b.xlsx", notes=[["n", "n"]], data=[["x", "y"], [1, "a"]])
    assert read(path) == {"x": [1], "y": ["a"]}


def test_a_mark_of_missing_holds_with_zeros_after_it(save):
    days = [datetime.datetime(1900, 1, 1), datetime.datetime(2024, 1, 1)]
    table = labelled(x=[-999.0, 1.0], day=days)
    for data in (table, save(table)):
        found = read(data, na=["-999", "1900-01-01"])
        assert (found["x"][0], found["day"][0]) == (None, None)


@pytest.mark.parametrize(("cell", "order"), [("24/01/15", "ymd"), ("01/13/2024", "dmy")])
def test_a_date_order_is_never_overruled(save, cell, order):
    with pytest.raises(partree.InputError, match=f"not --date-order {order}"):
        read(save(f"day,y\n{cell},a\n"), date_order=order)


def test_with_no_header_no_row_is_lost_and_no_column_shifts(save):
    model = grow(save("a,1,50\na,2,60\nb,8,50\nb,9,60\n"), 1, no_header=True)
    assert model.predict(save("1,\n9,60\n")).tolist() == ["a", "b"]
    with pytest.raises(partree.InputError, match="unclear whether it has the target"):
        model.predict(save("1,50,\n9,60,\n"))


def test_hive_keys_keep_their_zeros(tmp_path):
    table = labelled(x=[1.0, 2.0], zip=["01234", "1234"], stamp=[20240101120000] * 2)
    pq.write_to_dataset(pa.table(table), tmp_path, partition_cols=["zip", "stamp"])
    assert read(tmp_path) == table


def test_an_arff_integer_is_any_number(save):
    head = "@relation r\n@attribute x Integer\n@attribute y {a}\n@data\n"
    assert read(save(f"{head}1.7,a", "t.arff"))["x"] == [1.7]
    with pytest.raises(partree.InputError, match="5%"):
        read(save(f"{head}1,5%", "t.arff"))


def test_decimal_commas_are_no_header_even_with_no_name_to_look_for(save):
    assert open_file(save("x;z\n0,5;1,5\n"), [], Dialect()).columns == ["x", "z"]
