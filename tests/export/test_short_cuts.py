"""A printed condition, read as Python, must hold for just the rows that the model sends its way."""

import json
import math
import re

import numpy as np
import pytest

import partree
from partree.export.conditions import condition_of
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

GROWN = {
    "auto": {"prune": "none"},
    "cart": {"min_samples_split": 2, "min_samples_leaf": 1, "prune": "none"},
    "c45": {"min_samples_leaf": 1, "prune": "none"},
    "id3": {"bins": 16},
}


def trained(values, labels, algorithm="auto"):
    return partree.train({"x": values, "y": labels}, "y", algorithm=algorithm, **GROWN[algorithm])


def parting(low, high, algorithm="auto", dtype=np.float64):
    return trained(np.array([low, high], dtype).repeat(3), list("aaabbb"), algorithm)


def conditions(model):
    return [condition_of(model._tree, model._schema, node) for node in range(1, len(model._tree))]


def holds(condition, values):
    test = eval(f"lambda x: {condition}", {"inf": math.inf})
    return np.array(list(map(test, values)), bool)


def assert_printed_tree_routes(model, values, as_read):
    ends, printed = model.apply({"x": values}), conditions(model)
    by_node = [holds(condition, as_read) for condition in printed]
    for end in set(ends.tolist()):
        met = [by_node[node - 1] for node in model._tree.path_to(end)]
        assert (np.all(met, axis=0) == (ends == end)).all(), printed


@pytest.mark.parametrize(
    ("case", "left", "right"),
    [
        ((0.08, 0.09), "x < 0.085", "x >= 0.085"),
        ((0.1, 0.2), "x <= 0.15", "x > 0.15"),
        ((-0.07, 0.08), "x < 0.005", "x >= 0.005"),
        ((4, 5), "x <= 4.5", "x > 4.5"),
        ((16777216, 16777218), "x <= 16777217", "x > 16777217"),
        ((0.3, 0.1 + 0.2), "x <= 0.3", "x > 0.3"),
        ((0.1 + 0.2, 0.3000000000000001), "x <= 0.30000000000000004", "x > 0.30000000000000004"),
        ((0.08, 0.09, "auto", np.float32), "x <= 0.085", "x > 0.085"),
        ((0.08, 0.09, "cart", np.float32), "x < 0.085", "x >= 0.085"),
        ((0.08, 0.09, "cart"), "x < 0.085", "x >= 0.085"),
        ((0.08, 0.09, "c45"), "x <= 0.08", "x > 0.08"),
        ((0.08, 0.09, "c45", np.float32), "x <= 0.08", "x > 0.08"),
        ((0.08, 0.09, "id3", np.float32), "x <= 0.08", "x > 0.08"),
    ],
)
def test_the_printed_cut(case, left, right):
    assert conditions(parting(*case)) == [left, right]


def columns(rng, rows=48):
    decimals = (
        rng.integers(-30, 30, rows) / 10 ** rng.integers(1, 4) + rng.choice([0, 700])
    ).round(3)
    steps = rng.integers(-3, 4, rows)
    narrow = decimals.astype(np.float32)
    yield decimals
    yield narrow
    yield rng.normal(size=rows).astype(np.float32)
    yield decimals.round(1) + steps * np.spacing(decimals)
    yield np.float32(0.085) + steps.astype(np.float32) * np.spacing(np.float32(0.085))
    yield np.where(narrow > np.median(narrow), np.float32("inf"), narrow)


@pytest.mark.parametrize("algorithm", GROWN)
@pytest.mark.parametrize(
    "seeds", [range(1), pytest.param(range(1, 16), marks=pytest.mark.thorough)]
)
def test_the_printed_tree_parts_the_training_rows_as_the_model_does(algorithm, seeds):
    for rng in map(np.random.default_rng, seeds):
        for values in columns(rng):
            model = trained(values, rng.integers(3, size=len(values)), algorithm)
            if model.nodes > 1:
                assert_printed_tree_routes(model, values, values.tolist())  # widened
                assert_printed_tree_routes(model, values, values)  # in the column's own width


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_new_rows_on_and_beside_a_printed_cut_go_as_it_says(algorithm):
    rng = np.random.default_rng(0)
    model = trained(rng.integers(-99, 99, 80) / 100, rng.integers(2, size=80), algorithm)
    assert not re.search(r"\.\d{4}", str(model))
    finer = np.arange(-1000, 1000, 2.5) / 1000
    assert_printed_tree_routes(model, finer, finer)


@pytest.mark.parametrize(
    ("case", "left"), [((0.08, 0.09), "x < 0.085"), ((0.1, 0.2), "x <= 0.15000000000000002")]
)
def test_a_file_without_grains_prints_only_the_exact_test(case, left, tmp_path):
    document = oracle.stored(parting(*case))
    del document["checksum"], document["schema"]["grains"]
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert conditions(partree.load(tmp_path / "model.json"))[0] == left


@pytest.mark.parametrize("place", [0, 63, 64, 39_999])
@pytest.mark.parametrize(("stray", "grains"), [(0.125, {"x": 3}), (0.1 + 0.2, {})])
def test_one_finer_value_counts_wherever_it_is(place, stray, grains):
    values = np.resize([0.1, 0.2, np.nan, 1e20], 40_000)
    values[place] = stray
    model = partree.train({"x": values, "y": np.arange(40_000) % 2}, "y", max_depth=0)
    assert oracle.stored(model)["schema"]["grains"] == grains


@pytest.mark.thorough
def test_a_finer_value_counts_on_any_rank():
    table = {"x": np.append(np.resize([0.1, 0.2], 999), 0.125), "y": np.arange(1000) % 2}
    model = partree.train(table, "y", algorithm="sprint", ranks=2)
    assert oracle.stored(model)["schema"]["grains"] == {"x": 3}


@pytest.mark.parametrize(("added", "grains"), [("0.125", {"x": 3}), ("0.30000000000000004", {})])
def test_an_update_keeps_the_grain_of_all_the_rows(added, grains, tmp_path):
    old, new, path = (tmp_path / name for name in ("old.csv", "new.csv", "model.json"))
    old.write_text("x,y\n" + "0.1,a\n0.2,b\n" * 200)
    new.write_text(f"X,y\n{added},a\n0.2,b\n")
    partree.train(old, "y", algorithm="boat", keep_state=True).save(path)
    assert oracle.stored(partree.update(path, new))["schema"]["grains"] == grains


def test_times_one_microsecond_apart_are_parted_by_their_printed_cut():
    times = np.datetime64("2024-01-02T03:04:05", "us") + np.arange(2).repeat(3)
    assert (
        conditions(trained(times, list("aaabbb"), "cart"))[0] == "x < 2024-01-02 03:04:05.0000005"
    )
