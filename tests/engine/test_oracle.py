from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import partree
from tests import oracle
from tests.buckets import with_buckets
from tests.tables import BINARY, large_mixed, many_categories, random_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
SEEDS = st.integers(0, 2**32)


@settings(max_examples=120)
@given(SEEDS)
def test_every_algorithm_grows_the_oracles_tree(seed):
    table, options = random_case(seed)
    expected = oracle.grow(table, **options)
    for algorithm in BINARY:
        model = partree.train(table, "class", algorithm=algorithm, prune="none", **options)
        assert oracle.nodes_of(model) == expected, algorithm


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 5])
def test_nodes_of_many_blocks_match_the_oracle(criterion, classes):
    table = large_mixed(700, classes)
    as_lists = {name: values.tolist() for name, values in table.items()}
    expected = oracle.grow(as_lists, criterion, max_depth=3)
    for algorithm in BINARY:
        options = {"algorithm": algorithm, "criterion": criterion, "max_depth": 3}
        assert oracle.nodes_of(partree.train(table, "class", prune="none", **options)) == expected


@pytest.mark.parametrize("buckets", [2, 4, 16])
def test_counting_in_few_buckets_grows_the_oracles_tree(buckets):
    rounds = []
    for seed in range(100 * buckets, 100 * buckets + 60):
        table, options = random_case(seed)
        with with_buckets(buckets):
            model = partree.train(table, "class", prune="none", threads=1 + seed % 2, **options)
        assert oracle.nodes_of(model) == oracle.grow(table, **options), seed
        assert model.report["choices"]["subtrees"] == 0
        rounds += [each for level in model.report["choices"]["levels"] for each in level["rounds"]]
    assert any(each["sorted_cells"] for each in rounds)
    assert any(each["parted_buckets"] for each in rounds)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 3, 26])
def test_auto_grows_sprints_tree_in_many_calls(criterion, classes):
    table = large_mixed(30_000, classes) | {"code": many_categories(2000, 30_000)["code"]}
    options = {"prune": "none", "criterion": criterion}
    with mock.patch("partree.engine.subtrees.builder._CELLS_PER_CALL", 50_000):
        model = partree.train(table, "class", **options)
    assert model.hash == partree.train(table, "class", algorithm="sprint", **options).hash


@settings(max_examples=60)
@given(SEEDS)
def test_new_rows_are_predicted_as_by_the_oracle(seed):
    table, options = random_case(seed)
    rows = len(table["class"])
    first_half = take(table, range(rows // 2))
    if any(all(value is None for value in values) for values in first_half.values()):
        first_half = table  # a column with no values would have no kind
    model = partree.train(first_half, "class", prune="none", **options)
    tree = oracle.grow(first_half, **options)
    expected = [oracle.predict(tree, {n: v[row] for n, v in table.items()}) for row in range(rows)]
    assert model.predict(table).tolist() == expected


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 6])
def test_float32_rows_are_partitioned_as_by_scikit_learn_until_scores_tie(criterion, classes):
    rng = np.random.default_rng(classes)
    matrix = rng.normal(size=(20_000, 5)).astype(np.float32)
    labels = (matrix[:, 0] * matrix[:, 1] + matrix[:, 2] + rng.normal(size=20_000)).astype(int)
    labels %= classes
    table = {str(i): column for i, column in enumerate(matrix.T)} | {"class": labels}
    options = {"criterion": criterion, "max_depth": 8}
    ours = oracle.nodes_of(partree.train(table, "class", prune="none", **options))
    theirs = DecisionTreeClassifier(random_state=0, **options).fit(matrix, labels).tree_
    wide, agreed = matrix.astype(float), 0

    def score(rows, left):
        sides = (oracle.Counter(labels[rows[side]].tolist()) for side in (left, ~left))
        return getattr(oracle, criterion)(*sides)

    pending = [(ours, 0, np.arange(len(labels)))]
    while pending:
        node, peer, rows = pending.pop()
        assert bool(node.children) == (theirs.feature[peer] >= 0)
        if not node.children:
            continue
        left = wide[rows, int(node.column)] <= node.test[0]
        peer_left = wide[rows, theirs.feature[peer]] <= theirs.threshold[peer]
        if (left == peer_left).all():
            agreed += 1
            pending.append((node.children[0], theirs.children_left[peer], rows[left]))
            pending.append((node.children[1], theirs.children_right[peer], rows[~left]))
        else:
            assert score(rows, left) == score(rows, peer_left)
    assert agreed > 60
