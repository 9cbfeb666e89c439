"""Forests, parsed columns, sites and traced sweeps, as first written, in the folders of v2/.

The files are never rewritten. In them, the name of the host was replaced by node01.
"""

import gzip
import json
import pickle
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pyarrow.csv
import pytest

import partree
from partree.api.checkpoints import Checkpoint
from partree.api.sites.coordinating import options_for_sites
from partree.api.sites.over_tls import open_agreement, read_site
from partree.comm.communicator import Communicator
from partree.data.given import Paths
from partree.lab.records import read_records
from partree.lab.simulation.results import read_simulations
from partree.lab.traces import activity_of, load_trace
from partree.options import parse_options
from tests.fuzz.harness import command
from tests.sites.in_threads import train_at_sites

STORED = Path(__file__).with_name("v2")
EXPECTED = json.loads((STORED / "forests" / "expected.json").read_text())
SWEEP = Path("sweep")

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v2"))


def unpickled(path):
    return pickle.loads(Path(path).read_bytes())


@pytest.mark.parametrize("name", ["classes", "numbers"])
def test_a_forests_file_and_pickle_predict_as_they_did(name):
    expected, pickled = EXPECTED[name], unpickled(f"forests/{name}.pickle")
    pickled.save("again.forest")
    for forest in (partree.load(f"forests/{name}.forest"), pickled, partree.load("again.forest")):
        assert isinstance(forest, partree.Forest)
        assert (forest.trees, forest.hash) == (3, expected["hash"])
        assert forest.predict("new.csv").tolist() == pytest.approx(expected["predictions"])
        assert forest.permutation_importances == expected["permutation_importances"]
        if "shares" in expected:
            shares = forest.predict_proba("new.csv")
            np.testing.assert_allclose(shares, expected["shares"], atol=1e-6)
    assert pickled.report["out_of_bag"]["rows"]
    assert partree.train("rows.csv", **pickled.options).hash == expected["hash"]


def test_a_pickled_forest_classifier():
    fitted, expected = unpickled("forests/classifier.pickle"), EXPECTED["classifier"]
    rows = pyarrow.csv.read_csv("new.csv").select(fitted.model_.columns)
    assert fitted.get_params()["n_estimators"] == 3
    assert fitted.predict(rows).tolist() == expected["predictions"]
    assert fitted.oob_score_ == expected["oob_score"]


def test_a_forests_checkpoint_resumes():
    options = {"trees": 3, "max_depth": 3, "seed": 1, "checkpoint": "forests/checkpoint"}
    resumed = partree.train("rows.csv", "class", **options)
    assert resumed.report["choices"]["resumed_trees"] == 2
    assert resumed.hash == EXPECTED["classes"]["hash"]


def test_a_model_remembers_the_columns_that_it_parses():
    model = partree.load("parsed/model.json")
    new = {"price": ["$1,100.00", "$1,200.00", "$1,200.00"], "rate": ["6%", "5%", "6%"]}
    assert model.predict(new).tolist() == ["low", "low", "high"]
    assert partree.train("parsed/rows.csv", **model.options).hash == model.hash


def test_an_agreement_means_what_it_did():
    """Its certificates are valid until the year 9999, and their keys were not kept."""
    agreement = open_agreement(Path("sites/agreement.toml"))
    assert (str(agreement.address), agreement.masks) == ("127.0.0.1:7411", True)
    assert list(agreement.sites) == ["north", "south", "west"]
    assert agreement.edges == {5: (100, 120)}
    digest = "92c8d19d6c3151fd87954e6ef2be1aa27b0e2ad928d6cd0daaef4d6984ebaae9"
    assert agreement.digest.hex() == digest
    rows = len(pyarrow.csv.read_csv("rows.csv"))
    assert read_site(agreement, Paths(["rows.csv"]), {}).rows == rows


def test_a_coordinators_checkpoint_resumes():
    rows = pyarrow.csv.read_csv("rows.csv")
    options = options_for_sites(parse_options({"target": "class", "max_depth": 5}))
    options = msgspec.structs.replace(options, checkpoint="sites/checkpoint")
    checkpoint = Checkpoint(options, Communicator())
    resumed = train_at_sites(rows, "class", checkpoint=checkpoint, max_depth=5)
    assert 1 < resumed.report["resumed_nodes"] < resumed.report["tree"]["nodes_before_pruning"]
    assert resumed.hash == partree.train(rows, "class", max_depth=5).hash


def test_a_trace_is_read_whole_and_gives_the_times_of_its_run():
    runs = read_records(SWEEP)
    assert [run.ranks for run in runs] == [1, 2]
    for run in runs:
        trace = load_trace(SWEEP, run.trace)
        stored = gzip.decompress((SWEEP / "traces" / run.trace).read_bytes())
        assert json.loads(msgspec.json.encode(trace)) == json.loads(stored)
        assert activity_of(trace) == run.activity


def test_a_traced_sweep_is_finished_and_reports_its_simulated_times(capsys):
    (simulation,) = read_simulations(SWEEP)
    seconds = [simulation.runs[run.trace].simulated_seconds for run in read_records(SWEEP)]
    assert (simulation.platform, seconds) == ("sp2", [0.923, 1.382863])
    assert command("experiment", SWEEP / "sweep.toml", "-o", SWEEP, "--dry-run") == 0
    assert not capsys.readouterr().out
    assert command("report", SWEEP) == 0
    assert "sp2" in (SWEEP / "report.html").read_text()
