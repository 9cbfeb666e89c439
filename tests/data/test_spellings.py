"""Numbers, dates and times as text spells them."""

import datetime
import math

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partree import InputError, train
from partree.data.inference.spellings import SPELLINGS
from tests.data.tables import as_text, kinds, labelled, microseconds, read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "-3.5", ".5", "6.", "1E3", " 7 "], [1, 2, -3.5, 0.5, 6, 1000, 7]),
        (["inf", "-Infinity", "1.7e308"], [math.inf, -math.inf, 1.7e308]),
        (["16777216", "16777217", "0.1"], [16777216, 16777217, 0.1]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,5", "-0,25", "1,234"], [1.5, -0.25, 1.234]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1\u00a0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.5", "2"], [1234.5, 2]),
        (["1,5", "n/a", "?", ""], [1.5, None, None, None]),
    ],
)
def test_numbers(save, cells, values):
    assert read(save(labelled(x=cells)))["x"] == values


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%d %b %Y",
        "%d-%b-%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%B %d %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates(save, form):
    days = ["2024-01-31", "2024-02-01", "1999-12-05"]
    path = save(labelled(x=[datetime.date.fromisoformat(day).strftime(form) for day in days]))
    assert kinds(path) == {"x": "datetime"}
    assert read(path)["x"] == list(map(microseconds, days))


@pytest.mark.parametrize(
    ("cell", "utc"),
    [
        ("2024-01-31 13:05", "2024-01-31 13:05"),
        ("2024-01-31T13:05:09.25", "2024-01-31 13:05:09.250"),
        ("2024-01-31t13:05:09z", "2024-01-31 13:05:09"),
        ("2024-01-31 13:05:09 UTC", "2024-01-31 13:05:09"),
        ("2024-01-31T13:05:09.000001+05:30", "2024-01-31 07:35:09.000001"),
        ("2024-01-31 13:05:09-08", "2024-01-31 21:05:09"),
        ("2024-01-31 13:05:09 -0800", "2024-01-31 21:05:09"),
        ("1/31/2024 1:05pm", "2024-01-31 13:05"),
        ("Jan 31, 2024, 12:05:09 AM", "2024-01-31 00:05:09"),
        ("9999-12-31 23:59:59.5", "9999-12-31 23:59:59.500"),
    ],
)
def test_dates_with_times(save, cell, utc):
    assert read(save(labelled(x=[cell, "NaT"])))["x"] == [microseconds(utc), None]


def test_times_of_day(save):
    path = save(labelled(x=["0:01", "13:00:01.5", "1:00 PM", ""]))
    assert kinds(path) == {"x": "time"}
    assert read(path)["x"] == [60e6, 46801.5e6, 46800e6, None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024'.*day/month/year.*month/day/year"),
        (["24-01-31", "24-02-15"], "'24-01-31'.*day/month/year.*year-month-day"),
        (["1,234", "2,345"], "'1,234'.*thousands.*decimal comma"),
        ([f"{i}.5" for i in range(40)] + ["2,5"], "'2,5'"),
        ([f"2023-02-{day:02}" for day in range(1, 30)], "'2023-02-29'"),
        ([f"{day}/1/2024" for day in range(1, 30)] + ["1/30/2024"], "'1/30/2024'"),
    ],
)
def test_doubtful_cells_are_refused_by_name(save, cells, message):
    with pytest.raises(InputError, match=f"column 'x'.*{message}"):
        read(save(labelled(x=cells)))


@pytest.mark.parametrize(
    ("cell", "witness", "value"),
    [
        ("01/02/2024", "31/01/2024", microseconds("2024-02-01")),
        ("01/02/2024", "01/31/2024", microseconds("2024-01-02")),
        ("1,234", "0,5", 1.234),
        ("1,234", "0.5", 1234),
        ("1.234", "0,5", 1234),
        ("1.234", "5", 1.234),
    ],
)
def test_another_column_settles_a_doubt(save, cell, witness, value):
    assert read(save(as_text(labelled(x=[cell], other=[witness]), delimiter=";")))["x"] == [value]


def test_a_late_row_settles_the_spelling_of_the_early_ones(save):
    values = read(save(labelled(x=["1.234"] * 200_000 + ["0,5"])))["x"]
    assert (values[0], values[-1]) == (1234, 0.5)


@settings(max_examples=25)
@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(".,"))
def test_floats_are_read_exactly(tmp_path_factory, values, point):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    path.write_text(as_text(labelled(x=[f"{value:.17e}".replace(".", point) for value in values])))
    assert read(path)["x"] == values


def test_a_lone_point_is_in_doubt_after_training_on_decimal_commas(tmp_path):
    (tmp_path / "train.csv").write_text("x;class\n2,5;a\n1.500,5;b\n")
    (tmp_path / "new.csv").write_text("x\n1.234\n")
    model = train(tmp_path / "train.csv", "class", prune="none")
    with pytest.raises(InputError, match=r"'1\.234', and could be read as"):
        model.predict(tmp_path / "new.csv")
    (tmp_path / "new.csv").write_text("x\n1.234\n2.5\n")
    assert model.predict(tmp_path / "new.csv").tolist() == ["a", "a"]


@pytest.mark.parametrize("cell", ["1-June-24", "1 june 24", "01-JUN-24", "June 1, 2024"])
def test_a_short_year_is_the_same_after_any_name_of_a_month(save, cell):
    assert read(save(labelled(x=[cell])))["x"] == [microseconds("2024-06-01")]


@pytest.mark.parametrize("copies", [1, 100])  # few words take a way of their own
def test_only_real_days_and_times_are_read(copies):
    moments = {
        "2000-02-29": "2000-02-29",
        "1/1/69": "1969-01-01",
        "1/1/68 12:00 am": "2068-01-01",
        "0001-01-01 12:30 PM": "0001-01-01 12:30",
        "1969-12-31 23:59:59.75-00:30": "1970-01-01 00:29:59.75",
    }
    unreal = ["1900-02-29", "2024-04-31", "2024-13-01", "2024-00-10", "2024-01-00", "1 Mayo 2024"]
    unreal += ["24:00", "1:60", "1:00:60", "0:10 am", "13:00 pm", "2024-01-01 24:00", "", None]
    words = pa.array([*moments, *unreal] * copies)
    parsed = pc.coalesce(*(spelling.parse(words) for spelling in SPELLINGS))
    expected = [*map(microseconds, moments.values()), *[None] * len(unreal)]
    assert parsed.to_pylist() == expected * copies
