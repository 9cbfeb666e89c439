"""The release's trees, from rows that are spread over the ranks."""

from contextlib import nullcontext

import pytest

import partree
from tests.buckets import with_buckets
from tests.budgets import on_disk_with_room_for
from tests.on_ranks.test_same_tree import own_rows
from tests.released.recorded_cases import LARGE, SMALL, case
from tests.released.test_hashes import RECORDED, of_auto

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
