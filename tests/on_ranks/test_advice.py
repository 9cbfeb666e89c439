import numpy as np
import pytest

import partree
from partree.data import limits
from tests.budgets import advised_memory

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]


@pytest.mark.parametrize("rows_of_rank_0", [20, 2000], ids=["one rank fits", "no rank fits"])
def test_the_advised_budget_holds_the_categories_of_all_ranks(world, monkeypatch, rows_of_rank_0):
    monkeypatch.setattr(limits, "_SMALL_DICTIONARIES", 0)
    rows = np.arange(2000 if world.rank else rows_of_rank_0)
    table = {"id": [f"{world.rank}-{row}" for row in rows], "y": rows % 2}
    options = {"comm": world, "max_depth": 1, "prune": "none"}
    size = advised_memory(table, "y", memory="100K", **options)
    assert partree.train(table, "y", memory=size, **options).nodes == 3
