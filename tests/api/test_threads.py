import json
import pickle

import numpy as np
import pytest

import partree
from partree.api.predictions import write_predictions
from partree.comm.launching.launcher import rank_environment
from partree.comm.placement import Placement, allowed_cores, shares_of_cores
from partree.data.given import Paths
from partree.lab.config import identity
from partree.threads import Workers


def table(rows, towns="abc"):
    random = np.random.default_rng(rows)
    x, town = random.random(rows), random.choice(list(towns), rows)
    return {"x": x, "town": town, "class": (x + (town == "a") + random.random(rows) > 1.3) * 1}


@pytest.fixture(scope="module")
def model():
    return partree.train(table(500), "class", max_depth=5, prune="none")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("partree.data.new_rows.features.batch_rows", lambda _: 64)


@pytest.mark.parametrize(("threads", "count"), [(None, 1), (3, 3), (-1, len(allowed_cores()))])
def test_threads_are_in_the_report_and_not_in_the_model(model, tmp_path, threads, count):
    own = partree.train(table(500), "class", max_depth=5, prune="none", threads=threads)
    assert own.report["threads"] == count
    own.save(tmp_path / "own.json")
    model.save(tmp_path / "plain.json")
    assert (tmp_path / "own.json").read_bytes() == (tmp_path / "plain.json").read_bytes()
    assert "threads" not in json.loads((tmp_path / "own.json").read_text())["options"]


@pytest.mark.parametrize("threads", [0, -2, 1025, 1.5, "2", True])
def test_absurd_threads_are_refused(model, threads):
    with pytest.raises(partree.InputError, match="bad threads"):
        partree.train(table(20), "class", threads=threads)
    with pytest.raises(partree.InputError, match="bad threads"):
        model.predict(table(20), threads=threads)
    with pytest.raises(partree.InputError, match="bad n_jobs"):
        partree.TreeClassifier(n_jobs=threads).fit([[0], [1]], [0, 1])


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("method", ["predict", "predict_proba", "apply", "explain", "evaluate"])
def test_results_and_warnings_do_not_depend_on_threads(model, method):
    rows = table(1000, "abcde")
    with pytest.warns(partree.PartreeWarning, match=f"in {(rows['town'] > 'c').sum()} rows") as got:
        one, three = (getattr(model, method)(rows, threads=threads) for threads in (1, 3))
    np.testing.assert_equal(three, one)
    assert str(got[0].message) == str(got[1].message)


@pytest.mark.usefixtures("small_batches")
def test_written_predictions_keep_their_order(model, tmp_path):
    rows, data, output = table(1000), tmp_path / "rows.csv", tmp_path / "out.csv"
    data.write_text("x,town\n" + "".join(map("{},{}\n".format, rows["x"], rows["town"])))
    model.save(tmp_path / "model.json")
    write_predictions(tmp_path / "model.json", Paths([str(data)]), output, [], {}, threads=3)
    assert list(map(int, output.read_text().split()[1:])) == model.predict(rows).tolist()


def test_a_stream_reads_only_a_few_items_ahead():
    items = iter(range(100))
    assert next(Workers(3).stream(str, items)) == "0"
    assert next(items) == 4


def test_a_checkpoint_resumes_on_other_threads(tmp_path):
    first = partree.train(table(500), "class", checkpoint=tmp_path, threads=2)
    second = partree.train(table(500), "class", checkpoint=tmp_path)
    assert second.report["resumed_nodes"] > 1
    assert second.hash == first.hash


def test_an_estimator_pickled_without_n_jobs_predicts():
    tree = partree.TreeClassifier(prune="none", n_jobs=2).fit([[0], [1]], [0, 1])
    assert tree.model_.report["threads"] == 2
    del tree.n_jobs
    assert pickle.loads(pickle.dumps(tree)).predict([[1]]).tolist() == [1]


@pytest.mark.parametrize(
    ("placements", "shares"),
    [
        ([("a", set(range(7)))] * 3, [2, 2, 2]),
        ([("a", {0, 1})] * 3, [0, 0, 0]),
        ([("a", {0, 1, 2}), ("a", {3})], [3, 1]),
        ([("a", {0, 1, 2, 3}), ("b", {0, 1, 2, 3}), ("b", {0, 1, 2, 3})], [4, 2, 2]),
    ],
)
def test_ranks_on_one_host_share_its_cores(placements, shares):
    placed = [Placement(host, host, frozenset(cores)) for host, cores in placements]
    assert list(map(int, shares_of_cores(placed))) == shares


def test_one_thread_is_a_sweeps_default():
    case = {"algorithm": "auto", "rows": 10}
    assert identity(case) == identity(case | {"threads": 1}) != identity(case | {"threads": 2})


def test_launched_ranks_are_unbound_only_for_threads(monkeypatch):
    policy = "OMPI_MCA_hwloc_base_binding_policy"
    monkeypatch.delenv(policy, raising=False)
    assert policy not in rank_environment()
    assert rank_environment(threads=-1)[policy] == "none"
