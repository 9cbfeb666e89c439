import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mpi4py import MPI

import partree
from partree.data.agrawal import Agrawal, Recipe
from partree.strategies.boat import algorithm as boat
from tests import oracle, tables
from tests.budgets import every_checkpoint, on_disk_with_room_for
from tests.on_ranks.test_input import on_first_rank
from tests.on_ranks.test_same_tree import own_rows
from tests.tables import ALGORITHMS, BINARY

pytestmark = [
    pytest.mark.mpi,
    pytest.mark.filterwarnings("ignore::partree.PartreeWarning"),
    pytest.mark.skipif(MPI.COMM_WORLD.size not in (1, 3), reason="each block costs messages"),
]
VARIANTS = [(name, None) for name in BINARY] + [(name, "columns") for name in ALGORITHMS]


def in_memory(table, **options):
    return partree.train(table, "class", algorithm="sprint", **options).hash


@pytest.mark.parametrize(("algorithm", "layout"), VARIANTS)
def test_a_tiny_budget_gives_the_in_memory_tree(world, algorithm, layout):
    table, options = tables.large_mixed(5000), {"max_depth": 7, "prune": "none"}
    settings = {"comm": world, "algorithm": algorithm, "layout": layout, "memory": "60K"}
    model = partree.train(own_rows(table, world, 1), "class", **settings, **options)
    assert model.hash == in_memory(table, **options)
    assert model.report["io"]["bytes_read"] > model.report["io"]["bytes_written"] > 0


@pytest.mark.parametrize("seed", range(6))
def test_a_few_entries_at_a_time_give_the_oracles_tree(world, seed):
    """SPRINT's probe takes several batches here."""
    table, options = tables.random_case(seed, most_rows=60)
    share, expected = own_rows(table, world, seed), oracle.grow(table, **options)
    for algorithm, layout in VARIANTS:
        settings = {"comm": world, "algorithm": algorithm, "layout": layout, "prune": "none"}
        with on_disk_with_room_for(8):
            model = partree.train(share, "class", **settings, **options)
        assert oracle.nodes_of(model) == expected, (algorithm, layout)


def test_rainforest_partitions_the_rows_when_a_levels_groups_do_not_fit(world):
    table, options = tables.large_mixed(6000), {"max_depth": 6, "prune": "none"}
    settings = {"comm": world, "algorithm": "rainforest", "memory": "20K"}
    model = partree.train(own_rows(table, world), "class", **settings, **options)
    assert model.report["choices"]["partitions"] > 4
    assert model.hash == in_memory(table, **options)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_boat_verifies_its_coarse_splits(world, criterion):
    options = {"max_depth": 4, "prune": "none", "criterion": criterion}
    for function, memory in ((1, "4M"), (2, None), (5, None), (7, "8M")):
        rows = Agrawal(Recipe(rows=100_000, function=function))
        model = partree.train(rows, "class", comm=world, algorithm="boat", memory=memory, **options)
        assert model.hash == in_memory(rows, **options)
        assert model.report["choices"]["verified_nodes"] > 0, function


@pytest.mark.parametrize("lie", ["other column", "other cut"])
def test_boat_rebuilds_where_its_sample_misled_it(world, monkeypatch, lie):
    rng, draw_sample = np.random.default_rng(0), boat.draw_sample
    table = {"x": rng.random(20_000), "z": rng.random(20_000)}
    table["class"] = (table["x"] > 0.6) ^ (rng.random(20_000) < 0.2 * table["z"])

    def misleading(task):
        x, z = (sample := draw_sample(task)).columns
        return sample._replace(labels=(z > 0.6 if lie == "other column" else x > 0.2).astype("i4"))

    monkeypatch.setattr(boat, "draw_sample", misleading)
    options = {"max_depth": 4, "prune": "none"}
    settings = {"comm": world, "algorithm": "boat", "memory": "500K"}
    model = partree.train(own_rows(table, world), "class", **settings, **options)
    assert model.report["choices"]["failed_nodes"] == 1
    assert model.hash == in_memory(table, **options)


@pytest.mark.parametrize("memory", [None, "2M"])
def test_updates_give_the_tree_of_a_full_retrain(world, folder, memory):
    """The second file is like the first, and the third has another rule."""
    files, options = [folder / f"{part}.parquet" for part in range(3)], {"max_depth": 4}

    def write():
        for seed, rows in enumerate([40_000, 10_000, 60_000]):
            pq.write_table(tables.by_a_clear_rule(rows, seed, seed == 2), files[seed])

    on_first_rank(world, write)
    settings = {"comm": world, "memory": memory}
    model = partree.train(
        files[0], "class", algorithm="boat", keep_state=True, **settings, **options
    )
    for count, has_shifted in ((2, False), (3, True)):
        on_first_rank(world, lambda model=model: model.save(folder / "model.json"))
        model = partree.update(folder / "model.json", files[count - 1], **settings)
        assert model.hash == in_memory(files[:count], **options)
        assert model.report["choices"]["read_old_files"] == has_shifted


@pytest.mark.parametrize("algorithm", BINARY)
def test_any_algorithm_goes_on_from_one_that_ran_alone(world, folder, algorithm):
    table, saved = tables.large_mixed(3000), []
    options = {"max_depth": 6, "prune": "none"}
    if world.rank == 0:
        saved = every_checkpoint(pa.table(table), folder, memory="40K", **options)[1]
    for place, memory in ((2, None), (-3, "60K")):
        on_first_rank(world, lambda at=place: (folder / "checkpoint.json").write_bytes(saved[at]))
        settings = {"comm": world, "algorithm": algorithm, "memory": memory, "checkpoint": folder}
        model = partree.train(own_rows(table, world, 2), "class", **settings, **options)
        assert 1 < model.report["resumed_nodes"] < model.nodes
        assert model.hash == in_memory(table, **options)
