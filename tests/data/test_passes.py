"""Text is read once if its first rows tell the columns' kinds, and rightly if they do not."""

import warnings

import pytest

from partree import InputError
from partree.data.readers import delimited
from partree.data.readers.text_bytes import Body
from tests.data.tables import customers, labelled, read

FIRST = 400  # rows, which is more than the head and the first block


@pytest.fixture
def passes(monkeypatch):
    started, blocks = [], Body.blocks
    monkeypatch.setattr(delimited, "_MOST_BLOCK_BYTES", 1500)
    monkeypatch.setattr(Body, "blocks", lambda *given: started.append(1) or blocks(*given))
    return started


def test_a_usual_file_is_read_once(save, passes):
    table = customers(400)
    found = read(save(table))
    assert len(passes) == 1
    assert (found["income"], found["city"]) == (table["income"], table["city"])


@pytest.mark.parametrize(
    ("early", "late", "values", "expected_passes"),
    [
        ("7", "2.5", (7, 2.5), 1),
        ("1.5", "n.A.", (1.5, None), 1),
        ("1.5", " +2 ", (1.5, 2), 1),
        ("1.5", "-inf", (1.5, float("-inf")), 1),
        ("1.234", "0,5", (1234, 0.5), 2),
        ("7", "1,234.5", (7, 1234.5), 2),
        ("", "7", (None, 7), 1),
        ("", "B", (None, "B"), 2),
        ("007", "B", ("007", "B"), 2),
        ("7", "0x1F", ("7", "0x1F"), 2),
        ("1.50", "-nan", ("1.50", "-nan"), 2),
        ("true", "maybe", ("true", "maybe"), 2),
    ],
)
def test_later_rows_have_their_say(save, passes, early, late, values, expected_passes):
    with warnings.catch_warnings(action="ignore"):
        found = read(save(labelled(x=[early] * FIRST + [late] * 100, z=range(FIRST + 100))))
    assert found["x"] == [values[0]] * FIRST + [values[1]] * 100
    assert len(passes) == expected_passes


def test_codes_keep_their_zeros_in_a_file_that_has_only_numbers(save):
    files = [save(labelled(x=["007", "B"]), "1.csv"), save(labelled(x=["007", "7"]), "2.csv")]
    with warnings.catch_warnings(action="ignore"):
        assert read(files)["x"] == ["007", "B", "007", "7"]


def test_late_integers_that_a_float_would_merge_are_refused(save, passes):
    with pytest.raises(InputError, match="too large to tell apart"):
        read(save(labelled(x=[1.5] * FIRST + [2**53, 2**53 + 1])))


def test_a_late_word_makes_na_a_class(save, passes):
    labels = ["1", "NA"] * FIRST + ["other"]
    assert read(save({"x": range(len(labels)), "y": labels}))["y"] == labels


def test_a_stray_word_is_refused_with_its_line(save, passes):
    with pytest.raises(InputError, match=r"line 402 of .*data\.csv has '12 kg'"):
        read(save(labelled(x=[*range(FIRST), "12 kg", 5])))
