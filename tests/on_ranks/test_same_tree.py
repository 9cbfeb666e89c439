from contextlib import nullcontext
from itertools import count, product

import numpy as np
import pytest

import partree
from tests import oracle, tables
from tests.buckets import with_buckets
from tests.tables import ALGORITHMS, take

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]
TURNS = count()


def own_rows(table, world, seed=None):
    """Even blocks in order, or with a seed shuffled rows in uneven blocks, some empty."""
    rows = len(table["class"])
    if seed is None:
        return take(table, np.array_split(np.arange(rows), world.size)[world.rank])
    rng = np.random.default_rng([seed, world.size])
    edges = np.sort(rng.integers(-rows // 4, rows + 1, world.size - 1).clip(0))
    return take(table, np.split(rng.permutation(rows), edges)[world.rank])


def check(table, world, seed=None, **options):
    options = {"prune": "none"} | options
    alone = (
        partree.train(table, "class", algorithm="sprint", **options).hash
        if world.rank == 0
        else None
    )
    alone, share = world.bcast(alone), own_rows(table, world, seed)
    # Every message is slow when ranks share cores, so past three each case takes one layout.
    layouts = ["rows", "columns"]
    layouts = layouts if world.size <= 3 else [layouts[next(TURNS) % 2]]
    with_no_lists = product(["auto", "rainforest", "boat"], [None])
    for algorithm, layout in [*with_no_lists, *product(ALGORITHMS[1:], layouts)]:
        model = partree.train(
            share, "class", comm=world, algorithm=algorithm, layout=layout, **options
        )
        assert model.hash == alone, (algorithm, layout)
    return model


@pytest.fixture(autouse=True)
def _count_small_nodes(request):
    """Or auto would leave these small tables whole to one rank."""
    with nullcontext() if "own_choices" in request.node.name else with_buckets(16):
        yield


def test_auto_with_its_own_choices(world):
    for rows, has_shared_levels in ((500, False), (30_000, True)):
        table = tables.large_mixed(rows)
        model = partree.train(own_rows(table, world, 3), "class", comm=world, prune="none")
        assert model.hash == partree.train(table, "class", algorithm="sprint", prune="none").hash
        choices = model.report["choices"]
        assert choices["subtrees"] > 0
        assert (0 < choices["shared_levels"] < model.depth) == has_shared_levels
        assert bool(choices["counted_columns"]) == has_shared_levels


@pytest.mark.parametrize("seed", range(16))
def test_shuffled_rows_give_the_oracles_tree(world, seed):
    table, options = tables.random_case(seed, most_rows=80)
    model = check(table, world, seed, **options)
    if world.rank == 0:
        assert oracle.nodes_of(model) == oracle.grow(table, **options)


@pytest.mark.parametrize(("classes", "criterion"), [(2, "gini"), (2, "entropy"), (5, "gini")])
def test_a_large_shuffled_table(world, classes, criterion):
    depth = None if world.size == 2 else 7
    check(tables.large_mixed(classes=classes), world, 1, criterion=criterion, max_depth=depth)


def test_pruned_trees(world):
    check(tables.large_mixed(5000), world, seed=2, prune="mdl", max_depth=7)


@pytest.mark.parametrize("case", tables.SEPARABLE)
def test_hard_values_on_more_ranks_than_rows(world, case):
    check(tables.SEPARABLE[case], world)


@pytest.mark.parametrize("key", ["class", "wide", "word"])
def test_each_rank_has_its_own_range(world, key):
    table = tables.large_mixed(3000)
    check(take(table, np.argsort(table[key], kind="stable")), world, max_depth=6)


def test_a_category_a_class_and_a_gap_only_on_the_last_rank(world):
    table = {"word": ["p"] * 39 + ["a"], "x": [*map(float, range(39)), np.nan]}
    check(table | {"class": ["m"] * 30 + ["n"] * 9 + ["b"]}, world)


def test_no_cut_falls_inside_a_run_that_spans_ranks(world):
    table = {"x": [0.0] + [1.0] * 38 + [2.0], "class": ["a"] * 20 + ["b"] * 20}
    assert check(table, world).leaves == 3


@pytest.mark.parametrize("categories", [33, 65, 256, 5000])
def test_many_categories(world, categories):
    check(tables.many_categories(categories), world, max_depth=3)


def test_more_than_65535_open_nodes(world):
    if world.size > 2:
        pytest.skip("slow when ranks outnumber cores")
    model = check(tables.many_open_nodes(), world)
    assert model.leaves == 2**17
