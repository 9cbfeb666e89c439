import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import partree
from tests import oracle
from tests.tables import NAN, SEPARABLE, large_mixed, random_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
CLASSICS = st.sampled_from(["c45", "cart"])


@settings(max_examples=120)
@example(seed=37, algorithm="c45", as_rules=False)  # a cut at 0.0 or -0.0
@given(st.integers(0, 2**32), CLASSICS, st.booleans())
def test_any_table_gives_one_model_in_any_order_that_survives_its_file(
    tmp_path_factory, seed, algorithm, as_rules
):
    table, _ = random_case(seed)
    options = {"algorithm": algorithm, "min_samples_leaf": 1, "rules": as_rules}
    options |= {"folds": 0} if algorithm == "cart" else {}
    model, path = partree.train(table, "class", **options), tmp_path_factory.getbasetemp() / "m"
    shuffled = take(table, np.random.default_rng(seed).permutation(len(table["class"])))
    assert partree.train(shuffled, "class", **options).hash == model.hash
    model.save(path)
    shares = partree.load(path).predict_proba(table)
    np.testing.assert_array_equal(shares, model.predict_proba(table))
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("case", sorted(set(SEPARABLE) - {"missing against present", "xor"}))
def test_cart_separates_hard_values(case):
    table = SEPARABLE[case]
    model = partree.train(table, "class", algorithm="cart", prune="none", min_samples_split=2)
    assert model.evaluate(table)["errors"] == 0


def test_c45_mixes_the_branches_for_a_missing_or_new_value():
    table = {"word": ["p"] * 6 + ["q"] * 3 + [None], "class": list("aaaaaabbbb")}
    model = partree.train(table, "class", algorithm="c45")
    assert str(model) == "word = p: a (6.67 rows, 0.67 wrong)\nword = q: b (3.33 rows)"
    shares = model.predict_proba({"word": ["p", None, "new"]})
    np.testing.assert_allclose(shares, [[0.9, 0.1], [0.6, 0.4], [0.6, 0.4]])


def test_cart_asks_its_surrogates_in_turn_and_then_takes_the_larger_side():
    x = np.arange(100.0)
    table = {"x": x, "back": -x - 50 * (x == 30), "word": np.where((x < 40) ^ (x > 94), "p", "q")}
    model = partree.train(table | {"class": x < 40}, "class", algorithm="cart")
    new = {
        "x": [39.4, 39.5, NAN, NAN, NAN, NAN, NAN],
        "back": [-99, 0, -10, -90, NAN, NAN, NAN],
        "word": ["q", "p", "q", "p", "p", "q", None],
    }
    assert str(model).startswith("x < 39.5: true")
    assert model.predict(new).tolist() == [True, False, True, False, True, False, False]


@pytest.mark.parametrize("seed", range(3))
def test_cart_predicts_its_training_rows_as_it_grew_them(seed):
    table, rng = large_mixed(3000, seed=seed), np.random.default_rng(seed)
    table["twin"] = table["narrow"] + rng.normal(size=3000) / 3
    table["narrow"][rng.random(3000) < 0.2] = NAN
    table["word"] = np.where(rng.random(3000) < 0.2, None, table["word"])
    model = partree.train(table, "class", algorithm="cart", cp=0.004, folds=0)
    root_errors = 3000 - np.unique(table["class"], return_counts=True)[1].max()
    expected = model.report["complexity_table"][-1]["rel_error"] * root_errors
    assert model.evaluate(table)["errors"] == pytest.approx(expected, abs=5)


@pytest.mark.parametrize(
    "damage",
    [
        lambda tree: tree["surrogates"]["node"].reverse(),
        lambda tree: tree["surrogates"]["column"].__setitem__(0, 99),
        lambda tree: tree["surrogates"]["is_reversed"].pop(),
        lambda tree: tree["rules"][0]["conditions"].append(10**6),
        lambda tree: tree["rules"].pop(),
        lambda tree: tree["class_weights"].pop(),
        lambda tree: tree["class_weights"].reverse(),
    ],
)
def test_damage_to_any_part_of_the_file_is_found(tmp_path, damage):
    options = {"algorithm": "cart", "rules": True, "class_weight": "c00=2", "folds": 0}
    document = oracle.stored(partree.train(large_mixed(600), "class", **options))
    damage(document["tree"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(partree.InputError, match="damaged"):
        partree.load(tmp_path / "model.json")


def test_c45_refuses_to_cut_rows_into_too_many_parts():
    rows = np.arange(40_000)
    table = {"id": np.where(rows < 25_000, (rows // 4).astype(str), None), "class": rows // 4 % 2}
    with pytest.raises(partree.InputError, match=r"'id' has missing values and many.*`ignore`"):
        partree.train(table, "class", algorithm="c45")


def test_the_scale_of_c45s_costs_has_no_part():
    table = large_mixed(1000) | {"free": np.zeros(1000)}
    costs = dict.fromkeys(set(table) - {"free", "class"}, 1e6)
    dear = partree.train(table, "class", algorithm="c45", attribute_costs=costs)
    assert dear.hash == partree.train(table, "class", algorithm="c45").hash


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("c45", {"prune": "none", "chi_square": 0.05}),
        ("cart", {"prune": "cost-complexity"}),
        ("cart", {"prune": "cost-complexity", "validation": large_mixed(1500)}),
    ],
)
def test_pruning_later_is_pruning_at_once(algorithm, options):
    table = large_mixed(1500)
    later = partree.train(table, "class", algorithm=algorithm, prune="none").prune(**options)
    assert later.hash == partree.train(table, "class", algorithm=algorithm, **options).hash


def test_cart_tries_every_subset_in_a_node_that_has_two_of_three_classes():
    """No prefix of p, q and r leaves 7 rows on each side. rpart parts q from the others."""
    counts = {("p", "a"): 4, ("p", "b"): 2, ("q", "a"): 8, ("q", "b"): 1, ("r", "a"): 5}
    rows = [(0.0, *cell) for cell, count in counts.items() for _ in range(count)]
    rows += [(1.0, word, "c") for word in "pqr" * 10]
    table = dict(zip(("x", "word", "class"), map(list, zip(*rows, strict=True)), strict=True))
    node = oracle.nodes_of(partree.train(table, "class", algorithm="cart", prune="none")).children[
        0
    ]
    assert sorted(node.test, key=len) == [{"q"}, {"p", "r"}]
