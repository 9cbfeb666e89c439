"""What Weka reads is read, and any other ARFF file is refused with its cause and its line."""

import datetime

import pytest

from partree import InputError
from partree.data.dialect import Dialect
from partree.data.readers.files import open_file
from tests.data.tables import labelled, microseconds, read


@pytest.fixture
def arff(save):
    """Its first row is line 6."""

    def write(kind, *rows):
        head = ["% note", "@relation r", f"@attribute x {kind}", "@attribute y{a,b}", "@data"]
        return save("\n".join([*head, *rows]), "t.arff")

    return write


@pytest.mark.parametrize(
    ("kind", "rows", "values"),
    [
        ("integer [1,10]", ["1,a", "9,b"], [1, 9]),
        ("REAL[0.0, 1.0] % share", [".5,a", "1e-1,b"], [0.5, 0.1]),
        ("numeric", ["1,a,", "9 , b ,"], [1, 9]),
        ("numeric", ["1 a % it's a note", "9\tb"], [1, 9]),
        ("numeric", [",a", "?,b", "3,,a"], [None, None, 3]),
        ("numeric", ["{}", "{0 2.5, 1 b}", "{0 ?}"], [0, 2.5, None]),
        ("{'p q', r}", ["{1 a}", "{0 r,1 b}", "{0 'p q'}"], ["p q", "r", "p q"]),
        ("{5%,'{,}'}", ["5%,a", '"{,}",b'], ["5%", "{,}"]),
        ("string", [r"'it\'s\t\u00e9\\',a", "'?',b", "'%',a"], ["it's\té\\", "?", "%"]),
    ],
)
def test_rows(arff, kind, rows, values):
    assert read(arff(kind, *rows)) == labelled(x=values)


@pytest.mark.parametrize(
    ("pattern", "cell", "utc"),
    [
        ("", "2024-01-31T13:05:09", "2024-01-31 13:05:09"),
        ("yyyy-MM-dd", "2024-01-31", "2024-01-31"),
        ('"yyyy-MM-dd HH:mm:ss.SSS"', '"2024-01-31 13:05:09.250"', "2024-01-31 13:05:09.250"),
        ("\"yyyyMMdd'T'HHmmZ\"", "20240131T1305+0100", "2024-01-31 12:05"),
        ("'d/M/yy h:mm a'", "'1/2/24 1:05 PM'", "2024-02-01 13:05"),
        ("'EEE, d MMMM yyyy z'", "'Mon, 3 June 2024 GMT+02:00'", "2024-06-02 22:00"),
        ("HH:mm", "13:05", "1970-01-01 13:05"),
    ],
)
def test_dates(arff, pattern, cell, utc):
    path = arff(f"date {pattern}", f"{cell},a", "?,b", "{}")
    assert read(path)["x"] == [microseconds(utc), None, 0]
    (batch,) = open_file(path, [], Dialect()).batches(["x"], 0, 1)
    assert batch[0].to_pylist() == [datetime.datetime.fromisoformat(utc)]


def test_weights_are_a_column_that_the_source_names(arff):
    path = arff("numeric", "1,a,{2}", "2,b", "{0 3}, {0.5}", "4 b {0}", "{1 b}")
    source = open_file(path, [], Dialect())
    assert source.weight_column == "instance weight"
    (batch,) = source.batches(source.columns, 0, None)
    expected = [[1, 2, 3, 4, 0], list("ababb"), [2, 1, 0.5, 0, 1]]
    assert [cells.to_pylist() for cells in batch] == expected
    unweighted = open_file(arff("numeric", "1,a"), [], Dialect())
    assert (unweighted.columns, unweighted.weight_column) == (["x", "y"], None)


def test_a_relational_attribute_can_be_ignored(arff):
    path = arff("relational\n@attribute in real\n@end x\n@attribute z real", r"'1\n2',3,a")
    assert read(path, ignore="x") == labelled(z=[3])
    with pytest.raises(InputError, match=r"'x'.*--ignore"):
        read(path)


@pytest.mark.parametrize(
    ("kind", "row", "cause"),
    [
        ("numeric", "1,c", "line 6: attribute 'y' has 'c', which is not a value that it declares"),
        ("numeric", "one,a", "line 6: attribute 'x' has 'one', which is not a number"),
        ("numeric", "1", "line 6: the row has 1 value, and the header has 2"),
        ("numeric", "1,a,2", "line 6: the row has 3 values"),
        ("numeric", "1,'a", "line 6: a quote is not closed"),
        ("numeric", "1,a,{heavy}", "line 6: the row's weight 'heavy'"),
        ("numeric", "{2 1}", "line 6: '2' is not an attribute's index"),
        ("numeric", "{0 1, 1}", "line 6: a sparse row must have pairs"),
        ("numeric", "{0 1", "line 6: a brace is out of place"),
        ("date yyyy-MM-dd", "2023-02-29,a", "line 6: .*not a date as yyyy-MM-dd"),
        ("date yyyy-ww", "2024-01,a", "line 3: 'ww' in the date pattern"),
        ("date 'yyyy-mm-dd HH:mm'", "?,a", "line 3: .*has a field twice"),
        ("float", "1,a", "line 3: attribute 'x' has the unknown type 'float'"),
        ("real\n@attribute x real", "1,1,a", "line 4: there are two attributes named 'x'"),
        ("real\n1,a", "", "line 4: expected @attribute"),
    ],
)
def test_the_cause_and_the_line_are_named(arff, kind, row, cause):
    with pytest.raises(InputError, match=cause):
        read(arff(kind, row))
