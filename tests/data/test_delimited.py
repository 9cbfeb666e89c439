"""The shape of a text file: separators, titles, line ends, quotes and ragged rows."""

import csv
import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partree import InputError, PartreeWarning
from partree.data.dialect import Dialect
from partree.data.readers.files import open_file
from tests.data.tables import as_text, labelled, read

CLEAN = "x,colour,y\n1.5,red,a\n,blue,b\n3,,a\n"
ROWS = {"x": [1.5, None, 3], "colour": ["red", "blue", None], "y": ["a", "b", "a"]}
SAME_ROWS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces around separators": CLEAN.replace(",", " , "),
    "all quoted": as_text(ROWS, quoting=csv.QUOTE_ALL),
    "spaces before quotes": as_text(ROWS, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "byte order mark": "\ufeff" + CLEAN,
    "byte order mark and quotes": "\ufeff" + as_text(ROWS, quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crlf in the header only": CLEAN.replace("\n", "\r\n", 1),
    "crlf in one row": CLEAN.replace("b\n", "b\r\n"),
    "no last line end": CLEAN.rstrip(),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "rows of separators": CLEAN.replace("\n", "\n,,\n") + ',\n"","",""\n , , \n',
    "title": "Sales, by colour\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "title of two lines": '"Sales\nby colour",,\n' + CLEAN,
    "title with quotes": 'The "best","of" all\n' + CLEAN,
    "title that names the target": "Target,y\n" + CLEAN,
    "group names": "measures,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header only": CLEAN.replace("\n", ",\n", 1),
    "index with no name": ",x,colour,y\n0,1.5,red,a\n1,,blue,b\n2,3,,a\n",
}


@pytest.mark.parametrize("text", SAME_ROWS.values(), ids=SAME_ROWS)
def test_a_file_as_people_save_it_gives_the_same_rows(save, text):
    assert read(save(text)) == ROWS


@pytest.mark.parametrize("name", ["DATA.CSV", "data", "copy [2] (ü)/*.txt"])
def test_any_file_name_serves(save, name):
    assert read(save(CLEAN, name)) == ROWS


def test_gzip(save):
    assert read(save(gzip.compress(CLEAN.encode()), "data.csv.gz")) == ROWS


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_line_break_in_the_header_costs_no_row(save, start, end):
    text = start + end.join(['"size\n(cm)",y', "1,a", "2,b", ""])
    assert read(save(text)) == {"size\n(cm)": [1, 2], "y": ["a", "b"]}


def test_a_row_that_holds_the_targets_name_is_not_the_header(save):
    assert read(save(",x,y\n0,5,y\n1,6,n\n")) == {"x": [5, 6], "y": ["y", "n"]}


def test_quoted_cells_keep_separators_and_line_breaks(save):
    table = labelled(note=["one,\ntwo,three", 'a "b"', "c\r\nd", "#e"])
    assert read(save(table)) == table


def test_a_quote_inside_a_bare_cell_is_text(save):
    assert read(save('x,y\n5" nail,a\n6" nail,b\n'))["x"] == ['5" nail', '6" nail']


def test_long_cells(save):
    table = labelled(x=[1, 2], essay=["word " * 500_000, "short"])
    assert read(save(table), ignore="essay")["x"] == [1, 2]


def test_a_wide_file(save):
    table = labelled(**{f"x{i}": [i, -i] for i in range(300)})
    assert read(save(table)) == table


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,red\n", "'1,red' has 2 cells, and the header has 3"),
        ("1,5,red,a\n", "'1,5,red,a' has 4 cells, and the header has 3"),
        ('"1,red,a\n2,red,b\n', "quote"),
        ('1,"red,a\n2,red,b\n', "quote"),
        ('1,red,"a\n2,red,b\n', "quote on line 5"),
        ('1,"red,a\n2,"red",b\n', "quote on line 5"),
        pytest.param('1,red,"a\n' + "2,red,b\n" * 400_000, "quote", id="far from the end"),
    ],
)
def test_a_broken_row_is_refused(save, rows, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        read(save(CLEAN + rows))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"x,y", "no rows"),
        (b"x,y\n", "no rows"),
        (b"x,y\n\n,\n", "no rows"),
        (b"x,x,y\n1,2,a\n", "2 columns named 'x'"),
        (b"y\na\n", "no column to learn from"),
        (b"x y\n1 a\n", "--delimiter"),
        ("x,y\nZürich,a\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        pytest.param(b"x,y\n" + b"1,a\n" * 9999 + b"\xfc,a\n", "not UTF-8", id="late bad byte"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read(save(content))


def test_a_truncated_gzip_is_refused(save):
    packed = gzip.compress(as_text(labelled(x=range(50_000))).encode())
    with pytest.raises(InputError, match=r"cannot read .*data\.csv\.gz"):
        read(save(packed[:-1000], "data.csv.gz"))


def test_files_joined_with_their_headers_get_a_warning(save):
    with pytest.warns(PartreeWarning, match="header repeated"):
        read(save("colour,y\nred,a\nblue,b\n" * 2))


@settings(max_examples=40)
@given(
    cells=st.lists(st.text("ab,;|\t\n\r\"' é", max_size=6).map("<{}>".format), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, cells, delimiter, quoting):
    table = labelled(x=cells)
    path = tmp_path_factory.getbasetemp() / "written.csv"
    text = as_text(table, delimiter=delimiter, quoting=quoting, lineterminator="\r\n")
    path.write_bytes(text.encode())
    (batch,) = open_file(path, ["y"], Dialect()).batches(["x", "y"], 0, None)
    assert [array.to_pylist() for array in batch] == list(table.values())
