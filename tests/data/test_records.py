"""One row, or a list of rows, gets the answers that the same rows get in a table."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import partree
from partree import InputError, PartreeWarning
from tests.tables import large_mixed

FLIGHTS = {"origin": ["ORD", "O", "R", "D", None], "y": ["late", "ok", "ok", "ok", "lost"]}


def grow(table, **options):
    return partree.train(table, "y", prune="none", **options)


@pytest.fixture(scope="module")
def flights():
    return grow(FLIGHTS)


@pytest.mark.parametrize("word", ["ORD", np.str_("ORD"), np.array("ORD")], ids=repr)
def test_a_dict_of_values_is_one_row(flights, word):
    assert flights.predict({"origin": word}).tolist() == ["late"]


@pytest.mark.parametrize("missing", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT], ids=repr)
def test_every_kind_of_missing_value(flights, missing):
    assert flights.predict({"origin": missing}).tolist() == ["lost"]
    assert flights.predict([{"origin": "ORD"}, {"origin": missing}]).tolist() == ["late", "lost"]


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_every_method_takes_records_and_series():
    frame = pd.DataFrame(large_mixed(400))
    model = partree.train(frame, "class", prune="none")
    records = frame.to_dict("records")
    for method in (model.predict, model.predict_proba, model.apply, model.explain):
        expected = np.array(method(frame))
        np.testing.assert_array_equal(method(records), expected)
        np.testing.assert_array_equal(method([frame.iloc[3], records[4]]), expected[3:5])
        for row in range(10):
            for one in (records[row], frame.iloc[row]):
                np.testing.assert_array_equal(method(one), expected[row : row + 1])
    assert model.evaluate(records) == model.evaluate(frame)
    assert model.evaluate(frame.iloc[0]) == model.evaluate(frame[:1])
    assert partree.train(records, "class", prune="none").hash == model.hash
    by_frame, by_records = (
        partree.train(frame[:300], "class", prune="reduced-error", validation=held).hash
        for held in (frame[300:], records[300:])
    )
    assert by_frame == by_records


@pytest.mark.thorough
def test_records_reach_launched_ranks(flights):
    assert grow(pl.DataFrame(FLIGHTS).to_dicts(), ranks=2).hash == flights.hash


@pytest.mark.parametrize(
    "cells",
    [
        [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        np.array(["2024-01-01", "2024-01-02"], "M8[D]"),
        np.array(["2024-01-01T01", "2024-01-01T02"], "M8[ns]"),
        pd.date_range("2024-01-01", periods=2, freq="h", tz="Asia/Tokyo"),
        pd.to_timedelta([1, 2], "s"),
        [dt.time(1), dt.time(2)],
        [Decimal("1.5"), Decimal("2.5")],
        np.array([0.1, 0.2], np.float32),
        np.array([True, False]),
        pd.cut([1, 5], [0, 3, 7]),
    ],
    ids=lambda cells: repr(cells[0]),
)
def test_a_cell_is_read_as_its_column_is(cells):
    model = grow({"x": cells, "y": ["a", "b"]})
    assert [model.predict({"x": cell}).tolist() for cell in cells] == [["a"], ["b"]]


def test_a_date_does_not_take_the_times_from_later_rows():
    moments = [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 18)]
    model = grow({"x": pd.to_datetime(moments), "y": ["a", "b"]})
    assert model.predict([{"x": each} for each in moments]).tolist() == ["a", "b"]
    assert model.predict(pd.DataFrame({"x": moments}, dtype=object)).tolist() == ["a", "b"]


def test_a_key_that_some_records_lack_is_missing_there(flights):
    with pytest.warns(PartreeWarning, match="'origin' is not a key in 1 of the 2 records") as said:
        assert flights.predict([{"orign": "ORD"}, {"origin": "ORD"}]).tolist() == ["lost", "late"]
    assert len(said) == 1


def test_unused_values_may_be_anything(flights):
    record = {"origin": "ORD", "crew": {"ann", "bo"}, "plane": {"seats": 9}, "at": object()}
    assert flights.predict(record).tolist() == ["late"]
    assert flights.predict(record | {"stops": ["JFK"]}).tolist() == ["late"]
    assert flights.predict([record | {"stops": ["JFK", "LAX"]}]).tolist() == ["late"]


def test_columns_stay_columns(flights):
    words = ["ORD", "O"]
    for column in (words, tuple(words), iter(words), dict.fromkeys(words).keys(), pl.Series(words)):
        assert flights.predict({"origin": column}).tolist() == ["late", "ok"]
    assert flights.predict({"origin": []}).tolist() == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"origin": "ORD", "miles": [1, 2, 3]}, "'origin' is a single value, and 'miles' has 3"),
        ({"origin": "ORD", "stops": []}, "For one row, put the dict in a list"),
        ({"origin": {"ORD", "O"}}, "'origin'.*a tree cannot test"),
        ({"origin": {"ORD": 1, "O": 2}}, "each column of this dict is a dict"),
        ({"origin": b"\xff"}, "'origin'.*not UTF-8"),
        ([{"origin": ["ORD"]}], "'origin'.*a tree cannot test"),
        ([{"origin": "ORD"}, {"origin": ["O"]}], "'origin'.*a tree cannot test"),
        ([{"miles": 1}], "no column 'origin'"),
        ({}, "no column 'origin'"),
        (pd.Series(["ORD", "O"], name="origin"), "read as one row.*no column 'origin'"),
        (pd.Series(["ORD", "O"], ["origin"] * 2), "two values named 'origin'"),
        ([{"origin": "ORD"}, "rows.csv"], "Item 1 has the type str"),
        ([["ORD"]], "Item 0 has the type list"),
        (["ORD"], "ORD: no such file"),
        ([], "no data was named"),
    ],
)
def test_what_is_neither_rows_nor_columns_is_refused(flights, data, cause):
    with pytest.raises(InputError, match=cause):
        flights.predict(data)


def test_a_list_of_numpy_times_keeps_its_nanoseconds():
    times = np.datetime64("2024-01-01", "ns") + np.arange(6) * 1_000_000_777
    as_array, as_list = (grow({"x": x, "y": list("pppqqq")}) for x in (times, list(times)))
    assert as_list.hash == as_array.hash


def test_a_dict_of_dicts_names_the_remedy(flights):
    with pytest.raises(InputError, match=r'to_dict\("list"\)'):
        flights.predict(pd.DataFrame({"origin": ["ORD"], "miles": [3]}).to_dict())
