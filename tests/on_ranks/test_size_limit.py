import pytest

import partree
from tests.engine.test_size_limit import prices, with_free_memory

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]


@pytest.mark.parametrize("algorithm", ["auto", "sprint", "id3"])
def test_every_rank_hears_that_the_tree_is_too_large(world, algorithm):
    with with_free_memory(500_000), pytest.raises(partree.InputError, match="will not fit"):
        partree.train(prices(), "price", comm=world, algorithm=algorithm, prune="none")
