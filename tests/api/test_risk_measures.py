"""Log loss, Brier score, average precision and the calibration table, beside scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import partree
from partree.cli.scores import print_scores
from tests.tables import large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def table(rows, classes, seed):
    weights = np.random.default_rng(seed).uniform(0.1, 3, rows)
    return pd.DataFrame(large_mixed(rows, classes, seed=seed)).assign(people=weights)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("has_new_class", [False, True])
@pytest.mark.parametrize(
    "options", [{"prune": "none"}, {"weight": "people"}, {"algorithm": "c45"}, {"positive": 0}]
)
def test_the_measures_are_scikit_learns(monkeypatch, classes, has_new_class, options):
    monkeypatch.setattr("partree.api.measures.class_scores._CELLS_AT_ONCE", 1000)
    old, new = table(1500, classes, 0), table(900, classes, 1)
    known = sorted(set(old["class"]))
    positive = known[0] if "positive" in options else None
    model = partree.train(old, "class", **options | {"positive": positive})
    if has_new_class:
        new.loc[::40, "class"] = "~new"
    found, actual = model.evaluate(new, threads=2), new["class"]
    shares = np.pad(model.predict_proba(new), [(0, 0), (0, int(has_new_class))])
    assert (shares == 0).any() or options != {"prune": "none"}
    weights = {"sample_weight": new["people"] if "weight" in options else None}
    assert found["log_loss"] == pytest.approx(metrics.log_loss(actual, shares, **weights))
    last = {"pos_label": known[-1]} if shares.shape[1] == 2 else {}
    assert found["brier"] == pytest.approx(
        metrics.brier_score_loss(actual, shares, **last, **weights)
    )
    precisions = [
        metrics.average_precision_score(actual == name, own.round(12), **weights)
        for name, own in zip(known, shares.T, strict=False)
    ]
    assert found["by_class"]["average_precision"][:classes] == pytest.approx(precisions)
    expected = precisions[0] if positive else precisions[1] if classes == 2 else np.mean(precisions)
    assert found["average_precision"] == pytest.approx(expected)
    assert found["positive"] == positive
    assert found["risk_of"] == (positive or (known[1] if classes == 2 else None))
    assert bool(found["calibration"]) == (found["risk_of"] is not None)


@pytest.mark.parametrize("weight", [None, "people"])
def test_each_band_counts_the_rows_in_its_range(weight):
    old, new = table(3000, 3, 0), table(2000, 3, 1)
    positive = min(old["class"])
    model = partree.train(
        old, "class", positive=positive, weight=weight, prune="none", min_samples_leaf=40
    )
    risks, is_event = model.predict_proba(new)[:, 0].round(12), new["class"] == positive
    weights = new[weight] if weight else pd.Series(1, new.index)
    bands = model.evaluate(new)["calibration"]
    assert 5 <= len(bands) <= 10 < len(set(risks))
    assert sum(band["rows"] for band in bands) == len(new)
    for band in bands:
        so_far = risks >= band["lowest"]
        own = so_far & (risks <= band["highest"])
        observed = np.average(is_event[own], weights=weights[own])
        assert band == pytest.approx(
            {
                "lowest": risks[own].min(),
                "highest": risks[own].max(),
                "rows": own.sum(),
                **({"weight": weights[own].sum()} if weight else {}),
                "events": weights[own & is_event].sum(),
                "predicted": np.average(risks[own], weights=weights[own]),
                "observed": observed,
                "lift": observed / np.average(is_event, weights=weights),
                "cumulative_rows": weights[so_far].sum() / weights.sum(),
                "cumulative_events": weights[so_far & is_event].sum() / weights[is_event].sum(),
            }
        )


def printed(capsys, labels, **options):
    old = {"x": [0] * 4 + [1] * 4, "y": [*"abbbaaab"]}
    model = partree.train(old, "y", prune="none", **options)
    print_scores(model.evaluate({"x": [0, 0, 1, 1], "y": [*labels]}), as_json=False)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_the_text_leads_with_the_risk_only_under_positive(capsys):
    assert printed(capsys, "bbab", positive="a")[:11] == [
        "rate of class a 25.00% of 4 rows",
        "ROC AUC 0.8333",
        "average precision 0.5000",
        "log loss 0.5623",
        "Brier score 0.1875",
        "",
        "risk rows events predicted observed lift rows so far events so far",
        "75.00% 2 1 75.00% 50.00% 2.00 50.0% 100.0%",
        "25.00% 2 0 25.00% 0.00% 0.00 100.0% 100.0%",
        "",
        "rows 4",
    ]
    plain = printed(capsys, "bbab")
    assert (plain[0], plain[-9]) == ("rows 4", "rate of class b 75.00% of 4 rows")


def test_among_many_classes_the_text_has_the_positives_own_area_first(capsys):
    assert printed(capsys, "bzab", positive="a")[1:3] == ["ROC AUC 0.8333", "mean ROC AUC 0.6667"]


def test_rows_with_no_event_have_no_precision_and_no_lift(capsys):
    lines = printed(capsys, "bbbb", positive="a")
    assert (lines[2], lines[7]) == ("average precision -", "75.00% 2 0 75.00% 0.00% - 50.0% -")


def test_the_probabilities_of_very_many_rows_are_rounded_alike_in_any_batches(monkeypatch):
    old, new = table(1500, 2, 0), table(3000, 2, 1)
    forest = partree.train(old, "class", trees=10, min_samples_leaf=20)
    exact = forest.evaluate(new)
    monkeypatch.setattr("partree.api.measures.curves._MOST_POINTS", 500)
    whole = forest.evaluate(new)
    monkeypatch.setattr("partree.api.measures.class_scores._CELLS_AT_ONCE", 200)
    assert forest.evaluate(new, threads=2) == whole
    assert whole["log_loss"] != exact["log_loss"]
    for name in ("log_loss", "brier", "roc_auc", "average_precision"):
        assert whole[name] == pytest.approx(exact[name], rel=1e-4)
