"""Each tree is the oracle's for its rows' weights and its nodes' columns."""

import math
import re
from functools import partial

import numpy as np
import pytest

import partree
from tests import oracle_of_sums
from tests.forests.draws import columns_of, draws_of
from tests.tables import large_mixed, large_summed, random_case, random_summed_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def among_drawn(order_at, least, path, tests):
    """The tests of a node's first columns, or else of the first later column that has any."""
    order = order_at(path)
    for size in range(least, len(order) + 1):
        if own := [each for each in tests if each[1] in order[:size]]:
            return own
    return []


def check_forest(table, options, seed, least, trees=2):
    forest = partree.train(table, "class", trees=trees, seed=seed, max_features=least, **options)
    weights = table.get("weight", [1] * len(table["class"]))
    has_target = [not (isinstance(y, float) and math.isnan(y)) for y in table["class"]]
    used = take(table, np.flatnonzero(np.array(has_target) & (np.array(weights) > 0)))
    for tree in range(trees):
        draws = draws_of(seed, tree, len(used["class"]))
        sample = used | {"weight": (np.array(used.get("weight", 1.0)) * draws).tolist()}
        order_at = partial(columns_of, seed, tree, names=forest.columns)
        compete = partial(among_drawn, order_at, min(least, len(forest.columns)))
        settings = options | {"weight": "weight", "compete": compete}
        if share := settings.pop("min_weight_fraction_leaf", 0):
            settings["least_weight"] = share * len(draws) / math.gcd(*draws)
        oracle_of_sums.check(forest.tree(tree), sample, **settings)


def test_classes():
    for seed in range(50):
        check_forest(*random_case(seed, 70), seed, 1 + seed % 3)


@pytest.mark.parametrize("kind", ["squared-error", "poisson", "gini", "entropy"])
def test_numbers_and_weights(kind):
    for seed in range(15):
        table, options = random_summed_case(
            seed, kind, ("whole", "real")[seed % 3 > 0], 60, 40 * (seed % 2)
        )
        if "weight" in table:  # whole, so that rounding them and repeating them commute
            table["weight"] = (
                np.ceil(table["weight"]) % 5 + (np.arange(len(table["class"])) == 0)
            ).tolist()
        check_forest(table, options, 2**62 + seed, 1 + seed % 2)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared-error"])
def test_no_split_leaves_a_side_too_light(criterion):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        table = {name: rng.integers(60, size=160).astype(float).tolist() for name in "xyz"}
        targets = rng.integers(2 + seed % 2, size=160)
        table["class"] = (targets * 1.0 if "-" in criterion else targets.astype(str)).tolist()
        options = {"criterion": criterion, "min_samples_leaf": 1, "min_weight_fraction_leaf": 0.07}
        check_forest(table, options, seed, 2, trees=1)


@pytest.mark.parametrize("kind", ["gini", "entropy", "squared-error", "poisson"])
def test_large_nodes_are_split_as_a_single_tree_splits_them(kind):
    """Every column is tried, so only the search's shortcuts and the draws are the forest's."""
    table, options = large_summed(kind, 20_000)
    table.pop(options.pop("weight", None), None)
    options |= {"min_samples_leaf": 5, "prune": "none"}
    forest = partree.train(table, "class", trees=1, max_features=1.0, **options)
    table["draws"] = draws_of(0, 0, 20_000)
    assert forest.tree(0).hash == partree.train(table, "class", weight="draws", **options).hash


def test_so_are_those_full_of_ties_and_missing_values():
    for seed in range(60):
        table, options = random_case(seed, 2500)
        options |= [{}, {"class_weight": {"c00": 3}}, {"attribute_costs": {"x0": 2}}][seed % 3]
        options |= {"prune": "none", "max_depth": 5}
        forest = partree.train(table, "class", trees=1, max_features=1.0, **options)
        table["draws"] = draws_of(0, 0, len(table["class"]))
        single = partree.train(table, "class", weight="draws", **options)
        ours, theirs = forest.tree(0).export("rules"), single.export("rules")
        assert re.findall("IF .* THEN", ours) == re.findall("IF .* THEN", theirs), seed


def test_a_tree_depends_on_the_seed_and_not_on_the_other_trees_or_the_threads():
    def hashes(trees, **options):
        forest = partree.train(large_mixed(1500), "class", trees=trees, **options)
        return [forest.tree(number).hash for number in range(trees)]

    five = hashes(5)
    assert hashes(2, seed=0) == five[:2]
    assert hashes(5, threads=2) == five
    assert len({*five, *hashes(5, seed=1)}) == 10
