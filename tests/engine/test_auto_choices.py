from types import SimpleNamespace

import numpy as np
import pytest

from partree.engine.subtrees.handoff import Handoff
from partree.engine.task import Limits
from partree.storage.store import Store
from partree.strategies.auto import choose_layout


@pytest.mark.parametrize(
    ("lists", "ranks", "classes", "layout"),
    [(8, 8, 2, "columns"), (9, 8, 2, "rows"), (4, 32, 2, "rows"), (8, 8, 16_384, "rows")],
)
def test_lists_are_whole_only_if_they_balance_and_fit(lists, ranks, classes, layout):
    assert choose_layout(lists, ranks, 20_000_000, classes) == layout


@pytest.mark.parametrize("ranks", [2, 16, 256])
def test_the_shared_nodes_tables_never_outweigh_a_ranks_cells(ranks):
    schema = SimpleNamespace(columns=range(100))
    shard = SimpleNamespace(total_rows=50_000_000, n_classes=4, schema=schema, store=Store())
    counted = SimpleNamespace(values=np.zeros(100 * 256))
    handoff = Handoff.for_job(Limits(16, 2, 1), shard, counted, ranks)
    most_nodes = shard.total_rows // handoff.small_rows
    assert most_nodes * len(counted.values) * 4 <= shard.total_rows * 100 / ranks
