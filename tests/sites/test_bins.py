import numpy as np
import pytest

from partree.comm.communicator import Communicator
from partree.data.bins import bin_codes, with_edges
from partree.data.schema import Column, Schema, Target
from partree.data.shard import Rows, Shard
from partree.storage.store import Store
from tests.sites import textbook
from tests.tables import INF, NAN


def hard_columns(seed, dtype):
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    rows = int(rng.integers(1, 90))
    extremes = [-INF, -limits.max / 2, -1, -limits.smallest_subnormal, -0.0, 0.0, NAN, 1]
    extremes += [limits.smallest_subnormal, 1 + limits.eps, limits.max, INF]
    columns = [
        rng.normal(size=rows),
        rng.geometric(0.6, rows),
        -rng.geometric(0.8, rows),
        rng.choice(extremes, rows),
        rng.choice([-INF, INF], rows),
        np.full(rows, rng.choice(extremes)),
    ]
    return [values.astype(dtype) for values in columns]


def binned(columns, bins, comm):
    described = tuple(Column(f"x{i}", "numeric") for i in range(len(columns)))
    schema, rows = Schema(described, Target("class", ("a",), "text")), len(columns[0])
    store, held = Store(), Rows(columns, np.zeros(rows, np.int32))
    shard = Shard(schema, store, [store.keep(*held.arrays)], np.array([0, rows]), 0)
    return with_edges(shard, bins, comm).columns


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bins", [2, 3, 10, 100])
@pytest.mark.filterwarnings("error")
def test_edges_and_codes_are_those_of_a_sorted_list(dtype, bins):
    for seed in range(20):
        columns = hard_columns(seed, dtype)
        for column, values in zip(binned(columns, bins, Communicator()), columns, strict=True):
            edges = textbook.edges(values.tolist(), bins)
            assert list(column.edges) == edges, (seed, column.name)
            codes = [
                sum(e < x for e in edges) if x == x else len(edges) + 1 for x in values.tolist()
            ]
            assert bin_codes(values, column).tolist() == codes


def test_different_values_fill_the_bins_equally():
    (column,) = binned([np.arange(100.0, 0, -1)], 4, Communicator())
    assert column.edges == (25, 50, 75)
