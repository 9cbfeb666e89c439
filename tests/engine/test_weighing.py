import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partree
from tests import oracle
from tests.tables import BINARY, large_mixed, random_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@settings(max_examples=80)
@given(st.integers(0, 2**32))
def test_every_algorithm_grows_one_weighed_tree(seed):
    table, options = random_case(seed)
    rng = np.random.default_rng(seed)
    table = take(table, rng.integers(len(table["class"]), size=300))
    options["class_weight"] = {label: rng.uniform(0.01, 9) for label in sorted(set(table["class"]))}
    options["attribute_costs"] = {name: rng.uniform(1, 3) for name in table if name != "class"}
    hashes = {
        partree.train(table, "class", algorithm=a, prune="none", **options).hash for a in BINARY
    }
    assert len(hashes) == 1


@pytest.mark.parametrize("algorithm", ["auto", "sprint", "id3", "cart"])
def test_a_weight_of_three_is_three_copies_of_each_row(algorithm):
    table = large_mixed(2000)
    copies = take(table, np.arange(2000).repeat(np.where(table["class"] == "c01", 3, 1)))
    options = {"algorithm": algorithm, "max_depth": 3, "prune": "none", "min_samples_leaf": 1}
    options |= {"ignore": "narrow,wide,gappy", "categorical": "ages,few" * (algorithm == "id3")}
    weighted = partree.train(table, "class", class_weight={"c01": 3}, **options)
    expected = partree.train(copies, "class", **options).predict_proba(table)
    np.testing.assert_allclose(weighted.predict_proba(table), expected)


def test_class_weights_move_c45s_cut_and_its_predictions():
    x = np.random.default_rng(1).random(4000)
    table = {"x": x, "class": np.random.default_rng(2).random(4000) < x}
    model = partree.train(table, "class", algorithm="c45", class_weight={True: 4})
    assert model.predict({"x": [0.02, 0.35, 0.9]}).tolist() == [False, True, True]
    assert not partree.train(table, "class", algorithm="c45").predict({"x": [0.35]})[0]


@pytest.mark.parametrize("algorithm", [*BINARY, "id3", "c45", "cart"])
def test_a_cost_divides_the_gain(algorithm):
    """`good` agrees with the class in 90% of rows, and `fair` in 70%."""
    labels, turn = np.arange(400) % 2, np.arange(400) // 2 % 10
    table = {"good": labels ^ (turn < 1), "fair": labels ^ (turn > 6), "class": labels}
    gini_ratio, entropy_ratio = 0.8**2 / 0.4**2, (1 - 0.468996) / (1 - 0.881291)
    ratio = entropy_ratio if algorithm in ("id3", "c45") else gini_ratio
    for cost, column in ((0.98 * ratio, "good"), (1.02 * ratio, "fair")):
        options = {"algorithm": algorithm, "attribute_costs": {"good": cost}, "prune": "none"}
        model = partree.train(table, "class", max_depth=1, categorical="good,fair", **options)
        assert oracle.nodes_of(model).column == column
