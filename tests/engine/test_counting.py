"""What the counting engine does besides growing the right tree."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

import partree
from partree.api import learning
from partree.engine.buckets import table as coded_table
from tests.buckets import counting_tables_of_middle_size, with_buckets, with_random_thresholds
from tests.budgets import every_checkpoint, in_memory_with_room_for, on_disk_with_room_for
from tests.tables import large_mixed, many_categories, with_closed_leaves

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
ROWS = 30_000


@pytest.fixture(autouse=True)
def counted():
    with counting_tables_of_middle_size():
        yield


def sprints_hash(table, **options):
    return partree.train(table, "class", algorithm="sprint", **options).hash


def skewed(name, rng):
    uniform = rng.random(ROWS)
    return {
        "even": uniform.astype(np.float32),
        "even, but for rare outliers": np.where(uniform < 1e-4, -1e30, uniform),
        "even, with rare infinities": np.where(uniform > 1 - 1e-4, np.inf, uniform),
        "too wide to subtract": (uniform - 0.5) * 1.7e308 * 2,
        "denormal": np.floor(uniform * 9000) * 5e-324,
        "heavy tailed": np.exp(60 * uniform),
        "signed zeros": np.where(uniform < 0.6, np.copysign(0, uniform - 0.3), uniform),
        "few values, and some rare ones": np.floor(uniform * 9) + (rng.random(ROWS) < 1e-4) / 2,
        "sorted": np.sort(uniform),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        "even",
        "even, but for rare outliers",
        "even, with rare infinities",
        "too wide to subtract",
        "denormal",
        "heavy tailed",
        "signed zeros",
        "few values, and some rare ones",
        "sorted",
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_spread_of_values_gives_sprints_tree(name):
    rng = np.random.default_rng(0)
    table = {f"x{i}": skewed(name, rng) for i in range(3)}
    ranks = sum(values.argsort().argsort() for values in table.values()) / ROWS
    table["x0"] = np.where(rng.random(ROWS) < 0.1, np.nan, table["x0"])
    table["class"] = (ranks + rng.normal(size=ROWS) / 3 > 1.5).astype(int)
    model = partree.train(table, "class", prune="none", max_depth=6)
    assert model.report["choices"]["shared_levels"] > 3
    assert model.hash == sprints_hash(table, prune="none", max_depth=6)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_column_of_too_many_categories_for_a_table(threads):
    table = large_mixed(ROWS, 2) | {"code": many_categories(3000, ROWS)["code"]}
    model = partree.train(table, "class", prune="none", max_depth=5, threads=threads)
    assert set(table) - set(model.report["choices"]["counted_columns"]) == {"code", "class"}
    assert model.hash == sprints_hash(table, prune="none", max_depth=5)


@pytest.mark.parametrize("algorithm", ["auto", "rainforest", "boat"])
@pytest.mark.parametrize("place", ["memory", "tight memory", "disk"])
def test_any_thresholds_give_sprints_tree(algorithm, place):
    for seed in range(6):
        table, options = with_closed_leaves(seed), {"prune": "none", "max_depth": 6 + seed % 3}
        setting = {
            "memory": nullcontext(),
            "tight memory": in_memory_with_room_for(40_000),
            "disk": on_disk_with_room_for(1500),
        }[place]
        with with_random_thresholds(seed), setting:
            own = {"algorithm": algorithm, "threads": 1 + seed % 2}
            model = partree.train(table, "class", **own, **options)
        assert model.hash == sprints_hash(table, **options), seed


def test_live_buckets_that_outgrow_the_budget_are_pulled_in_batches():
    """Each row comes once with each class, so no bucket can be ruled out."""
    values = np.random.default_rng(0).random((3, ROWS))
    table = {f"x{i}": np.tile(each, 2) for i, each in enumerate(values)}
    table["class"] = np.arange(2).repeat(ROWS)
    with in_memory_with_room_for(480_000):
        model = partree.train(table, "class", prune="none", max_depth=1)
    pulled = [each["sorted_cells"] for each in model.report["choices"]["levels"][0]["rounds"]]
    assert max(pulled) < 11_000 < 5 * ROWS < sum(pulled)
    assert model.hash == sprints_hash(table, prune="none", max_depth=1)


def test_under_public_the_report_says_what_ran():
    model = partree.train(large_mixed(500), "class", prune="public")
    assert model.report["choices"] == {"ran_as": "sprint"}


def test_folds_share_one_coded_table():
    table, options = large_mixed(ROWS), {"prune": "cost-complexity", "folds": 4, "max_depth": 5}
    with mock.patch.object(coded_table, "choose_coding", wraps=coded_table.choose_coding) as coding:
        model = partree.train(table, "class", **options)
    assert coding.call_count == 2  # for the tree itself, and for all its folds
    assert model.hash == sprints_hash(table, **options)


@pytest.mark.parametrize("rows", [2000, ROWS])
def test_a_least_decrease_of_impurity_stops_growth(rows):
    table, options = large_mixed(rows), {"prune": "none", "min_impurity_decrease": 0.002}
    with mock.patch.object(learning, "stop_early", wraps=learning.stop_early) as stop_early:
        model = partree.train(table, "class", **options)
    grown = stop_early.call_args.args[0]
    assert 5 < model.nodes <= len(grown) < 3 * model.nodes
    assert model.hash == sprints_hash(table, **options)


@pytest.mark.parametrize("threads", [1, 2])
def test_on_disk_it_resumes_from_each_checkpoint(tmp_path, threads):
    table, options = large_mixed(4000), {"prune": "none", "max_depth": 6, "threads": threads}
    with with_buckets(16), on_disk_with_room_for(700):
        model, saved = every_checkpoint(table, tmp_path / "first", **options)
        assert model.report["choices"]["shared_levels"] > 2
        for number, checkpoint in enumerate(saved[:6]):
            (folder := tmp_path / str(number)).mkdir()
            (folder / "checkpoint.json").write_bytes(checkpoint)
            assert partree.train(table, "class", checkpoint=folder, **options).hash == model.hash
    assert model.hash == sprints_hash(table, prune="none", max_depth=6)
