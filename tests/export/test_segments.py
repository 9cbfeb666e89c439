import csv
import io

import numpy as np
import pytest

import partree
from partree.export.segments import segment_lines
from tests.export.cases import case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

STUMP = {"max_depth": 1, "min_samples_leaf": 2, "prune": "none"}
ROWS = {"x": [1, 2, 3, 4], "y": [1, 3, 10, 20]}


def segments_of(model):
    return list(csv.DictReader(io.StringIO(model.export("segments"), newline="")))


@pytest.mark.parametrize(
    "name", ["binary", "unpruned", "cart", "rules", "weighted", "one leaf", "regression", "poisson"]
)
def test_a_rows_segment_has_what_is_predicted_for_it(name, monkeypatch):
    monkeypatch.setattr("partree.export.segments._ROWS_AT_ONCE", 7)
    model, new, predicted = case(name)
    by_leaf = {int(row["leaf"]): row for row in segments_of(model)}
    own = [by_leaf[leaf] for leaf in model.apply(new)]
    assert [type(predicted[0])(row["prediction"]) for row in own] == predicted
    if len(model.classes):
        shares = [[float(row[f"p_{label}"]) for label in model.classes] for row in own]
        np.testing.assert_array_equal(shares, model.predict_proba(new))
    if name != "rules":
        assert sum(int(row["rows"]) for row in by_leaf.values()) == 700


def test_a_regression_has_its_spread():
    assert partree.train(ROWS, "y", task="regression", **STUMP).export("segments").splitlines() == [
        "leaf,rule,rows,prediction,sd",
        "1,x <= 2.5,2,2,1",
        "2,x > 2.5,2,15,5",
    ]


def test_exposure_gives_a_pricing_table():
    model = partree.train(ROWS | {"years": [3, 1, 1, 1]}, "y", exposure="years", **STUMP)
    figures = [[float(row[n]) for n in ("rate", "lift", "exposure")] for row in segments_of(model)]
    np.testing.assert_allclose(figures, [[1, 6 / 34, 4], [15, 15 * 6 / 34, 2]])


def test_a_rule_with_no_conditions_says_so():
    assert segments_of(case("one leaf")[0])[0]["rule"] == "all rows"
    assert segments_of(case("rules")[0])[-1]["rule"] == "otherwise"


def test_users_text_is_no_formula_unless_it_is_asked_for_raw():
    model = partree.train({"=x": [1, 2, 3, 4], "y": ["=1+1"] * 2 + ["a\rb"] * 2}, "y", **STUMP)
    with pytest.warns(partree.PartreeWarning, match="leading apostrophe"):
        first, second = segments_of(model)
    assert (first["rule"], first["prediction"]) == ("'=x <= 2.5", "'=1+1")
    assert (second["prediction"], second["p_a\rb"]) == ("a\rb", "1")
    assert "'" not in "".join(segment_lines(model._tree, model._schema, raw_text=True))


def test_a_range_from_a_negative_number_does_not_start_like_a_formula():
    model = partree.train({"x": [-3, -2, -1], "y": list("aba")}, "y", prune="none")
    assert "(-2.5 < x <= -1.5)" in [row["rule"] for row in segments_of(model)]
