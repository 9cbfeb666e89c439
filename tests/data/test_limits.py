import numpy as np
import pytest

import partree
from partree import InputError
from partree.data import limits
from tests.data.tables import labelled, load, read

WIDE = 2**53


@pytest.mark.parametrize(
    "column",
    [np.array([WIDE, WIDE + 1]), [-WIDE, -WIDE - 1], np.array([2**64 - 1, 2**64 - 2], np.uint64)],
)
def test_integers_that_floats_would_merge_are_refused(column):
    with pytest.raises(InputError, match=r"'serial'.*too large"):
        load(labelled(serial=column))


@pytest.mark.parametrize("form", ["{}", " {} ", "{:,}", "{}.0", "1000000{}"])
def test_such_integers_are_refused_in_text(save, form):
    with pytest.raises(InputError, match=r"'serial'.*too large"):
        load(save(labelled(serial=[form.format(WIDE), form.format(WIDE + 1)])))


def test_wide_integers_that_stay_apart_are_kept(save):
    table = labelled(x=[WIDE, WIDE, WIDE + 2, 2**62 + 1])
    assert read(table)["x"] == read(save(table))["x"] == [WIDE, WIDE, WIDE + 2, 2**62]


def test_wide_integers_serve_as_categories():
    table = labelled(x=[WIDE, WIDE + 1])
    assert read(table, categorical="x")["x"] == [str(WIDE), str(WIDE + 1)]


def test_a_measurement_is_no_target():
    with pytest.raises(InputError, match="'y' has 33 different numbers"):
        load({"x": np.arange(33), "y": np.arange(33) / 2})


def test_the_limit_on_classes():
    rows = np.arange(16_385)
    with pytest.warns(partree.PartreeWarning, match="measurement"):
        assert load({"x": rows[1:], "y": rows[1:]}).n_classes == 16_384
    with pytest.raises(InputError, match="16,385 classes or more, and the limit is 16,384"):
        load({"x": rows, "y": rows})


def test_the_limit_on_categories_times_classes():
    rows = np.arange(16_384)
    with pytest.raises(InputError, match=r"'x' has 16,384 categories.*limit is 16,383"):
        load({"x": rows, "y": rows}, categorical="x")


def test_the_limit_on_rows(monkeypatch, save):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    assert load(save(labelled(x=[1, 2]))).total_rows == 2
    with pytest.raises(InputError, match="3 rows, and the limit is 2"):
        load(save(labelled(x=[1, 2, 3])))


def test_the_target_cannot_be_ignored():
    with pytest.raises(InputError, match="'y' is the target"):
        load(labelled(x=[1]), ignore="y")


def test_ten_thousand_columns_train_and_the_limit_is_found_in_the_header(save):
    table = {f"x{i}": np.arange(4.0) * (i == 9_999) for i in range(10_000)}
    assert str(partree.train(table | {"y": list("aabb")}, "y", prune="none")).startswith("x9999")
    path = save(",".join(["y", *(f"x{i}" for i in range(100_001))]) + "\nnot a row\n")
    with pytest.raises(partree.InputError, match="100,001 columns, and the limit is 100,000"):
        partree.train(path, "y")
