import numpy as np
import pytest

import partree
from tests import oracle
from tests.tables import ALGORITHMS, ALTERNATING, BINARY, SEPARABLE, many_categories

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture(params=BINARY)
def train(request):
    def unpruned(table, **options):
        return partree.train(table, "class", algorithm=request.param, **{"prune": "none"} | options)

    return unpruned


@pytest.mark.parametrize("case", SEPARABLE)
def test_separable_rows_leave_no_error_even_after_saving(train, case, tmp_path):
    table = SEPARABLE[case]
    model = train(table)
    model.save(tmp_path / "model.json")
    for each in (model, partree.load(tmp_path / "model.json")):
        assert each.predict(table).tolist() == table["class"]
        assert each.hash == model.hash


def test_a_cuts_own_value_goes_left(train):
    model = train({"x": [1.0, 2.0], "class": ["a", "b"]})
    assert model.predict({"x": [1.5, np.nextafter(1.5, 2)]}).tolist() == ["a", "b"]


def test_near_cuts_print_differently(train):
    text = str(train({"x": [0.001, 0.002, 0.003], "class": ["a", "b", "c"]}))
    assert "x <= 0.0015" in text
    assert "x <= 0.0025" in text


@pytest.mark.parametrize("values", [[1.0, 2.0, 3.0, 4.0], ["p", "p", "q", "q"]])
def test_the_first_of_identical_columns_is_used(train, values):
    model = train({"z": values, "a": values, "m": values, "class": list("aabb")})
    assert oracle.nodes_of(model).column == "z"


def test_missing_against_present_prints_as_is_missing(train):
    assert str(train(SEPARABLE["missing against present"])).splitlines() == [
        "x is not missing: a (2 rows)",
        "x is missing: b (2 rows)",
    ]


def test_the_two_zeros_are_one_value(train):
    assert train({"x": [-0.0, 0.0], "class": ["a", "b"]}).nodes == 1


@pytest.mark.parametrize("train", ALGORITHMS, indirect=True)
def test_a_tree_1499_deep_trains_prunes_saves_loads_and_prints(train, tmp_path):
    train(ALTERNATING).save(tmp_path / "model.json")
    model = partree.load(tmp_path / "model.json")
    assert model.depth == 1499
    assert model.evaluate(ALTERNATING)["errors"] == 0
    assert len(str(model).splitlines()) == 2 * 1499
    assert train(ALTERNATING, prune="mdl").nodes == 1


def test_constant_columns_give_one_leaf_of_the_first_class(train):
    table = {"x": [1.0, 1.0], "word": ["p", "p"], "gap": [np.nan] * 2, "class": ["b", "a"]}
    model = train(table)
    assert (model.nodes, model.predict(table).tolist()) == (1, ["a", "a"])


def test_codes_marked_categorical_need_one_split(train):
    model = train({"code": [1, 2, 3], "class": list("aba")}, categorical=["code"])
    assert model.nodes == 3


@pytest.mark.parametrize("categories", [33, 65, 256, 5000])
def test_many_categories_with_three_classes(train, categories):
    table = many_categories(categories)
    assert train(table, max_depth=6).evaluate(table)["accuracy"] > 0.75
