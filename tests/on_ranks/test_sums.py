"""Regression and weighted trees do not depend on the ranks."""

from contextlib import nullcontext

import numpy as np
import pytest

from partree.comm.communicator import Communicator
from partree.comm.world import adopt
from tests import oracle_of_sums
from tests.buckets import with_buckets, with_random_thresholds
from tests.budgets import on_disk_with_room_for
from tests.engine.test_float_sums import random_terms, totals_of
from tests.on_ranks.test_same_tree import own_rows
from tests.sums import grow, tree_of
from tests.tables import NUMBERS, SUMMED, large_summed, many_categories, random_summed_case, take

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]


def check(world, table, share, setting, **options):
    """Every rank must get the tree that one rank grows from lists."""
    alone = world.bcast(tree_of(grow(table, **options)) if world.rank == 0 else None)
    with setting:
        model = grow(share, comm=world, **options)
    assert tree_of(model) == alone
    return model


@pytest.mark.parametrize("kind", SUMMED)
@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_give_the_oracles_tree(world, kind, seed):
    turn = seed + 3 * SUMMED.index(kind)
    table, options = random_summed_case(turn, kind, NUMBERS[turn % 5], most_rows=40)
    setting = [with_buckets(2), with_buckets(16), nullcontext()][seed]
    model = check(world, table, own_rows(table, world, turn), setting, **options)
    if world.rank == 0:
        oracle_of_sums.check(model, table, **options)


@pytest.mark.parametrize("kind", SUMMED)
def test_only_the_last_rank_has_rows_that_weigh_anything(world, kind):
    """With three ranks or more, the first has rows of weight 0, and the second has none."""
    table, options = large_summed(kind, 40, seed=1)
    table["weight"][:10] = 0
    shares = {0: range(10), world.size - 1: range(10 if world.size > 1 else 0, 40)}
    share = take(table, np.array(shares.get(world.rank, ()), int))
    model = check(world, table, share, with_buckets(4), max_depth=3, **options)
    if world.rank == 0:
        as_lists = {name: values.tolist() for name, values in table.items()}
        oracle_of_sums.check(model, as_lists, max_depth=3, **options)


@pytest.mark.parametrize(("kind", "key"), [("squared-error", "class"), ("exposure", "years")])
def test_each_rank_has_its_own_range_of_numbers(world, kind, key):
    table, options = large_summed(kind, 2000, seed=1, numbers="low outlier")
    share = own_rows(take(table, np.argsort(table[key])), world)
    check(world, table, share, with_random_thresholds(1), max_depth=4, **options)


@pytest.mark.parametrize("kind", ["squared-error", "entropy"])
def test_on_disk_with_a_column_of_too_many_categories_for_a_table(world, kind):
    table, options = large_summed(kind, 3000, seed=3)
    table["code"] = many_categories(600, 3000)["code"]
    if kind == "squared-error":
        table["class"] += np.where(table["code"] < "w3", 0, 3)
    share = own_rows(table, world, 1)
    with on_disk_with_room_for(1000):
        model = check(world, table, share, with_buckets(16), max_depth=3, **options)
    assert "code" not in model.report["choices"]["counted_columns"]


def learnable(kind, rows, seed):
    table, roles = large_summed(kind, rows, seed, is_whole=True)
    if kind == "gini":
        table["class"] = np.where(table["narrow"] > 0.5, "new", table["class"])
    return table, roles


@pytest.mark.parametrize("prune", ["cost-complexity", "reduced-error", "likelihood"])
@pytest.mark.parametrize("kind", ["squared-error", "exposure", "gini"])
def test_pruning_gives_the_tree_of_one_rank(world, kind, prune):
    table, roles = learnable(kind, 600, seed=3)
    options, held_out = roles | {"prune": prune, "max_depth": 5}, {}
    if prune == "cost-complexity":
        options["folds"] = 3
    if prune == "reduced-error":
        options["validation"], _ = learnable(kind, 300, seed=9)
        held_out["validation"] = own_rows(options["validation"], world, 2)
    model = grow(own_rows(table, world), comm=world, **options | held_out)
    assert tree_of(model) == tree_of(grow(table, **options))
    assert 1 < model.leaves < grow(table, max_depth=5, **roles).leaves


def test_sums_of_floats_are_those_of_one_rank(world):
    for seed in range(10):
        places, terms = random_terms(np.random.default_rng(seed))
        own = own_rows({"class": np.arange(len(terms))}, world, seed)["class"]
        expected = totals_of(places, terms, [slice(None)], Communicator())
        assert totals_of(places, terms, [own], adopt(world)) == expected
