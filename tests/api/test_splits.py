"""Each column's best split of a node, against the oracle and against the tree itself."""

import json
import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import partree
from tests import commands, oracle
from tests.tables import SUMMED, large_mixed, large_summed, random_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def impurity(counts, criterion):
    shares = [count / sum(counts.values()) for count in counts.values()]
    return sum(p * (1 - p if criterion == "gini" else -math.log2(p)) for p in shares if p)


def gain_of(node, criterion):
    rows = sum(node.counts.values())
    below = (impurity(c.counts, criterion) * sum(c.counts.values()) for c in node.children)
    return impurity(node.counts, criterion) - sum(below) / rows


def test_each_column_has_the_oracles_gain():
    seen = Counter()
    for seed in range(60):
        table, options = random_case(seed)
        model = partree.train(table, "class", prune="none", **options | {"max_depth": 1})
        node = seed % model.nodes
        rows = take(table, np.flatnonzero((model.apply(table) == node) | (node == 0)))
        settings = {name: options[name] for name in ("criterion", "min_samples_leaf")}
        stumps = {
            name: oracle.grow({name: rows[name], "class": rows["class"]}, max_depth=1, **settings)
            for name in model.columns
        }
        expected = {k: gain_of(n, options["criterion"]) for k, n in stumps.items() if n.children}
        found = model.splits(table, node=node)
        gains = [each["gain"] for each in found]
        assert {each["column"]: each["gain"] for each in found} == pytest.approx(
            expected, abs=1e-12
        )
        assert gains == pytest.approx(sorted(gains, reverse=True), abs=1e-11)
        for each in found:
            assert each["tied"] == (sum(abs(gain - each["gain"]) < 1e-13 for gain in gains) > 1)
            seen.update(mark for mark in ("tied", "chosen") if each[mark])
    assert min(seen["tied"], seen["chosen"]) > 5


CASES = {
    "plain": (large_mixed(2000), {}),
    "costs": (large_mixed(2000), {"attribute_costs": {"word": 9}, "class_weight": "balanced"}),
    "cart": (large_mixed(2000), {"algorithm": "cart"}),
    "id3": (large_mixed(2000), {"algorithm": "id3", "criterion": "gain-ratio", "bins": 3}),
    **{kind: large_summed(kind, 2000) for kind in SUMMED},
}


@pytest.mark.parametrize("case", CASES)
def test_the_first_is_the_trees_own_test(case):
    table, options = CASES[case]
    model = partree.train(table, "class", prune="none", max_depth=3, **options)
    shown = model.export("text")
    for node in np.flatnonzero(~model._tree.is_leaf)[:7]:
        first, *others = model.splits(table, node=node)
        assert [each["chosen"] for each in (first, *others)] == [True] + [False] * len(others)
        assert all(f"{test}: " in shown for test in first["test"].split(" | ")), first


def test_c45_lists_splits_that_mend_no_error_alone_and_scores_them_its_own_way():
    chance = np.random.default_rng(0)
    x, z = chance.random((2, 4000))
    table = {"x": np.where(chance.random(4000) < 0.1, np.nan, x), "z": z}
    table["class"] = (x > 0.6) & (z > 0.7)
    model = partree.train(table, "class", algorithm="c45")
    assert [each["chosen"] for each in model.splits(table)] == [True, False]
    # One cut in three, on four rows of six: 4 bits, less log2(3) for the choice, over 6 rows.
    table = {"x": [1, 2, 3, 4, None, None], "class": list("aabbab")}
    (found,) = partree.train(table, "class", algorithm="c45", min_samples_leaf=1).splits(table)
    assert found["gain"] == pytest.approx((4 - math.log2(3)) / 6)
    assert found["score"] == pytest.approx(found["gain"] / math.log2(3))


@pytest.mark.parametrize(
    "options",
    [
        {"positive": 1, "class_weight": {1: 9}},
        {"positive": 1, "weight": "weight"},
        {"task": "regression", "weight": "weight"},
        {"exposure": "years", "weight": "weight"},
    ],
    ids=str,
)
def test_a_column_is_barred_where_growth_barred_it_whatever_the_weights(options):
    chance = np.random.default_rng(0)
    x, codes = chance.normal(size=3000), chance.integers(60, size=3000)
    risk = 1 / (1 + np.exp(1 - 2 * x - 0.7 * chance.normal(size=60)[codes]))
    table = {"x": x, "code": [f"k{code}" for code in codes]}
    table["class"] = (chance.random(3000) < risk).astype(int)
    extra = {"weight": np.where(x > 0, 20.0, 1.0), "years": chance.uniform(0.5, 1, 3000)}
    table |= {name: cells for name, cells in extra.items() if name in options.values()}
    model = partree.train(table, "class", prune="none", max_depth=4, **options)
    for node in np.flatnonzero(~model._tree.is_leaf):
        assert next(s for s in model.splits(table, node=node) if not s["barred"])["chosen"], node


def test_the_command_marks_a_tie_and_refuses_a_node_that_is_not_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {"x": [1, 2, 3, 4], "twin": [8, 6, 4, 2], "flat": [0] * 4, "y": list("aabb")}
    pyarrow.csv.write_csv(pa.table(columns), "rows.csv")
    partree.train("rows.csv", "y", prune="none").save("model.json")
    lines = commands.partree("splits", "model.json", "rows.csv").stdout.splitlines()
    assert lines[1].split() == ["x", "0.50000", "chosen,", "tied", "x", "<=", "2.5"]
    assert lines[2].split() == ["twin", "0.50000", "tied", "twin", "<=", "5"]
    assert "1 more column has no split" in lines[-1]
    listed = json.loads(commands.partree("splits", "model.json", "rows.csv", "--json").stdout)
    assert listed == partree.load("model.json").splits("rows.csv")
    refused = commands.partree("splits", "model.json", "rows.csv", "--node", 3, status=2)
    assert "0 to 2" in refused.stderr
