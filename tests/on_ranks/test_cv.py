"""Cross-validation on the ranks, and on disk, against the same on one process in memory."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import partree
from partree.storage.store import Store
from tests.tables import large_mixed

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]
WAYS = [
    {"seed": 1},
    {"stratify": True},
    {"stratify": True, "seed": 1, "weight": "people"},
    {"group": "firm"},
    {"group": "firm", "seed": 1, "algorithm": "sprint"},
    {"time": "day", "ignore": "day", "threads": 2},
]


def table(rows=3000):
    rng = np.random.default_rng(0)
    firms = [f"firm {number}" for number in rng.geometric(0.01, rows)]
    more = {"firm": firms, "day": rng.integers(0, 40, rows), "people": rng.integers(1, 4, rows)}
    return pa.table(large_mixed(rows, 2) | more)


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_any_share_of_the_rows_gives_the_result_of_one_process(world, folder, monkeypatch, way):
    monkeypatch.setattr("partree.api.folds.by_group._MOST_COUNTED", 100)
    rows, settings = table(), {"folds": 3, "max_depth": 3, **way}
    expected = partree.cv(rows, "class", **settings)
    on_the_last_rank = rows[: None if world.rank == world.size - 1 else 0]
    assert partree.cv(on_the_last_rank, "class", comm=world, **settings) == expected

    if world.rank == 0:
        pyarrow.csv.write_csv(rows, folder / "rows.csv")
    world.barrier()
    spills, spill = [], Store.spill
    monkeypatch.setattr(Store, "spill", lambda store: spills.append(spill(store)))
    assert (
        partree.cv(folder / "rows.csv", "class", comm=world, memory="60K", **settings) == expected
    )
    assert spills


@pytest.mark.parametrize("role", ["group", "time"])
def test_a_missing_value_on_the_last_rank_ends_all(world, role):
    keys = [1.0, 2.0, None if world.rank == world.size - 1 else 3.0]
    rows = {"x": [0, 1, 2], "key": keys, "class": [*"aba"]}
    with pytest.raises(partree.InputError, match=f"the {role} column 'key' has a missing value"):
        partree.cv(rows, "class", comm=world, folds=2, **{role: "key"})
