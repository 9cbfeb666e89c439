import re

import numpy as np
import pytest

import partree
from tests import oracle
from tests.budgets import on_disk_with_room_for
from tests.tables import BINARY, large_mixed, random_case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.mark.parametrize(
    "seeds", [range(18), pytest.param(range(18, 80), marks=pytest.mark.thorough)]
)
def test_every_algorithm_grows_the_oracles_tree_on_disk(seeds):
    for seed in seeds:
        table, options = random_case(seed, most_rows=60)
        expected = oracle.grow(table, **options)
        for algorithm in BINARY:
            with on_disk_with_room_for([3, 8, 30][seed % 3]):
                model = partree.train(table, "class", algorithm=algorithm, prune="none", **options)
            assert oracle.nodes_of(model) == expected, (seed, algorithm)


@pytest.mark.parametrize("algorithm", ["sliq-r", "sliq-d", "scalparc"])
def test_a_refusal_names_a_size_that_works_and_algorithms_that_do(algorithm):
    table, options = large_mixed(12_000), {"max_depth": 2, "memory": "10K"}
    with pytest.raises(partree.InputError, match="stays in memory") as refusal:
        partree.train(table, "class", algorithm=algorithm, **options)
    size = re.search(r"needs memory='(\S+)',", str(refusal.value))[1]
    model = partree.train(table, "class", algorithm=algorithm, **options | {"memory": size})
    assert "'auto', 'sprint', 'rainforest' or 'boat'" in str(refusal.value)
    for other in ("auto", "sprint", "rainforest", "boat"):
        assert partree.train(table, "class", algorithm=other, **options).hash == model.hash


def test_with_no_flag_the_budget_is_what_the_job_has(monkeypatch):
    table = {"x": np.arange(900_000.0), "class": np.arange(900_000) // 350_000}
    assert not partree.train(table, "class").report["io"]["on_disk"]
    monkeypatch.setattr("partree.storage.budget.cgroup_room", lambda: [50_000_000])
    io = partree.train(table, "class").report["io"]
    assert (io["on_disk"], io["memory"]) == (True, 40_000_000)


def test_rainforest_reads_the_table_once_for_each_level():
    rng = np.random.default_rng(0)
    table = {name: rng.integers(9, size=50_000).astype(str) for name in ("a", "b", "class")}
    reports = [
        partree.train(table, "class", algorithm="rainforest", memory="100K", max_depth=depth).report
        for depth in (1, 2)
    ]
    assert reports[1]["io"]["passes"] - reports[0]["io"]["passes"] == pytest.approx(1)
    assert reports[1]["io"]["bytes_written"] == 0


def test_the_model_does_not_keep_the_machines_settings(tmp_path):
    table = large_mixed(500)
    partree.train(table, "class").save(tmp_path / "a")
    settings = {"memory": "20K", "scratch": tmp_path, "checkpoint": tmp_path}
    partree.train(table, "class", **settings).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(("words", "classes"), [(300_000, 2), (20_000, 1000)])
def test_categories_that_would_swamp_the_budget_are_refused(words, classes):
    table = {"id": np.arange(words).astype(str), "class": np.arange(words) % classes}
    with pytest.raises(partree.InputError, match=r"'id' stays in memory.*`ignore`"):
        partree.train(table, "class", categorical="id", memory="10M")
