"""Regression, weights and likelihood pruning, as written. The files in v2/ are never rewritten."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest

import partree

STORED = Path(__file__).with_name("v2")
EXPECTED = json.loads((STORED / "expected.json").read_text())
REGRESSION = {"task": "regression", "weight": "people", "min_samples_leaf": 15}

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v2"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_predicts_as_it_did_and_is_saved_whole(name):
    model, expected = partree.load(f"models/{name}.json"), EXPECTED[name]
    assert model.predict("new.csv").tolist() == expected["predictions"]
    if "shares" in expected:
        np.testing.assert_allclose(model.predict_proba("new.csv"), expected["shares"], atol=1e-6)
    measures = model.evaluate("new.csv")
    assert {k: measures[k] for k in expected["evaluate"]} == pytest.approx(expected["evaluate"])
    stored = json.loads(Path(f"models/{name}.json").read_text())
    assert (stored["format_version"], stored["hash"]) == (2, model.hash)
    assert stored["options"].items() <= json.loads(json.dumps(model.options)).items()
    model.save("again.json")
    assert json.loads(Path("again.json").read_text())["tree"] == stored["tree"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_models_options_train_it_again(name):
    model = partree.load(f"models/{name}.json")
    assert partree.train("rows.csv", **model.options).hash == model.hash


def test_a_pickled_regressor():
    fitted = pickle.loads(Path("models/regressor.pickle").read_bytes())
    model, rows = partree.load("models/regression.json"), pyarrow.csv.read_csv("rows.csv")
    assert fitted.get_params()["min_samples_leaf"] == 15
    assert fitted.predict(rows.select(model.columns)).tolist() == model.predict(rows).tolist()


def test_a_checkpoint_resumes():
    options = REGRESSION | {"ignore": "claims,class,years", "checkpoint": "checkpoint"}
    resumed = partree.train("rows.csv", "price", **options)
    assert 1 < resumed.report["resumed_nodes"] < resumed.report["tree"]["nodes_before_pruning"]
    assert resumed.hash == partree.load("models/regression.json").hash


@pytest.mark.parametrize("column", ["people", "price"])
def test_a_checkpoint_is_refused_for_other_weights_or_targets(column):
    rows = pyarrow.csv.read_csv("rows.csv").to_pandas()
    rows.loc[7, column] += 0.1
    rows.to_csv("rows.csv", index=False)
    options = REGRESSION | {"ignore": "claims,class,years", "checkpoint": "checkpoint"}
    with pytest.raises(partree.InputError, match="other rows or columns"):
        partree.train("rows.csv", "price", **options)


@pytest.mark.parametrize(
    "options", [{}, {"task": "classification", "class_weight": "balanced"}, {"algorithm": "cart"}]
)
def test_a_model_that_needs_nothing_new_has_only_the_keys_of_version_1(options):
    def keys_of(path):
        document = json.loads(Path(path).read_text())
        return document["format_version"], {*document["options"], *document["schema"]["target"]}

    partree.train("rows.csv", "class", **options).save("model.json")
    assert keys_of("model.json") == keys_of(STORED.with_name("v1") / "models" / "mdl.json")
    new = {"rows", "means", "squared_errors", "poisson_deviance"}
    assert not new & json.loads(Path("model.json").read_text())["tree"].keys()


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("regression", ("tree", "means", 3), 1.0),
        ("regression", ("tree", "squared_errors", 3), 1.0),
        ("regression", ("tree", "counts", 3, 0), 1.0),
        ("regression", ("tree", "rows", 3), 1),
        ("regression", ("tree", "rows"), None),
        ("regression", ("tree", "means"), None),
        ("regression", ("schema", "target", "weight"), "years"),
        ("regression", ("checksum",), None),
        ("poisson", ("tree", "poisson_deviance"), 1.0),
        ("poisson", ("tree", "poisson_deviance"), None),
        ("poisson", ("schema", "target", "exposure"), None),
        ("weighted", ("tree", "rows", 3), 1),
        ("weighted", ("tree", "counts", 0, 0), 1.5),
        ("likelihood", ("checksum",), None),
    ],
)
def test_a_changed_model_is_refused(name, keys, value):
    place = document = json.loads(Path(f"models/{name}.json").read_text())
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = value
    Path("changed.json").write_text(json.dumps(document))
    with pytest.raises(partree.InputError, match="damaged"):
        partree.load("changed.json")


def test_a_regression_with_class_weights_is_refused_before_its_hash_is_checked():
    document = json.loads(Path("models/regression.json").read_text())
    document["tree"]["class_weights"] = [2.0]
    Path("changed.json").write_text(json.dumps(document))
    with pytest.raises(partree.InputError, match="class weights, and no classes"):
        partree.load("changed.json")
