"""`evaluate` and `cv` for numbers and with weights, beside scikit-learn's metrics."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import partree
from tests import commands
from tests.fuzz.harness import command

WAYS = {
    "plain": ("price", {"task": "regression"}),
    "weighted": ("price", {"task": "regression", "weight": "people"}),
    "far from zero": ("stamp", {"task": "regression", "weight": "people"}),
    "cart": ("price", {"task": "regression", "weight": "people", "algorithm": "cart"}),
    "counts": ("claims", {"criterion": "poisson"}),
    "rates": ("claims", {"exposure": "years", "weight": "people"}),
    "classes": ("class", {"weight": "people"}),
}


def table(name, seed, rows=300):
    rng, (target, options) = np.random.default_rng(seed), WAYS[name]
    frame = pd.DataFrame({"x": rng.normal(size=rows), "town": rng.choice(list("pqr"), rows)})
    level = frame["x"] + (frame["town"] == "q")
    noisy = level + rng.normal(size=rows) / 2
    people, years = rng.uniform(0.1, 3, (2, rows))
    columns = {"price": noisy, "stamp": noisy + 1e9, "class": np.digitize(noisy, [0, 1])}
    columns |= {"claims": rng.poisson(years * np.exp(level)), "people": people, "years": years}
    return frame.assign(**{k: v for k, v in columns.items() if k in (target, *options.values())})


def measures_of(name, rows, predicted):
    target, options = WAYS[name]
    exposures = rows.get("years", 1)
    pair = rows[target] / exposures, predicted
    weights = {"sample_weight": np.ones(len(rows)) * rows.get("people", 1) * exposures}
    if target == "class":
        means = metrics.precision_recall_fscore_support(*pair, average="macro", **weights)
        found = dict(zip(("precision", "recall", "f1"), means, strict=False))
        found |= {"accuracy": metrics.accuracy_score(*pair, **weights)}
        return found | {"rows": len(rows), "errors": (pair[0] != predicted).sum()}
    functions = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    functions["r2"] = metrics.r2_score
    if "task" not in options:
        functions["poisson_deviance"] = metrics.mean_poisson_deviance
    return {"rows": len(rows)} | {key: of(*pair, **weights) for key, of in functions.items()}


def trained(name, rows):
    return partree.train(rows, WAYS[name][0], **WAYS[name][1])


@pytest.mark.parametrize("name", WAYS)
def test_evaluate(name, monkeypatch):
    model, rows = trained(name, table(name, 0)), table(name, 1)
    monkeypatch.setattr("partree.data.new_rows.features.batch_rows", lambda _: 70)
    found, expected = model.evaluate(rows, threads=2), measures_of(name, rows, model.predict(rows))
    if name == "classes":
        found = {key: found[key] for key in expected}
    assert found == pytest.approx(expected)


def test_the_confusion_matrix_and_the_areas_are_weighted():
    model, rows = trained("classes", table("classes", 0)), table("classes", 1)
    found, weights = model.evaluate(rows), {"sample_weight": rows["people"]}
    confusion = metrics.confusion_matrix(rows["class"], model.predict(rows), **weights)
    np.testing.assert_allclose(found["confusion"], confusion)
    area = metrics.roc_auc_score(
        rows["class"], model.predict_proba(rows), multi_class="ovr", **weights
    )
    assert (found["roc_auc"], found["weight"]) == pytest.approx((area, rows["people"].sum()))


def cv_arguments(name, rows, folder):
    rows.to_parquet(folder / "rows.parquet")
    flags = [f"--{key}={value}" for key, value in WAYS[name][1].items()]
    return ["cv", folder / "rows.parquet", "--target", WAYS[name][0], "--folds=3", "--json", *flags]


def check_cv(name, rows, found):
    predicted, folds = np.empty(len(rows)), np.arange(len(rows)) % 3
    for fold, own in enumerate(found["folds"]):
        model, held = trained(name, rows[folds != fold]), rows[folds == fold]
        predicted[folds == fold] = model.predict(held)
        expected = measures_of(name, held, predicted[folds == fold]) | {"nodes": model.nodes}
        shared = own.keys() & expected.keys()
        assert shared >= {"rows", "nodes", "accuracy" if name == "classes" else "rmse"}
        assert {key: own[key] for key in shared} == pytest.approx({k: expected[k] for k in shared})
    expected = measures_of(name, rows, predicted)
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", WAYS)
def test_cv_is_training_on_each_rest_and_measuring_on_each_fold(name, tmp_path, capsys):
    rows = table(name, 0)
    assert command(*cv_arguments(name, rows, tmp_path)) == 0
    check_cv(name, rows, json.loads(capsys.readouterr().out))


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["rates", "classes"])
def test_cv_on_two_ranks(name, tmp_path):
    rows = table(name, 0)
    ended = commands.partree(*cv_arguments(name, rows, tmp_path), "-n", 2)
    check_cv(name, rows, json.loads(ended.stdout))


@pytest.mark.parametrize("name", ["weighted", "classes"])
def test_rows_with_no_target_or_no_weight_are_not_measured(name):
    model, rows, target = trained(name, table(name, 0)), table(name, 1), WAYS[name][0]
    gappy = rows.convert_dtypes()
    gappy.loc[:4, [target, "people"]], gappy.loc[5:9, "people"] = None, 0
    with pytest.warns(partree.PartreeWarning, match=f"left out 5 rows with no '{target}'"):
        assert model.evaluate(gappy) == model.evaluate(rows[10:])
    with pytest.raises(partree.InputError, match=f"no rows with a '{target}' and any weight"):
        model.evaluate(rows.assign(people=0))


def test_new_rows_may_lack_the_weight_but_not_the_exposure():
    model, rows = trained("rates", table("rates", 0)), table("rates", 1).drop(columns="people")
    with pytest.warns(partree.PartreeWarning, match="'people' is not in the data"):
        found = model.evaluate(rows)
    assert found == pytest.approx(measures_of("rates", rows, model.predict(rows[["x", "town"]])))
    with pytest.raises(partree.InputError, match="no column 'years'"):
        model.evaluate(rows.drop(columns="years").assign(people=1))


def test_equal_targets_have_no_r2_and_it_is_printed_as_a_dash(tmp_path, capsys):
    trained("plain", table("plain", 0)).save(tmp_path / "model.json")
    table("plain", 1).assign(price=0.1).to_csv(tmp_path / "rows.csv", index=False)
    assert command("evaluate", tmp_path / "model.json", tmp_path / "rows.csv") == 0
    lines = dict(map(str.split, capsys.readouterr().out.splitlines()))
    assert (list(lines), lines["R2"]) == (["rows", "RMSE", "MAE", "R2"], "-")
