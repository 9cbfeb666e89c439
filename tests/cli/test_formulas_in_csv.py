"""No CSV that a command writes has a cell that a spreadsheet would run, or a cell that splits."""

import csv
import io
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partree
from partree.cli import app
from partree.data.writers.csv_text import CsvText
from partree.lab.report.page import _as_csv

FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|' /c calc'!A0", "-2+\nf(3)"]
HARMLESS = ["-1", "+ve", "- 50000", "@home", "a=f(b)", "one\rtwo"]
LABELS = FORMULAS + HARMLESS
GUARDED = [f"'{label}" for label in FORMULAS] + HARMLESS


def command(*arguments):
    """Gives the warnings about formulas."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        app(list(map(str, arguments)), standalone_mode=False)
    return [str(each.message) for each in said if "--raw-text" in str(each.message)]


def rows_of(content, delimiter=","):
    return list(csv.reader(io.StringIO(content.decode(), newline=""), delimiter=delimiter))


@pytest.fixture
def _labelled():
    pq.write_table(pa.table({"=x": range(-5, 5), "y": LABELS}), "rows.parquet")
    partree.train("rows.parquet", "y", prune="none").save("model.json")


@pytest.mark.usefixtures("_labelled")
@pytest.mark.parametrize("output", [None, "out.csv", "out.tsv"])
@pytest.mark.parametrize("raw", [False, True])
def test_predict(capsysbinary, output, raw):
    flags = ["--proba", "--explain", *["-o", output] * bool(output), *["--raw-text"] * raw]
    said = command("predict", "model.json", "rows.parquet", *flags)
    content = Path(output).read_bytes() if output else capsysbinary.readouterr().out
    header, *rows = rows_of(content, "\t" if output == "out.tsv" else ",")
    assert header == ["prediction", *(f"p_{label}" for label in sorted(LABELS)), "explanation"]
    assert [row[0] for row in rows] == (LABELS if raw else GUARDED)
    assert [row[-1] for row in rows] == partree.load("model.json").explain("rows.parquet")
    assert len(said) == (0 if raw else 1)


@pytest.mark.usefixtures("_labelled")
def test_parquet_keeps_the_labels():
    assert not command("predict", "model.json", "rows.parquet", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["prediction"].to_pylist() == LABELS


@pytest.mark.usefixtures("_labelled")
def test_sample_says_how_to_get_rows_to_train_on():
    sample = ["sample", "rows.parquet", "--target", "y", "--size", 10, "--stratum-size", 5]
    (warning,) = command(*sample, "-o", "safe.csv")
    assert "partree included" in warning
    expected = [["'=x", "y"], *([str(x), y] for x, y in enumerate(GUARDED, -5))]
    assert rows_of(Path("safe.csv").read_bytes()) == expected
    assert not command(*sample, "-o", "raw.csv", "--raw-text")
    assert partree.train("raw.csv", "y", prune="none").hash == partree.load("model.json").hash


def test_generated_rows_have_no_formula():
    assert not command("generate", "--rows", 50, "-o", "safe.csv")
    command("generate", "--rows", 50, "-o", "raw.csv", "--raw-text")
    assert Path("safe.csv").read_bytes() == Path("raw.csv").read_bytes()


def test_the_labs_tables():
    with pytest.warns(partree.PartreeWarning, match="time.csv"):
        content = _as_csv([{"=phase": "@f(1)", "a\rb": -1.5}], CsvText("time.csv"))
    assert rows_of(content) == [["'=phase", "a\rb"], ["'@f(1)", "-1.5"]]


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.utf8())]
)
def test_text_of_every_type(kind):
    assert CsvText("out.csv").of_columns([pa.array(["=1"], kind)], ["x"]) == b"'=1\n"


def test_a_column_that_is_no_text_is_refused():
    with pytest.raises(partree.InputError, match=r"'tags'.*write Parquet"):
        CsvText("out.csv").of_columns([pa.array([["=1"]])], ["tags"])


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
@settings(max_examples=50)
@given(st.lists(st.text("=+-@(|'\",\t\r\n 1é", max_size=4), min_size=1, max_size=4))
def test_any_text_is_read_back_but_for_the_apostrophe(words):
    def guarded(word):
        can_call = word.startswith(("+", "-", "@")) and ("(" in word or "|" in word)
        return f"'{word}" if word.startswith("=") or can_call else word

    for raw, expected in ((True, words), (False, list(map(guarded, words)))):
        text = CsvText("out.csv", raw_text=raw)
        assert rows_of(text.of_rows([words])) == [expected]
        assert rows_of(text.of_columns([pa.array(words)], ["x"])) == [[w] for w in expected]
