from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import partree
from tests import oracle
from tests.pruning import oracles
from tests.tables import BINARY, large_mixed, random_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
SEEDS = st.integers(0, 2**32)


@settings(max_examples=60)
@given(SEEDS, st.sampled_from(BINARY))
def test_the_sequence_is_the_hull_of_all_subtrees(seed, algorithm):
    table, options = random_case(seed)
    assume(len(set(table["class"])) > 1)
    options |= {"max_depth": 4, "algorithm": algorithm}
    full = partree.train(table, "class", prune="none", **options)
    expected = oracles.weakest_links(oracle.nodes_of(full))
    found = partree.train(table, "class", cp=0, **options).report["complexity_table"]
    steps = [(step["cp"], step["splits"], step["rel_error"]) for step in found]
    np.testing.assert_allclose(steps, np.array(expected, float), atol=1e-12)
    for cp, splits, _ in expected:
        closed_early = partree.train(table, "class", cp=float(cp), **options)
        assert closed_early.leaves == splits + 1
        assert full.prune(cp=float(cp)).hash == closed_early.hash


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("option", ["ccp_alpha", "min_impurity_decrease"])
def test_options_mean_what_they_mean_in_scikit_learn(criterion, class_weight, option):
    table = {name: large_mixed(3000)[name] for name in ("narrow", "ages", "few", "class")}
    matrix = np.column_stack(list(table.values())[:3])
    options = {"criterion": criterion, "class_weight": class_weight, "min_samples_leaf": 25}
    for amount in (0.0003, 0.0008):
        theirs = DecisionTreeClassifier(**options | {option: amount}).fit(matrix, table["class"])
        options["prune"] = "none" if option == "min_impurity_decrease" else None
        ours = partree.train(table, "class", algorithm="sprint", **options | {option: amount})
        del options["prune"]
        assert ours.nodes == theirs.tree_.node_count > 3
        np.testing.assert_allclose(ours.predict_proba(table), theirs.predict_proba(matrix))


@pytest.mark.parametrize("algorithm", ["auto", "id3", "cart"])
def test_cross_validation_is_training_each_fold_by_itself(algorithm):
    table, folds = large_mixed(600), np.arange(600) % 3
    options = {"algorithm": algorithm, "max_depth": 3}
    model = partree.train(table, "class", cp=0, folds=3, one_se=True, **options)
    steps, root_errors = model.report["complexity_table"], oracles.errors(Counter(table["class"]))
    for earlier, step in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        alpha, errors = (earlier["cp"] * step["cp"]) ** 0.5 * root_errors * 2 / 3, 0
        for fold in range(3):
            rest, held = (
                take(table, np.flatnonzero(own)) for own in (folds != fold, folds == fold)
            )
            cp = alpha / oracles.errors(Counter(rest["class"]))
            errors += partree.train(rest, "class", cp=cp, folds=0, **options).evaluate(held)[
                "errors"
            ]
        assert step["held_out_error"] == pytest.approx(errors / root_errors)
    best = min(steps, key=lambda step: step["held_out_error"])
    limit = best["held_out_error"] + best["standard_error"]
    chosen = next(step for step in steps if step["held_out_error"] <= limit)
    assert model.evaluate(table)["errors"] == round(chosen["rel_error"] * root_errors)


@settings(max_examples=60)
@given(SEEDS)
def test_held_out_rows_choose_the_smallest_best_subtree(seed):
    table, options = random_case(seed)
    held = take(table, np.random.default_rng(seed).integers(len(table["class"]), size=40))
    held["class"] = held["class"][:25] + held["class"][:24:-1]
    rows = [{name: values[row] for name, values in held.items()} for row in range(40)]
    full = partree.train(table, "class", prune="none", **options | {"max_depth": 3})

    def merit(tree):
        return sum(oracle.predict(tree, row) != row["class"] for row in rows), len(
            oracles.leaves(tree)
        )

    pruned = full.prune("reduced-error", validation=held)
    assert oracle.nodes_of(pruned) == min(oracles.subtrees(oracle.nodes_of(full)), key=merit)
    assume(len(set(table["class"])) > 1)
    links = oracles.weakest_links(oracle.nodes_of(full))
    sequence = [oracle.nodes_of(full.prune(cp=float(cp))) for cp, _, _ in links]
    assert oracle.nodes_of(full.prune("cost-complexity", validation=held)) == min(
        sequence, key=merit
    )
