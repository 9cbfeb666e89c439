from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import partree
from tests.tables import BINARY

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def prices(rows=3000):
    rng = np.random.default_rng(0)
    size, age = rng.random(rows), rng.random(rows)
    return {"size": size, "age": age, "price": (300 * size + 100 * age).astype(int)}


@contextmanager
def with_free_memory(size):
    with (
        mock.patch("partree.growth.size_limit._UNCHECKED_COUNTS", 0),
        mock.patch("partree.growth.size_limit.agree_on_budget", return_value=size),
    ):
        yield


@pytest.mark.parametrize("algorithm", [*BINARY, "id3", "c45", "cart"])
def test_a_tree_that_outgrows_memory_is_refused_and_a_smaller_one_is_not(algorithm):
    with with_free_memory(500_000):
        with pytest.raises(partree.InputError, match=r"classes of 'price'.*500K.*--max-depth"):
            partree.train(prices(), "price", algorithm=algorithm, prune="none")
        assert partree.train(
            prices(), "price", algorithm=algorithm, prune="none", max_depth=1
        ).depth
