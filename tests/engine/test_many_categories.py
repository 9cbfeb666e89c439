"""Past 4,096 categories in a node, the subset search adds them in batches."""

import numpy as np
import pytest

import partree
from tests import oracle
from tests.tables import BINARY

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

CLASSES = 5


def table_of(categories):
    """The table, and its class counts by category."""
    rng = np.random.default_rng(categories)
    codes = np.arange(categories).repeat(rng.integers(1, 16, categories))
    is_noise = rng.random(len(codes)) < 0.6
    labels = np.where(is_noise, rng.integers(CLASSES, size=len(codes)), codes % CLASSES)
    counts = np.zeros((categories, CLASSES))
    np.add.at(counts, (codes, labels), 1)
    return {"code": np.char.mod("w%05d", codes), "class": labels}, counts


def gini_gain(left, total):
    def purity(counts):
        return (counts**2).sum(axis=-1) / counts.sum(axis=-1)

    return purity(left) + purity(total - left) - purity(total)


def greedy_gain(counts):
    left, total, best = np.zeros(CLASSES), counts.sum(axis=0), 0
    while (gains := gini_gain(left + counts, total)).max() > best:
        left, best = left + counts[gains.argmax()], gains.max()
        counts = np.delete(counts, gains.argmax(), axis=0)
    return best


def left_counts(table, **options):
    model = partree.train(table, "class", max_depth=1, prune="none", **options)
    counts = oracle.nodes_of(model).children[0].counts
    return np.array([counts.get(str(label), 0) for label in range(CLASSES)])


@pytest.mark.parametrize(("categories", "shortfall"), [(4096, 1e-9), (4097, 0.01)])
def test_the_split_is_the_greedy_one_or_nearly_as_good(categories, shortfall):
    table, counts = table_of(categories)
    gain = gini_gain(left_counts(table), counts.sum(axis=0))
    assert gain >= (1 - shortfall) * greedy_gain(counts)


def test_every_algorithm_finds_one_split_that_keeps_the_limit():
    table, _ = table_of(5000)
    found = {tuple(left_counts(table, algorithm=a, min_samples_leaf=19_000)) for a in BINARY}
    (left,) = found
    assert 19_000 <= sum(left) <= len(table["class"]) - 19_000
