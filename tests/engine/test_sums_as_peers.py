"""Weights mean repeated rows, and criteria and limits mean what they mean in scikit-learn."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests import oracle, oracle_of_sums
from tests.sums import grow, splits_of, tree_of
from tests.tables import SUMMED, random_summed_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
WITH_PEERS = [
    *((kind, is_weighed) for kind in SUMMED[:3] for is_weighed in (False, True)),
    ("gini", True),
    ("entropy", True),
]


def whole_case(seed, kind):
    """Small whole targets and exposures, whose ties are exact, and no weights."""
    table, options = random_summed_case(seed, kind, "whole")
    table.pop(options.pop("weight", None), None)
    if kind == "exposure":
        table["years"] = np.random.default_rng(seed).integers(1, 4, len(table["class"])).tolist()
    return table, options | {"min_samples_leaf": 1, "min_samples_split": 2}


def grow_weighed(table, weights, **options):
    return grow(table | {"weight": weights}, weight="weight", **options)


@pytest.mark.parametrize("kind", SUMMED)
def test_equal_weights_give_the_unweighted_trees_tests(kind):
    for seed, weight in enumerate([1, 3, 0.1, 1e-30, 7e20]):
        table, options = whole_case(seed, kind)
        weighed = grow_weighed(table, [weight] * len(table["class"]), **options)
        assert oracle.nodes_of(weighed) == oracle.nodes_of(grow(table, **options)), seed


@pytest.mark.parametrize("kind", SUMMED)
def test_whole_weights_give_the_tests_of_repeated_rows(kind):
    for seed in range(10):
        table, options = whole_case(seed, kind)
        weights = np.random.default_rng(seed).integers(5, size=len(table["class"]))
        weights[0] = 2
        repeated = take(table, np.arange(len(weights)).repeat(weights))
        expected = splits_of(oracle.nodes_of(grow(repeated, **options)))
        assert splits_of(oracle.nodes_of(grow_weighed(table, weights, **options))) == expected, seed


@pytest.mark.parametrize("kind", SUMMED)
def test_a_power_of_two_times_the_weights_changes_nothing(kind):
    for seed, factor in enumerate([2, 0.5, 2.0**70, 2.0**-90]):
        table, options = random_summed_case(seed, kind)
        weights = np.random.default_rng(seed).uniform(0.1, 3, len(table["class"]))
        weights = np.array(table.get(options.pop("weight", None), weights))
        scaled = grow_weighed(table, weights * factor, **options)
        assert tree_of(scaled) == tree_of(grow_weighed(table, weights, **options)), seed


def float32_case(kind, is_weighed, rows):
    """A table, our options, and a function that fits scikit-learn's tree to the same rows."""
    rng = np.random.default_rng([SUMMED.index(kind), is_weighed])
    matrix = rng.normal(size=(rows, 4)).astype(np.float32)
    signal = matrix[:, 0] * matrix[:, 1] / 2 + matrix[:, 2] / 2 + rng.normal(size=rows) / 2
    table = {str(i): column for i, column in enumerate(matrix.T)}
    options, weights, years = {"criterion": kind}, np.ones(rows), np.ones(rows)
    if is_weighed:
        options["weight"], weights = "weight", rng.uniform(0.1, 3, rows)
        if kind in ("poisson", "exposure"):
            # Unless its sums are exact, scikit-learn can miss that a side has no events.
            weights = (weights * 1024).round() / 1024
        table["weight"] = weights
    if kind == "exposure":
        options |= {"criterion": "poisson", "exposure": "years"}
        years = table["years"] = 2.0 ** -rng.integers(4, size=rows)
    if kind in ("gini", "entropy"):
        table["class"], peer = np.floor(signal).astype(int) % 3, DecisionTreeClassifier
    else:
        counts = rng.poisson(np.exp(signal) * years) * 1.0
        table["class"], peer = signal if kind == "squared-error" else counts, DecisionTreeRegressor

    def fit_peer(**limits):
        tree = peer(criterion=options["criterion"].replace("-", "_"), random_state=0, **limits)
        return tree.fit(matrix, table["class"] / years, weights * years)

    return table, options, fit_peer


@pytest.mark.parametrize(("kind", "is_weighed"), WITH_PEERS)
def test_float32_rows_are_parted_as_by_scikit_learn_until_scores_tie(kind, is_weighed):
    table, options, fit_peer = float32_case(kind, is_weighed, 3000)
    limits = {"max_depth": 8, "min_samples_leaf": 3}
    theirs, agreed = fit_peer(**limits).tree_, 0
    data = oracle_of_sums.Rows({name: each.tolist() for name, each in table.items()}, **options)

    def score(rows, left):
        return oracle_of_sums.SCORES[data.criterion](data.side(rows[left]), data.side(rows[~left]))

    pending = [(oracle.nodes_of(grow(table, **options, **limits)), 0, np.arange(3000))]
    while pending:
        node, peer, rows = pending.pop()
        if not data.has_classes:
            assert node.sums["means"] == pytest.approx(theirs.value[peer].item(), abs=1e-7)
        if data.is_pure(rows):
            assert not node.children  # scikit-learn's rounding can make such a node look mixed
            continue
        assert bool(node.children) == (theirs.feature[peer] >= 0)
        if not node.children:
            continue
        left = table[node.column][rows].astype(float) <= node.test[0]
        peer_left = table[str(theirs.feature[peer])][rows].astype(float) <= theirs.threshold[peer]
        if (left == peer_left).all():
            agreed += 1
            pending.append((node.children[0], theirs.children_left[peer], rows[left]))
            pending.append((node.children[1], theirs.children_right[peer], rows[~left]))
        else:
            assert score(rows, left) == score(rows, peer_left)
    assert agreed > 60


@pytest.mark.parametrize("limit", ["min_impurity_decrease", "ccp_alpha"])
@pytest.mark.parametrize(("kind", "is_weighed"), WITH_PEERS)
def test_limits_on_impurity_leave_scikit_learns_leaves(kind, is_weighed, limit):
    table, options, fit_peer = float32_case(kind, is_weighed, 1000)
    options["prune"], sizes = "cost-complexity" if limit == "ccp_alpha" else "none", set()
    for value in (0.002, 0.005, 0.012):
        limits = {limit: value, "min_samples_leaf": 20}
        theirs = fit_peer(**limits).tree_
        ours = tree_of(grow(table, **options, **limits))
        assert sorted(ours["rows"]) == sorted(theirs.n_node_samples), value
        sizes.add(theirs.node_count)
    assert len(sizes) == 3
