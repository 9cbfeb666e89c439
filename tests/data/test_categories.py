"""Categories, text, missing values and labels."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

import partree
from partree import InputError, PartreeWarning
from tests.data.tables import grow, kinds, labelled, load, read


def test_codes_marked_categorical_need_one_split(save):
    table = labelled(x=[1, 2, 3])
    assert grow(table).leaves == 3
    assert grow(table, categorical="x").leaves == 2
    assert grow(save(table), categorical="x").hash == grow(table, categorical="x").hash


@pytest.mark.parametrize("count", [33, 65, 256, 5000])
def test_many_categories_with_three_classes(count):
    codes = np.arange(2 * count) % count
    table = {"x": [f"c{code}" for code in codes], "y": codes % 3}
    model = grow(table)
    assert model.leaves == 3
    assert model.evaluate(table)["errors"] == 0


def test_a_new_value_in_every_row_gets_a_warning(save):
    path = save(labelled(ticket=[f"t{i}" for i in range(20)], x=range(20)))
    with pytest.warns(PartreeWarning, match="'ticket'.*--ignore"):
        load(path)
    assert kinds(path, ignore="ticket") == {"x": "numeric"}


def test_na_and_none_among_words_are_categories(save):
    table = labelled(x=["NA", "None", "EU", "null"])
    assert read(save(table)) == table


def test_marked_codes_keep_their_zeros(save):
    table = labelled(x=["01234", "1234"])
    assert read(save(table), categorical="x") == table


@pytest.mark.parametrize("mark", ["NA", "n/a", "#N/A", "NaN", "null", "None", "-", "\\N", "?", ""])
def test_marks_among_numbers_are_missing(save, mark):
    assert read(save(labelled(x=[1, mark, 2.5])))["x"] == [1, None, 2.5]


def test_blanks_among_words_are_missing_only_in_text_files(save):
    table = labelled(x=["red", "?", "", "red?"])
    assert read(save(table))["x"] == ["red", None, None, "red?"]
    assert read(table) == table


def test_one_word_after_many_numbers_is_refused(save):
    path = save(labelled(weight=[*range(100_000), "X"]))
    with pytest.raises(InputError, match=r"'weight'.*'X'.*--categorical or --ignore"):
        load(path)


def test_a_few_codes_among_words_are_categories_with_a_warning(save):
    table = labelled(doors=["2", "4", "5more"] * 3)
    with pytest.warns(PartreeWarning, match="'doors'.*'5more'.*--categorical"):
        assert read(save(table)) == table
    assert read(save(table), categorical="doors") == table


@pytest.mark.parametrize("form", ["${}", "{}%", "{} kg"])
def test_numbers_with_units_get_a_warning(save, form):
    with pytest.warns(PartreeWarning, match="'x' is text"):
        load(save(labelled(x=[form.format(i % 40) for i in range(100)])))


def test_categories_that_differ_in_case_get_a_warning(save):
    with pytest.warns(PartreeWarning, match="'Red' and 'red'"):
        assert read(save(labelled(x=["red", "Red"])))["x"] == ["red", "Red"]


def test_labels_that_differ_in_a_final_zero_get_a_warning(save):
    with pytest.warns(PartreeWarning, match=r"'y' has '1' and '1\.0'"):
        load(save("x,y\n1,1\n2,1.0\n"))


def test_booleans_are_one_pair_in_any_case(save):
    cells = ["TRUE", "False", "true", ""]
    assert read(save(labelled(x=cells)))["x"] == ["true", "false", "true", None]
    assert read(save(labelled(x=["True", "Maybe"])))["x"] == ["True", "Maybe"]


def test_accents_are_alike_however_they_are_stored(save):
    table = labelled(größe=["Zürich", unicodedata.normalize("NFD", "Zürich")])
    ignored = unicodedata.normalize("NFD", "größe")
    assert read(save(table))["größe"] == ["Zürich", "Zürich"]
    assert kinds(save(table | {"x": [1, 2]}), ignore=ignored) == {"x": "numeric"}


@pytest.mark.parametrize(
    "text", ["a,b", 'say "hi"', "two\nlines", "<script>", "'; DROP TABLE t;--", "né", "类别"]
)
def test_awkward_text_stays_text(save, tmp_path, text):
    path = save({text: [text, "plain"], "y": [text, "other"]})
    grow(path, categorical=text).save(tmp_path / "model.json")
    model = partree.load(tmp_path / "model.json")
    assert model.columns == [text]
    assert model.predict(path).tolist() == [text, "other"]


@pytest.mark.parametrize("labels", [["a", "", "b", "?"], ["1", "NA", "2", ""]])
def test_rows_with_no_label_are_left_out_of_a_file(save, labels):
    with pytest.warns(PartreeWarning, match="left out 2 rows with no 'y'"):
        assert read(save({"x": [1, 2, 3, "junk"], "y": labels})) == {"x": [1, 3], "y": labels[::2]}


@pytest.mark.parametrize("labels", [["a", None, "b"], np.array([0, np.nan, 1])])
def test_rows_with_no_label_are_left_out_of_a_table(labels):
    with pytest.warns(PartreeWarning, match="left out 1 row with"):
        assert read({"x": [1, 2, 3], "y": labels})["x"] == [1, 3]


def test_no_label_at_all_is_refused(save):
    with pytest.raises(InputError, match="no rows with a label"):
        load(save("x,y\n1,\n2,\n"))


@pytest.mark.parametrize("option", ["target", "ignore", "categorical"])
@pytest.mark.parametrize("text", ["size,colour,y\n1,red,a\n", ",size,colour,y\n0,1,red,a\n"])
def test_a_misspelt_name_gets_the_nearest(save, option, text):
    with pytest.raises(InputError, match="Did you mean 'colour'"):
        load(save(text), **{option: "color"})


def test_categories_are_numbered_in_sorted_order():
    unused = pd.Categorical(["b", "a", "b"], categories=["z", "b", "a"])
    schema = load({"word": pd.Series(unused), "code": ["10", "9", "-1"], "y": [10, 2, 2]}).schema
    assert [column.categories for column in schema.columns] == [("a", "b"), ("-1", "9", "10")]
    assert schema.target.classes == ("2", "10")
