import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partree
from tests import oracle
from tests.tables import large_mixed, random_case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
TIE = 1e-9


def majority(node):
    return max(sorted(node.counts), key=node.counts.get)


def errors(node, label):
    return sum(node.counts.values()) - node.counts.get(label, 0)


def subset_tests(node):
    own = Counter([node.column] if node.children and isinstance(node.test[0], set) else [])
    return sum(map(subset_tests, node.children), own)


def one_pass(tree, inner_bits, leaf_bits, shapes):
    """The paper's four equations. The first of `shapes` wins a tie. A removed child is None."""
    uses = subset_tests(tree)

    def visit(node):
        as_leaf = (leaf_bits + errors(node, majority(node)), oracle.Node(node.counts))
        if not node.children:
            return as_leaf
        bits = inner_bits + (math.log(uses[node.column]) if node.column in uses else 1)
        (left_cost, left), (right_cost, right) = map(visit, node.children)
        left_gone, right_gone = (errors(child, majority(node)) for child in node.children)
        choices = {
            "leaf": as_leaf,
            "both": (bits + left_cost + right_cost, node._replace(children=(left, right))),
            "left": (bits + left_cost + right_gone, node._replace(children=(left, None))),
            "right": (bits + left_gone + right_cost, node._replace(children=(None, right))),
        }
        least = min(choices[shape][0] for shape in shapes)
        return next(choices[shape] for shape in shapes if choices[shape][0] <= least + TIE)

    return visit(tree)[1]


def prune(tree, method):
    if method == "mdl-partial":
        return one_pass(tree, 2, 2, ["both", "left", "right", "leaf"])
    full = one_pass(tree, 1, 1, ["both", "leaf"])
    return one_pass(full, math.log2(3), 0, ["left", "right", "both"]) if method == "mdl" else full


def size(node):
    return 0 if node is None else 1 + sum(map(size, node.children))


def training_errors(node):
    if not node.children:
        return errors(node, majority(node))
    if None in node.children:
        (kept,) = filter(None, node.children)
        gone = errors(node, majority(node)) - errors(kept, majority(node))
        return gone + training_errors(kept)
    return sum(map(training_errors, node.children))


def check(table, options):
    grown = oracle.nodes_of(partree.train(table, "class", prune="none", **options))
    for method in ("mdl", "mdl-full", "mdl-partial"):
        model, expected = (
            partree.train(table, "class", prune=method, **options),
            prune(grown, method),
        )
        assert model.nodes == size(expected)
        assert model.evaluate(table)["errors"] == training_errors(expected)


@settings(max_examples=80)
@given(st.integers(0, 2**32))
def test_pruning_follows_the_papers_equations(seed):
    check(*random_case(seed, most_rows=400))


def test_pruning_a_large_tree():
    check(large_mixed(5000), {})


@pytest.mark.parametrize(("minority", "nodes"), [(2, 1), (3, 3)])
def test_a_cut_survives_full_pruning_if_it_removes_three_errors(minority, nodes):
    table = {"x": np.arange(10.0), "class": np.arange(10) < minority}
    assert partree.train(table, "class", prune="mdl-full").nodes == nodes


def test_a_removed_side_is_left_out_of_the_sizes_and_predicts_its_own_shares():
    model = partree.train({"x": np.arange(10.0), "class": np.arange(10) < 3}, "class")
    assert (model.nodes, model.leaves) == (2, 1)
    assert model.predict_proba({"x": [0.0, 9.0]}).tolist() == [[0, 1], [1, 0]]


def test_pruning_to_the_root_warns():
    with pytest.warns(partree.PartreeWarning, match="single leaf.*positive="):
        partree.train({"x": [1.0, 2.0], "class": ["a", "b"]}, "class")
