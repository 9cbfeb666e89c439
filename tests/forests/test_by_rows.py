"""A forest is the same if the counting engine grows each tree, in memory or on disk."""

import json
import signal
import sys
from bisect import bisect_left
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from partree.api.folds.partitions import by_row_number, folds_of
from partree.api.training import Progress, prepare
from partree.comm.communicator import Communicator
from partree.data.given import as_data
from partree.engine.task import Task
from partree.forests.by_trees import table_fits_each_rank
from partree.options import Options
from tests import commands
from tests.buckets import with_buckets, with_random_thresholds
from tests.budgets import on_disk_with_room_for
from tests.forests.by_rows import by_rows
from tests.tables import large_mixed, large_summed, random_case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
KILLED_AFTER_TWO_TREES = """
import os, signal
from partree.cli import main
from partree.forests.saved_trees import SavedTrees

def save(self, number, tree, save=SavedTrees.save):
    if number == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    save(self, number, tree)

SavedTrees.save = save
main()
"""


def outcome(table, **options):
    forest = partree.train(table, "class", **{"trees": 2} | options)
    return forest.report["choices"]["shared_by"], (forest.hash, forest.permutation_importances)


def test_tables_full_of_ties_missing_values_and_categories():
    for seed in range(24):
        table, options = random_case(seed, 300)
        options |= {"seed": seed, "max_features": 1 + seed % 2, "threads": 1 + seed % 3 // 2}
        options |= [{}, {"class_weight": "balanced"}, {"min_weight_fraction_leaf": 0.04}][seed % 3]
        way, expected = outcome(table, **options)
        assert way == "trees"
        with by_rows(), with_random_thresholds(seed):
            assert outcome(table, **options) == ("rows", expected), seed


@pytest.mark.parametrize("kind", ["gini", "entropy", "squared-error", "poisson", "exposure"])
def test_sums_on_disk(kind):
    table, options = large_summed(kind, 2000)
    _, expected = outcome(table, **options)
    with on_disk_with_room_for(400):
        assert outcome(table, **options) == ("rows", expected)


def test_a_node_draws_columns_until_one_can_split_it():
    rng = np.random.default_rng(0)
    table = {f"x{i}": rng.random(400) > (0.5 if i % 3 else 0.995) for i in range(14)}
    table = {name: cells * 1.0 for name, cells in table.items()} | {"class": rng.random(400) > 0.5}
    options = {"max_features": 1, "min_samples_leaf": 4}
    _, expected = outcome(table, **options)
    with by_rows(), with_buckets(4):
        assert outcome(table, **options) == ("rows", expected)


def test_a_table_from_which_a_tree_draws_no_row():
    table = {"x": [1.0, 2.0], "class": ["a", "b"]}
    _, expected = outcome(table, trees=30)
    with by_rows():
        assert outcome(table, trees=30) == ("rows", expected)


def test_a_fold_leaves_room_for_the_whole_table():
    comm, rows = Communicator(), as_data(large_mixed(1000))
    loaded = prepare(comm, rows, Options(target="class", trees=2), Progress())
    whole, fold = loaded.shard, next(folds_of(loaded.shard, by_row_number(2, None), comm))

    def least_budget(subset):
        def fits(budget):
            whole.store.budget = budget
            return table_fits_each_rank(Task(fold.rest, loaded.options, comm, subset=subset))

        return bisect_left(range(2**30), True, key=fits)

    assert least_budget(fold.subset) == least_budget(None) + 1000 * whole.row_bytes


def test_a_killed_run_on_disk_goes_on_by_trees_on_two_ranks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table(large_mixed(3000)), "rows.parquet")
    train = ["train", "rows.parquet", "--target", "class", "--trees", 5, "--checkpoint", "saved"]
    killed = [sys.executable, "-c", KILLED_AFTER_TWO_TREES, *train, "--memory", "200K"]
    commands.run(killed, status=-signal.SIGKILL)
    assert not Path("model.json").exists()
    said = commands.partree(*train, "-n", 2, "--report", "run.json").stderr
    assert said.count("has 2 of the 5 trees") == 1
    report = json.loads(Path("run.json").read_text())
    assert report["choices"] == {"shared_by": "trees", "resumed_trees": 2}
    assert report["tree"]["hash"] == partree.train("rows.parquet", "class", trees=5).hash
