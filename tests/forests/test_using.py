"""A forest as a model: its votes, its measures, its file and its commands."""

import csv
import io
import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import accuracy_score, log_loss, r2_score

import partree
from partree.forests.by_trees import _Grower as TreeGrower
from tests import commands
from tests.forests.draws import draws_of
from tests.fuzz.harness import command
from tests.sites.jobs import saved
from tests.tables import large_mixed, large_summed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
TABLE, TREES = large_mixed(1200), 7
NUMBERS = large_summed("squared-error", 1200)[0]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def forest():
    return partree.train(TABLE, "class", trees=TREES, min_samples_leaf=3)


@pytest.fixture(scope="module")
def regression():
    return partree.train(NUMBERS, "class", task="regression", trees=TREES)


def test_it_predicts_its_trees_mean(forest, regression):
    new = large_mixed(500, seed=1)
    new["word"][:9], new["wide"][5:20] = "new", np.nan
    shares = sum(forest.tree(number).predict_proba(new) for number in range(TREES)) / TREES
    assert (forest.predict_proba(new, threads=2) == shares).all()
    assert (forest.predict(new) == forest.classes[shares.round(12).argmax(axis=1)]).all()
    assert (forest.apply(new)[:, 3] == forest.tree(3).apply(new)).all()
    assert forest.evaluate(new)["log_loss"] == pytest.approx(log_loss(new["class"], shares))
    means = sum(regression.tree(number).predict(new) for number in range(TREES)) / TREES
    assert (regression.predict(new) == means).all()
    assert regression.predict({name: cells[30] for name, cells in new.items()}) == means[30]
    assert regression.options["max_features"] == 1 / 3


def votes_out_of_bag(model, vote):
    is_out = np.array([draws_of(0, number, 1200) for number in range(TREES)]) == 0
    votes = np.array([vote(model.tree(number)) for number in range(TREES)])
    has_votes = is_out.any(axis=0)
    totals = (votes * is_out[..., np.newaxis]).sum(axis=0)[has_votes]
    return totals / is_out.sum(axis=0)[has_votes, np.newaxis], has_votes


def test_out_of_bag_measures_use_only_the_trees_that_lack_a_row(forest, regression):
    shares, rows = votes_out_of_bag(forest, lambda tree: tree.predict_proba(TABLE))
    measures, truth = forest.report["out_of_bag"], TABLE["class"][rows]
    assert measures.keys() == forest.evaluate(TABLE).keys()
    assert 1100 < measures["rows"] == rows.sum() < 1200
    assert measures["accuracy"] == accuracy_score(truth, forest.classes[shares.round(12).argmax(1)])
    means, rows = votes_out_of_bag(regression, lambda tree: tree.predict(NUMBERS)[:, np.newaxis])
    expected = r2_score(NUMBERS["class"][rows], means[:, 0])
    assert regression.report["out_of_bag"]["r2"] == pytest.approx(expected)


def test_shuffling_is_not_fooled_by_a_column_of_many_values():
    chance = np.random.default_rng(0)
    table = {"flag": chance.integers(2, size=4000), "noise": chance.random(4000)}
    table["class"] = np.where(chance.random(4000) < 0.25, 1 - table["flag"], table["flag"])
    forest = partree.train(table, "class", trees=20)
    assert forest.importances["noise"] > forest.importances["flag"]
    assert sum(forest.importances.values()) == pytest.approx(1)
    assert forest.permutation_importances["flag"] > 0.08
    assert abs(forest.permutation_importances["noise"]) < 0.02


def test_with_exposure_it_predicts_rates():
    chance = np.random.default_rng(0)
    x, years = chance.integers(2, size=20_000), chance.uniform(0.1, 2, 20_000)
    table = {"x": x, "years": years, "claims": chance.poisson((0.2 + x) * years)}
    forest = partree.train(table, "claims", exposure="years", trees=10)
    np.testing.assert_allclose(forest.predict({"x": [0, 1]}), [0.2, 1.2], rtol=0.05)


def test_a_file_and_a_pickle_hold_it_whole(forest, regression):
    weighed = partree.train(TABLE, "class", trees=2, class_weight="balanced", positive="c01")
    for model in (forest, regression, weighed):
        model.save("model.forest")
        for again in (partree.load("model.forest"), pickle.loads(pickle.dumps(model))):
            assert isinstance(again, partree.Forest)
            assert (again.hash, again.options, str(again)) == (
                model.hash,
                model.options,
                str(model),
            )
            assert (again.predict(TABLE) == model.predict(TABLE)).all()
        model.tree(1).save("tree.json")
        assert partree.load("tree.json").hash == model.tree(1).hash


