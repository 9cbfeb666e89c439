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
