"""What a release wrote must open whole in every later one. The files in v1/ are never rewritten."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import partree
from partree.configs import read_toml
from partree.lab.config import read_sweep
from partree.lab.records import Run, read_records
from partree.lab.sampling import read_study
from tests import commands

STORED = Path(__file__).with_name("v1")
EXPECTED = json.loads((STORED / "expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v1"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_predicts_as_it_did_and_is_saved_whole(name):
    model = partree.load(f"models/{name}.json")
    np.testing.assert_allclose(model.predict_proba("new.csv"), EXPECTED[name]["shares"], atol=1e-6)
    assert model.predict("new.csv").tolist() == EXPECTED[name]["labels"]
    stored = json.loads(Path(f"models/{name}.json").read_text())
    assert model.hash == stored["hash"]
    assert stored["options"].items() <= json.loads(json.dumps(model.options)).items()
    model.save("again.json")
    assert partree.load("again.json").hash == model.hash


def test_a_pickled_model():
    model = pickle.loads(Path("models/mdl.pickle").read_bytes())
    assert model.hash == partree.load("models/mdl.json").hash


def test_a_checkpoint_resumes():
    resumed = partree.train("rows.csv", "class", checkpoint="checkpoint")
    assert 1 < resumed.report["resumed_nodes"] < resumed.report["tree"]["nodes_before_pruning"]
    assert resumed.hash == partree.load("models/mdl.json").hash


def test_a_state_takes_more_rows():
    updated = partree.update("models/boat.json", "more.csv")
    assert updated.report["choices"]["verified_nodes"]
    options = {"max_depth": 2, "ignore": "near_x,day", "prune": "none"}
    assert updated.hash == partree.train(["rows.csv", "more.csv"], "class", **options).hash


def test_results_are_read_and_their_sweep_has_nothing_left_to_do():
    runs = read_records(Path())
    assert len(runs) == len(read_sweep(Path("configs/sweep.toml")).cases) == 12
    assert all(isinstance(run, Run) for run in runs)
    assert not commands.partree("experiment", "configs/sweep.toml", "-o", ".", "--dry-run").stdout


@pytest.mark.parametrize(("command", "name"), [("train", "cart"), ("sites", "id3")])
def test_a_config_trains_the_model_that_it_did(command, name):
    commands.partree(command, "--config", f"configs/{command}.toml")
    assert partree.load("model.json").hash == partree.load(f"models/{name}.json").hash


def test_a_sampling_config():
    study = read_study(read_toml(Path("configs/sampling.toml")), Path("configs"))
    assert (study.draws, study.size, study.algorithm) == (2, 100, ("c45",))
    assert Path(study.data[0]).samefile("rows.csv")


@pytest.mark.parametrize(
    ("path", "opening"),
    [
        ("models/mdl.json", lambda: partree.load("models/mdl.json")),
        (
            "checkpoint/checkpoint.json",
            lambda: partree.train("rows.csv", "class", checkpoint="checkpoint"),
        ),
        ("results.jsonl", lambda: read_records(Path())),
    ],
)
def test_a_newer_version_is_refused_and_left_as_it_is(path, opening):
    newer = Path(path).read_text().replace('"format_version":1', '"format_version":99', 1)
    Path(path).write_text(newer)
    with pytest.raises(partree.InputError, match=r"version 99.*Upgrade"):
        opening()
    assert Path(path).read_text() == newer