def test_the_commands(forest):
    rows = saved(pa.table(TABLE), "rows.parquet")
    flags = ["--target", "class", "--trees", TREES, "--min-samples-leaf", 3]
    printed = commands.partree("train", rows, *flags, "-n", 2, "-o", "f.forest").stdout
    assert f"hash {forest.hash}\nout of bag: accuracy" in printed
    assert commands.partree("show", "f.forest").stdout == f"{forest}\n"
    predicted = commands.partree("predict", "f.forest", rows, "--proba").stdout
    shares = [float(row["p_c01"]) for row in csv.DictReader(io.StringIO(predicted))]
    assert shares == forest.predict_proba(TABLE)[:, 1].tolist()
    measures = json.loads(commands.partree("evaluate", "f.forest", rows, "--json").stdout)
    assert measures == forest.evaluate(TABLE)

    assert command("export", "f.forest", "--tree", 2, "-o", "tree.json", "-o", "tree.txt") == 0
    assert partree.load("tree.json").export("text") == Path("tree.txt").read_text()
    assert partree.load("tree.json").hash == forest.tree(2).hash
    with pytest.raises(partree.InputError, match="pick it with --tree K"):
        command("export", "f.forest", "-o", "tree.json")
    for line in ("export -o f.sql", "prune --cp 0.1 -o p.json", f"splits {rows}", f"update {rows}",
                 f"predict {rows} --leaf", f"predict {rows} --explain"):  # fmt: skip
        name, *others = line.split()
        with pytest.raises(partree.InputError, match="is a forest"):
            command(name, "f.forest", *others)


def test_cross_validation_grows_a_forest_for_each_fold():
    result = partree.cv(TABLE, "class", folds=2, trees=3)
    halves = [{name: cells[start::2] for name, cells in TABLE.items()} for start in (0, 1)]
    expected = partree.train(halves[1], "class", trees=3).evaluate(halves[0])
    assert result["folds"][0]["log_loss"] == pytest.approx(expected["log_loss"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"trees": 0}, "trees"),
        ({"max_features": 2}, "goes with `trees`"),
        ({"trees": 2, "layout": "columns"}, "takes no layout='columns'"),
        ({"trees": 2, "max_features": "half"}, "sqrt"),
        ({"trees": 2, "max_features": 1.5}, "max_features"),
        ({"trees": 2, "algorithm": "sprint"}, "no forests"),
        ({"trees": 2, "prune": "mdl"}, "not pruned"),
        ({"trees": 2, "cp": 0.1}, "not pruned"),
    ],
)
def test_what_a_forest_cannot_take_is_refused(options, cause):
    with pytest.raises(partree.InputError, match=cause):
        partree.train(TABLE, "class", **options)


def test_a_checkpoint_spares_the_trees_that_it_has(forest, monkeypatch):
    grown, settings = [], {"min_samples_leaf": 3, "checkpoint": "saved"}

    def grow(self, number, grow=TreeGrower.grow):
        grown.append(number)
        if grown == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return grow(self, number)

    monkeypatch.setattr(TreeGrower, "grow", grow)
    with pytest.raises(KeyboardInterrupt):
        partree.train(TABLE, "class", trees=5, **settings)
    resumed = partree.train(TABLE, "class", trees=TREES, **settings)
    assert grown == [0, 1, 2, 3, 3, 4, 5, 6]
    assert (resumed.hash, str(resumed)) == (forest.hash, str(forest))

    backwards = {name: cells[::-1] for name, cells in TABLE.items()}
    for table, seed in ((backwards, 0), (TABLE, 1)):
        with pytest.raises(partree.InputError, match="other rows, another order"):
            partree.train(table, "class", trees=TREES, seed=seed, **settings)
    Path("saved/tree-2").write_bytes(Path("saved/tree-1").read_bytes())
    with pytest.raises(partree.InputError, match="damaged"):
        partree.train(TABLE, "class", trees=TREES, **settings)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_tiny_table(rows):
    forest = partree.train({"x": range(rows), "y": list("abc"[:rows])}, "y", trees=30)
    assert forest.predict({"x": range(rows)}).tolist() == list("abc"[:rows])


def test_a_checkpoint_is_refused_for_targets_that_were_shifted():
    table = {"x": np.arange(50), "y": np.arange(50) % 7}
    settings = {"task": "regression", "trees": 2, "checkpoint": "saved"}
    partree.train(table, "y", **settings)
    with pytest.raises(partree.InputError, match="other rows"):
        partree.train(table | {"y": table["y"] + 1000}, "y", **settings)


def test_the_votes_out_of_bag_keep_to_the_budget():
    table = {"x": np.arange(20_000), "y": np.arange(20_000) // 200}
    settings = {"trees": 1, "max_depth": 2, "memory": "8M"}
    partree.train(table, "y", **settings)  # which loads the kernels
    tracemalloc.start()
    try:
        partree.train(table, "y", **settings)
        assert tracemalloc.get_traced_memory()[1] < 8e6
    finally:
        tracemalloc.stop()


def test_more_threads_than_rows_give_the_same_out_of_bag_measures():
    table = {"x": [1.0, 2.0, 3.0], "class": ["a", "b", "a"]}
    one, many = (partree.train(table, "class", trees=9, threads=count) for count in (1, 5))
    assert many.report["out_of_bag"] == one.report["out_of_bag"]
    assert one.report["out_of_bag"]["rows"] == 3
