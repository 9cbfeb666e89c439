from functools import partial
from pathlib import Path

import numpy as np
import pytest

import partree
from tests.buckets import with_random_thresholds
from tests.budgets import on_disk_with_room_for
from tests.forests.by_rows import by_rows
from tests.on_ranks.test_same_tree import own_rows
from tests.tables import large_mixed, large_summed

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]


@pytest.mark.parametrize("kind", ["classes", "entropy", "exposure"])
@pytest.mark.parametrize("trees", [1, 7])
def test_any_ranks_and_threads_grow_one_forest(world, kind, trees):
    table, options = (large_mixed(900), {}) if kind == "classes" else large_summed(kind, 900)
    alone = partree.train(table, "class", trees=trees, **options)
    options |= {"trees": trees, "threads": 1 + trees % 3}
    shared = partree.train(own_rows(table, world), "class", comm=world, **options)
    assert (shared.hash, str(shared)) == (alone.hash, str(alone))
    for key in alone.report["out_of_bag"].keys() & {"rows", "log_loss", "rmse"}:
        assert shared.report["out_of_bag"][key] == pytest.approx(alone.report["out_of_bag"][key])


@pytest.mark.parametrize("names", ["n", "c", "nc", "wn", "nnncnwn"])
def test_ranks_share_the_sorting_of_any_mix_of_columns(world, names):
    chance, odd = np.random.default_rng(0), [np.nan, -0.0, 0.0, 0.1, 0.1 + 1e-12]
    makers = {
        "n": lambda: chance.choice([*odd, *chance.random(40)], 300).astype(np.float32),
        "w": lambda: chance.choice(odd, 300),
        "c": lambda: chance.choice(list("abcd"), 300),
    }
    table = {f"{name}{place}": makers[name]() for place, name in enumerate(names)}
    table["class"] = chance.integers(2, size=300)
    with by_rows():  # which shuffles the cells themselves, and not their keys
        expected = partree.train(table, "class", trees=3)
    shared = partree.train(own_rows(table, world), "class", comm=world, trees=3)
    assert shared.report["choices"]["shared_by"] == "trees"
    assert shared.hash == expected.hash
    assert shared.permutation_importances == pytest.approx(expected.permutation_importances)


@pytest.mark.parametrize("kind", ["classes", "exposure"])
@pytest.mark.parametrize("sharing", [by_rows, partial(on_disk_with_room_for, 300)])
def test_all_ranks_grow_each_tree_of_the_same_forest(world, kind, sharing):
    table, options = (large_mixed(900), {}) if kind == "classes" else large_summed(kind, 900)
    options |= {"trees": 2, "max_features": 1}
    alone = partree.train(table, "class", **options)
    with sharing(), with_random_thresholds(world.size):
        own, threads = own_rows(table, world), 1 + world.size % 2
        shared = partree.train(own, "class", comm=world, threads=threads, **options)
    assert (shared.hash, str(shared)) == (alone.hash, str(alone))
    assert shared.report["choices"]["shared_by"] == "rows"
    assert shared.report["communication"]["by_phase"]["find"]["bytes"] > 0


def test_a_ranks_own_rows_count_beside_its_copy_of_all(world):
    chance = np.random.default_rng(0)
    table = {f"x{i}": chance.random(4000) for i in range(10)} | {"class": np.arange(4000) % 2}
    options = {"trees": 1, "max_depth": 1, "memory": 4000 * 390}  # just enough for one process
    report = partree.train(own_rows(table, world), "class", comm=world, **options).report
    assert report["choices"]["shared_by"] == ("trees" if world.size == 1 else "rows")


def test_ranks_go_on_from_the_checkpoint_of_one_process(world, tmp_path):
    table = large_mixed(500)
    partree.train(table, "class", trees=2, checkpoint=tmp_path)
    folder = world.bcast(str(tmp_path))
    resumed = partree.train(own_rows(table, world), "class", comm=world, trees=6, checkpoint=folder)
    assert resumed.hash == partree.train(table, "class", trees=6).hash
    assert len(list(Path(folder).glob("tree-*"))) == 6
