"""Regression and weighted trees: the oracle's tree, by every path through the engine."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

from partree.api import checkpoints
from tests import oracle, oracle_of_sums
from tests.buckets import with_buckets, with_random_thresholds
from tests.budgets import in_memory_with_room_for, on_disk_with_room_for
from tests.sums import grow, splits_of, tree_of, with_limbs_for
from tests.tables import (
    NUMBERS,
    SUMMED,
    large_summed,
    many_categories,
    random_summed_case,
    take,
)

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
REGRESSIONS = SUMMED[:3]


def check(table, options, seed):
    """Lists must give the oracle's tree, and counting the shuffled rows must give the same."""
    listed = grow(table, **options)
    oracle_of_sums.check(listed, table, **options)
    shuffled = take(table, np.random.default_rng(seed).permutation(len(table["class"])))
    buckets = (2, 4, 16, None)[seed % 4]
    with (
        with_buckets(buckets) if buckets else with_random_thresholds(seed),
        on_disk_with_room_for(40) if seed % 5 == 4 else nullcontext(),
    ):
        counted = grow(shuffled, threads=2 if seed % 3 == 2 else 1, **options)
    assert tree_of(counted) == tree_of(listed), seed
    assert not listed.report["choices"]["shared_levels"]
    return counted


@pytest.mark.parametrize("kind", SUMMED)
def test_lists_and_buckets_grow_the_oracles_tree(kind):
    models = [check(*random_summed_case(seed, kind), seed) for seed in range(12)]
    levels = [level for model in models for level in model.report["choices"]["levels"]]
    rounds = [each for level in levels for each in level["rounds"]]
    assert any(each["sorted_cells"] for each in rounds)
    assert any(each["parted_buckets"] for each in rounds)


@pytest.mark.parametrize("numbers", NUMBERS[2:])
@pytest.mark.parametrize("kind", REGRESSIONS)
def test_a_large_offset_or_an_outlier_gives_the_oracles_tree(kind, numbers):
    first = 100 * NUMBERS.index(numbers)
    for seed in range(first, first + 2):
        check(*random_summed_case(seed, kind, numbers), seed)


@pytest.mark.parametrize("outlier", [1e12, -1e12])
def test_an_outlier_leaves_the_tree_of_the_other_rows_as_it_was(outlier):
    table, options = large_summed("squared-error", 2000)
    options |= {"min_samples_leaf": 1}
    expected = oracle.nodes_of(grow(table, max_depth=4, **options))
    table = take(table, [*range(2000), 0])
    table["class"][-1], table["narrow"][-1] = outlier, 99
    rest, alone = oracle.nodes_of(grow(table, max_depth=5, **options)).children
    assert alone.sums["means"] == outlier
    assert splits_of(rest) == splits_of(expected)


@pytest.mark.parametrize("is_weighed", [False, True])
@pytest.mark.parametrize("kind", REGRESSIONS)
def test_a_subset_of_over_32_categories_must_pay_its_way(kind, is_weighed):
    """Bisection finds the signal at which the subset first wins. The oracle checks either side."""
    table, options = large_summed(kind, 200, int(is_weighed), is_whole=True)
    kept = ["class", "few", *(table.keys() & {"weight", "years"})]
    table, codes = {name: table[name].tolist() for name in kept}, np.arange(200) % 40
    table["code"], options["max_depth"] = [f"w{code}" if code else None for code in codes], 1
    signal = codes % 2 * (np.array(table.get("years", 1)) > 0)

    def with_signal(size):
        return table | {"class": (table["class"] + signal * size).tolist()}

    ends = {"few": 0, "code": 32}
    for _ in range(14):
        middle = sum(ends.values()) / 2
        ends[oracle.nodes_of(grow(with_signal(middle), **options)).column] = middle
    assert 0 < ends["few"] < ends["code"] < 32
    for seed, size in enumerate(ends.values()):
        check(with_signal(size), options, seed)


