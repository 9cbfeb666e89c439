import numpy as np
import pytest
from scipy.stats import binom

from partree.lab.costs.lists import crossing_share
from partree.lab.report.study import median_interval
from partree.lab.shape import ColumnShape


@pytest.mark.parametrize("ranks", [2, 3, 16])
@pytest.mark.parametrize("shares", [[1.0], [0.6, 0.4], [0.1, 0.8, 0.1], [0.01] * 100])
def test_the_crossing_share_is_that_of_a_real_stable_sort(ranks, shares):
    rows = 200_000
    values = np.random.default_rng(0).choice(len(shares), rows, p=shares)
    owners = np.argsort(values, kind="stable") * ranks // rows
    crossing = (owners != np.arange(rows) * ranks // rows).mean()
    column = ColumnShape(ties=list(zip(np.cumsum(shares) - shares, shares, strict=True)))
    assert crossing_share(column, ranks) == pytest.approx(crossing, abs=0.005)


@pytest.mark.parametrize("size", [1, 2, 5, 6, 9, 20, 101])
def test_the_interval_is_the_narrowest_that_covers_the_median(size):
    _, low, high = median_interval(list(range(size)))
    assert low + high == size - 1
    assert low == 0 or 2 * binom.cdf(low, size, 0.5) <= 0.05
    assert 2 * binom.cdf(low + 1, size, 0.5) > 0.05
