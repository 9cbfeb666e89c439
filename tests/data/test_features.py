"""Prediction finds columns by name, and reads them with the model's types."""

import numpy as np
import pytest

from partree import InputError, PartreeWarning
from tests.data.tables import as_text, customers, grow, labelled


def test_columns_are_found_by_name(save):
    table = customers()
    model = grow(table)
    labels = table.pop("y")
    turned = {"remark": labels} | {name.upper(): table[name] for name in reversed(table)}
    assert model.predict(turned).tolist() == labels
    assert model.predict(save("A title\n" + as_text(turned, delimiter=";"))).tolist() == labels


def test_only_tested_columns_are_needed():
    model = grow(labelled(size=[1, 2], constant=[0, 0]))
    assert model.predict({"size": [2, 1]}).tolist() == ["b", "a"]
    with pytest.raises(InputError, match="no column 'size'"):
        model.predict({"constant": [0]})


def test_a_lone_leaf_predicts_for_each_row(save):
    model = grow({"u": [1], "v": [1], "y": ["a"]})
    assert model.predict(save("u\n1\n2\n")).tolist() == ["a", "a"]


@pytest.mark.parametrize("larger", ["A", "D"])
def test_a_new_category_follows_the_larger_child(larger):
    words = [*"ABCD", larger]
    model = grow({"x": words, "y": [word < "C" for word in words]})
    with pytest.warns(PartreeWarning, match="'x'.*'E', in 2 rows"):
        assert model.predict({"x": ["E", "E", larger]}).tolist() == [larger < "C"] * 3


def test_a_file_with_fewer_categories_gets_the_same_answers(save):
    model = grow(save({"x": [*"abc"], "y": [*"pqr"]}))
    assert model.predict(save({"x": [*"cb"]})).tolist() == ["r", "q"]


def test_codes_stay_categories_though_the_new_file_has_only_numbers(save):
    model = grow(save({"x": ["01234", "1234", "7"], "y": [*"pqr"]}), categorical="x")
    assert model.predict(save("x\n1234\n01234\n7.0\n")).tolist() == ["q", "p", "r"]
    assert model.predict({"x": [7.0, 1234.0]}).tolist() == ["r", "q"]


def test_booleans_are_found_in_any_spelling(save):
    model = grow(labelled(x=[True, False]))
    assert model.predict(save("x\nFALSE\nTrue\n")).tolist() == ["b", "a"]


def test_an_empty_line_in_a_file_of_one_column_is_a_missing_value(save):
    model = grow({"x": [1, 1, None], "y": [*"aab"]})
    assert model.predict(save("x\n1\n\n1\nNA\n")).tolist() == [*"abab"]


def test_text_in_a_table_is_parsed_where_the_model_has_numbers_or_dates():
    model = grow(labelled(x=np.array(["2024-01-01", "2024-03-01"], "datetime64[D]")))
    assert model.predict({"x": ["2024-02-15", "2024-01-15"]}).tolist() == ["b", "a"]
    assert grow(labelled(x=[2, 10])).predict({"x": ["10", "2"]}).tolist() == ["b", "a"]


@pytest.mark.parametrize(
    ("x", "witness"), [(["900", "1.100"], "0,5"), (["02/01/2024", "01/02/2024"], "31/01/2024")]
)
def test_a_column_that_the_tree_does_not_test_still_settles_a_spelling(save, x, witness):
    path = save(as_text(labelled(x=x, constant=[witness] * 2), delimiter=";"))
    assert grow(path).predict(path).tolist() == ["a", "b"]


def test_a_cell_of_another_kind_is_refused(save):
    model = grow(labelled(x=[1, 2]))
    with pytest.raises(InputError, match=r"'x' is numeric in the model.*data\.csv has 'two'"):
        model.predict(save("x\n1\ntwo\n"))
    with pytest.raises(InputError, match="'x' is numeric in the model, but datetime"):
        model.predict({"x": np.array(["2024-01-01"], "datetime64[D]")})


def test_no_rows_get_no_predictions(save):
    assert grow(labelled(x=[1, 2])).predict(save("x\n")).tolist() == []


@pytest.mark.parametrize("labels", [["007", "1.50"], ["Yes", "No"], ["TRUE", "FALSE"], [10, -2]])
def test_labels_of_a_file_come_back_as_written(save, labels):
    path = save({"x": [1, 2], "y": labels})
    assert grow(path).predict(path).tolist() == labels


@pytest.mark.parametrize("labels", [[True, False], [3, 1], [0.5, 2.0], ["1", "2"]])
def test_labels_of_a_table_keep_their_type(labels):
    table = {"x": [1, 2], "y": labels}
    assert repr(grow(table).predict(table).tolist()) == repr(labels)