@pytest.mark.parametrize("categories", [32, 33])
def test_the_rule_for_many_categories_starts_at_33(categories):
    noise = np.random.default_rng(0).normal(size=10 * categories)
    table = {"code": [f"w{code}" for code in range(categories)] * 10, "class": noise}
    assert grow(table, criterion="squared-error", max_depth=1).leaves == (categories == 32) + 1


def test_categories_of_equal_rates_keep_their_order():
    table = {"word": list("aab"), "class": [1.0, 0.0, 1.0], "years": [1.0, 2.0, 3.0]}
    assert oracle.nodes_of(grow(table, exposure="years")).test == ({"a"}, {"b"})


@pytest.mark.parametrize("kind", SUMMED)
def test_sums_in_as_many_words_as_the_most_rows_need(kind):
    for seed in range(50, 54):
        table, options = random_summed_case(seed, kind)
        with with_limbs_for(2**31 - 1):
            check(table, options, seed)


@pytest.mark.parametrize("kind", SUMMED)
def test_a_column_of_too_many_categories_for_a_table(kind):
    table, options = large_summed(kind, 3000, seed=3)
    table["code"] = many_categories(600, 3000)["code"]
    if kind in REGRESSIONS:
        table["class"] *= np.where(table["code"] < "w3", 1, 9)
    listed = grow(table, max_depth=3, **options)
    with with_buckets(16):
        counted = grow(table, max_depth=3, threads=2, **options)
    assert "code" not in counted.report["choices"]["counted_columns"]
    assert counted.report["choices"]["shared_levels"]
    assert oracle.nodes_of(counted).column == "code"
    assert tree_of(counted) == tree_of(listed)


@pytest.mark.parametrize("kind", SUMMED)
def test_any_thresholds_and_budget_give_the_tree_of_lists(kind):
    settings = [nullcontext(), in_memory_with_room_for(60_000), on_disk_with_room_for(1200)]
    for seed, setting in enumerate(settings, SUMMED.index(kind)):
        table, options = large_summed(kind, 3000, seed, NUMBERS[seed % 5], is_whole=seed % 3 == 0)
        with with_random_thresholds(seed), setting:
            counted = grow(table, max_depth=6, threads=1 + seed % 2, **options)
        assert counted.report["choices"]["shared_levels"]
        assert tree_of(counted) == tree_of(grow(table, max_depth=6, **options)), seed


@pytest.mark.parametrize("kind", SUMMED)
def test_it_resumes_from_each_checkpoint(tmp_path, kind):
    seed = SUMMED.index(kind)
    table, options = large_summed(kind, 600, seed)
    options |= {"max_depth": 4}
    expected = tree_of(grow(table, **options))
    with with_buckets(16), on_disk_with_room_for(300) if seed % 2 else nullcontext():
        with (
            mock.patch.object(checkpoints, "_WORK_PER_SAVE", -1),
            mock.patch.object(checkpoints, "write_bytes") as write,
        ):
            assert tree_of(grow(table, checkpoint=tmp_path / "first", **options)) == expected
        saved = dict.fromkeys(call.args[1] for call in write.call_args_list)
        assert len(saved) > 2
        for number, checkpoint in enumerate(saved):
            (folder := tmp_path / str(number)).mkdir()
            (folder / "checkpoint.json").write_bytes(checkpoint)
            assert tree_of(grow(table, checkpoint=folder, **options)) == expected


@pytest.mark.parametrize("kind", SUMMED)
def test_the_oracle_refuses_a_tree_that_follows_other_rules(kind):
    table, options = large_summed(kind, 40, seed=1)
    table = {name: values.tolist() for name, values in table.items()}
    without_best = oracle.nodes_of(grow(table, **options)).column
    with pytest.raises(AssertionError, match=f"for {without_best}"):
        oracle_of_sums.check(grow(table, ignore=[without_best], **options), table, **options)
