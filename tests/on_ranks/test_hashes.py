"""The release's trees, from rows that are spread over the ranks."""

from contextlib import nullcontext

import pytest

import partree
from tests.buckets import with_buckets, with_random_thresholds
from tests.budgets import in_memory_with_room_for, on_disk_with_room_for
from tests.on_ranks.test_same_tree import own_rows
from tests.released.recorded_cases import LARGE, SMALL, case
from tests.released.test_hashes import RECORDED, of_auto
from tests.tables import with_closed_leaves

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]
RUNS = {
    "as they are": (LARGE, nullcontext),
    "on disk": (LARGE, lambda: on_disk_with_room_for(4000)),
    "in few buckets": (SMALL, lambda: with_buckets(4)),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("run", RUNS)
def test_tables_keep_their_hashes(world, run, threads):
    seeds, setting = RUNS[run]
    first = world.size + 7 * threads + len(run)  # so that each job tries other tables
    for seed in of_auto(seeds[first :: len(seeds) // 5]):
        table, options = case(seed)
        with setting():
            rows = own_rows(table, world)
            model = partree.train(rows, "class", comm=world, threads=threads, **options)
        assert model.hash[:16] == RECORDED[seed], seed


@pytest.mark.parametrize("seed", range(4))
def test_any_thresholds_give_sprints_tree(world, seed):
    table, options = with_closed_leaves(seed), {"prune": "none", "max_depth": 7}
    setting = in_memory_with_room_for(40_000) if seed % 2 else nullcontext()
    with with_random_thresholds(seed), setting:
        model = partree.train(own_rows(table, world), "class", comm=world, **options)
    assert model.hash == partree.train(table, "class", algorithm="sprint", **options).hash
