"""The control for a run of the tests under NUMBA_BOUNDSCHECK=1: the checks are really on."""

import os

import numpy as np
import pytest

from partree.kernels.pruning import close_dear_nodes

pytestmark = pytest.mark.skipif(
    os.environ.get("NUMBA_BOUNDSCHECK") != "1",
    reason="kernels check their indices only under NUMBA_BOUNDSCHECK=1",
)


def close_a_stump(costs_given, flags_given):
    """The arrays are parts of longer ones, so an index that goes unchecked does no harm."""
    costs, closed = np.ones(3)[:costs_given], np.zeros(3, bool)[:flags_given]
    close_dear_nodes(np.array([1, 3, 3, 3]), costs, np.zeros(3), 0.0, closed)
    return closed.tolist()


def test_indices_in_range_pass():
    assert close_a_stump(3, 3) == [True, True, True]


@pytest.mark.parametrize(("costs_given", "flags_given"), [(2, 3), (3, 2)])
def test_an_index_out_of_range_is_caught(costs_given, flags_given):
    with pytest.raises(IndexError):
        close_a_stump(costs_given, flags_given)
