from contextlib import contextmanager
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from tests import commands
from tests.tables import BINARY

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def prices(rows=3000):
    rng = np.random.default_rng(0)
    size, age = rng.random(rows), rng.random(rows)
    return {"size": size, "age": age, "price": (300 * size + 100 * age).astype(int)}


@contextmanager
def with_free_memory(size):
    with (
        mock.patch("partree.engine.size_limit._UNCHECKED_COUNTS", 0),
        mock.patch("partree.engine.size_limit.agree_on_budget", return_value=size),
    ):
        yield


@pytest.mark.parametrize("algorithm", [*BINARY, "id3", "c45", "cart"])
def test_a_tree_that_outgrows_memory_is_refused_and_a_smaller_one_is_not(algorithm):
    with with_free_memory(500_000):
        with pytest.raises(partree.InputError, match=r"classes of 'price'.*500K.*`max_depth`"):
            partree.train(prices(), "price", algorithm=algorithm, prune="none")
        assert partree.train(
            prices(), "price", algorithm=algorithm, prune="none", max_depth=1
        ).depth


def test_a_forest_that_would_outgrow_memory_is_refused_after_its_first_tree(tmp_path):
    table = prices() | {"price": np.arange(3000) % 2}
    with with_free_memory(5_000_000):
        with pytest.raises(partree.InputError, match=r"50 trees would have.*Lower `trees`"):
            partree.train(table, "price", trees=50, checkpoint=tmp_path)
        assert [path.name for path in tmp_path.glob("tree-*")] == ["tree-0"]
        assert partree.train(table, "price", trees=3).trees == 3


@pytest.mark.thorough
def test_prices_as_classes_end_with_a_message_under_ulimit(tmp_path):
    rng = np.random.default_rng(0)
    table = pa.table({"size": rng.random(60_000), "price": 300 + rng.integers(12_000, size=60_000)})
    pq.write_table(table, tmp_path / "prices.parquet")
    train = [*commands.PARTREE, "train", "prices.parquet", "--target", "price"]
    limited = ["sh", "-c", 'ulimit -v 6000000; exec "$@"', "sh", *train]
    errors = commands.run(limited, status=2, cwd=tmp_path).stderr
    assert "looks like a measurement" in errors
    assert "will not fit" in errors
