"""`max_leaves`, against scikit-learn's best-first builder and against cutting the whole tree."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import partree
from tests.tables import BINARY, SUMMED, large_mixed, large_summed, random_case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def parts_alike(ours, theirs):
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_it_is_scikit_learns_tree(criterion, is_weighted):
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(20_000, 5)).astype(np.float32)
    signal = rows[:, 0] * rows[:, 1] + np.sin(2 * rows[:, 2]) + chance.normal(size=len(rows))
    is_class = criterion in ("gini", "entropy")
    y = np.digitize(signal, [-1, 0.5]) if is_class else np.abs(signal)
    weights = chance.integers(1, 5, len(y)) if is_weighted else None
    ours, theirs = (
        (partree.TreeClassifier, DecisionTreeClassifier)
        if is_class
        else (partree.TreeRegressor, DecisionTreeRegressor)
    )
    for leaves in (2, 3, 12, 60):
        settings = {"criterion": criterion, "max_leaf_nodes": leaves, "min_samples_leaf": 20}
        trees = [kind(**settings).fit(rows, y, weights) for kind in (ours, theirs)]
        assert trees[0].get_n_leaves() == leaves
        assert parts_alike(*(each.apply(rows) for each in trees)), leaves


def cut_from_the_whole(table, leaves, **options):
    return partree.train(table, "class", prune="none", **options).prune(max_leaves=leaves)


def test_closing_leaves_early_changes_nothing_even_among_ties():
    for seed in range(150):
        table, options = random_case(seed)
        options |= [{}, {"chi_square": 0.4}, {"min_impurity_decrease": 0.004}][seed % 3]
        leaves = 2 + seed % 9
        grown = partree.train(table, "class", algorithm="sprint", max_leaves=leaves, **options)
        assert grown.hash == cut_from_the_whole(table, leaves, **options).hash, seed


@pytest.mark.parametrize("algorithm", [*BINARY, "cart"])
def test_every_binary_algorithm_takes_it_and_grows_little_more(algorithm):
    table = large_mixed(8000)
    model = partree.train(table, "class", algorithm=algorithm, max_leaves=9)
    family = "cart" if algorithm == "cart" else "auto"
    assert model.hash == cut_from_the_whole(table, 9, algorithm=family).hash
    assert (model.leaves, model.options["prune"]) == (9, "none")
    if algorithm == "sprint":
        assert model.report["tree"]["nodes_before_pruning"] < 60


@pytest.mark.parametrize("kind", SUMMED)
def test_so_do_weights_and_numbers(kind):
    table, options = large_summed(kind, 30_000)
    model = partree.train(table, "class", max_leaves=14, **options)
    assert model.hash == cut_from_the_whole(table, 14, **options).hash


def test_a_method_that_is_named_prunes_what_best_first_growth_gave():
    table = large_mixed(3000)
    both = partree.train(table, "class", max_leaves=40, cp=0.004)
    assert both.hash == cut_from_the_whole(table, 40).prune(cp=0.004).hash
    assert 1 < both.leaves < 40


def test_pruning_again_cannot_raise_the_limit():
    model = partree.train(large_mixed(500), "class", max_leaves=5)
    with pytest.warns(partree.PartreeWarning, match="at most 5 leaves"):
        again = model.prune(max_leaves=20)
    assert (again.hash, again.options) == (model.hash, model.options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_leaves": 1}, "max_leaves"),
        ({"max_leaves": 5, "algorithm": "c45"}, "many branches"),
        ({"max_leaves": 5, "prune": "public"}, "public"),
    ],
)
def test_what_it_cannot_mean_is_refused(options, cause):
    with pytest.raises(partree.InputError, match=cause):
        partree.train(large_mixed(50), "class", **options)
