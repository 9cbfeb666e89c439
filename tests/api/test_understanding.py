import numpy as np
import pytest
from sklearn import metrics

import partree
from tests.tables import NAN, large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
SMALL = {"x": [1.0, 2, 3, 4, 5, 6, 7], "word": list("pqpqpqp"), "class": list("aaaabcb")}


@pytest.mark.parametrize("algorithm", ["auto", "c45"])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_measures_are_scikit_learns(monkeypatch, algorithm, classes):
    monkeypatch.setattr("partree.api.measures.class_scores._CELLS_AT_ONCE", 1000)
    model = partree.train(large_mixed(2000, classes), "class", algorithm=algorithm)
    new = large_mixed(1500, classes, seed=1)
    found, actual, predicted = model.evaluate(new), new["class"], model.predict(new)
    expected = metrics.precision_recall_fscore_support(actual, predicted, zero_division=0)[:3]
    shares = model.predict_proba(new).round(12)
    areas = [metrics.roc_auc_score(actual == c, shares[:, i]) for i, c in enumerate(model.classes)]
    for key, own in zip(("precision", "recall", "f1", "roc_auc"), [*expected, areas], strict=True):
        np.testing.assert_allclose(found["by_class"][key], own)
        assert found[key] == pytest.approx(np.mean(own))
    assert found["confusion"] == metrics.confusion_matrix(actual, predicted).tolist()


def test_text_with_shares_and_a_depth_limit():
    assert partree.train(SMALL, "class", prune="none").export("text", depth=1).splitlines() == [
        "all rows: a (7 rows, 3 wrong) [a 57.1%, b 28.6%, c 14.3%]",
        "|   x <= 4.5: a (4 rows)",
        "|   x > 4.5: b (3 rows, 1 wrong) [b 66.7%, c 33.3%] ... 2 nodes below",
    ]


def test_an_explanation_says_where_a_test_could_not_be_put():
    new = {"x": [1.0, 5.0, 5.0, NAN], "word": ["p", "q", "new", "p"]}
    assert partree.train(SMALL, "class", prune="none").explain(new) == [
        "IF x <= 4.5",
        "IF x > 4.5 AND word = q",
        "IF x > 4.5 AND (word is missing or new here, taken as word = p)",
        "IF (x is missing or new here, taken as x <= 4.5)",
    ]
    for algorithm, fate in (
        ("c45", "so every branch below has a part"),
        ("id3", "so no later test applies"),
    ):
        model = partree.train(SMALL, "class", algorithm=algorithm, prune="none")
        assert model.explain(new)[-1] == f"IF (x is missing or new here, {fate})"


def test_a_rule_explains_the_rows_that_it_decides():
    table = large_mixed(800)
    model = partree.train(table, "class", algorithm="c45", rules=True)
    lines = str(model).splitlines()
    for rule, text in zip(model.apply(table), model.explain(table), strict=True):
        assert f". {text} THEN" in lines[rule] or (text, rule) == ("no rule applies", model.rules)


@pytest.mark.parametrize("rows", [(1, 10), (49, 1), (19, 5)])
def test_classes_that_weigh_the_same_tie_whatever_the_rounding(rows):
    table = {"x": np.zeros(sum(rows)), "class": np.repeat(["a", "b"], rows)}
    model = partree.train(table, "class", class_weight="balanced")
    assert set(model.predict(table)) == {"a"}
    assert model.evaluate(table)["errors"] == rows[1]
    assert "'a' AS prediction" in model.export("sql")
