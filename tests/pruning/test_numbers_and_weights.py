"""Pruning for every kind of target, beside slow versions that work from the rows themselves."""

import math
from itertools import product
from unittest import mock

import numpy as np
import pytest

import partree
from tests import oracle
from tests.pruning.oracles import rows_of_children
from tests.tables import large_mixed, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
KINDS = {
    "classes": {},
    "weighted classes": {"weight": "w"},
    "squared error": {"task": "regression"},
    "weighted squared error": {"task": "regression", "weight": "w"},
    "poisson": {"criterion": "poisson"},
    "exposure": {"exposure": "w"},
}
ATTRIBUTES = ("narrow", "few", "gappy", "word")


def table_of(kind, seed, rows=600):
    rng, mixed = np.random.default_rng(seed), large_mixed(rows, seed=seed)
    table, weights = {name: mixed[name] for name in ATTRIBUTES}, rng.integers(1, 9, rows) / 4
    signal = np.tanh(mixed["narrow"]) + (mixed["word"] < "w04") + mixed["few"] / 4
    if "classes" in kind:
        table["y"] = (signal + rng.normal(size=rows) / 2).round().astype(int).clip(0, 2)
    elif "squared" in kind:
        table["y"] = signal + rng.normal(size=rows) / 2
    else:
        table["y"] = rng.poisson(np.exp(signal) * (weights if kind == "exposure" else 1))
    return table | ({"w": weights} if "w" in KINDS[kind].values() else {})


class Grown:
    """A model's tests, with each node's training rows."""

    def __init__(self, kind, table, model):
        self.kind, self.table, self.targets = kind, table, table["y"]
        self.weights = table.get("w", np.ones(len(self.targets)))
        if kind == "exposure":
            self.targets = self.targets / self.weights
        else:
            self.weights = self.weights / self.weights.mean()
        stored = oracle.stored(model)
        stored["schema"]["target"]["classes"] = range(len(stored["tree"]["counts"][0]))
        with mock.patch.object(oracle, "stored", return_value=stored):
            self.root = oracle.nodes_of(model), list(range(len(self.targets)))

    def children(self, node, rows):
        if not node.children:
            return []
        return list(zip(node.children, rows_of_children(node, self.table, rows), strict=True))

    def mean(self, rows):
        return np.average(self.targets[rows], weights=self.weights[rows])

    def loss(self, rows, judge=None, judged_rows=None):
        """Of predicting from `rows`: on those, or on some rows of another table."""
        judge, judged_rows = (judge, judged_rows) if judge else (self, rows)
        targets, weights = judge.targets[judged_rows], judge.weights[judged_rows]
        if "classes" in self.kind:
            totals = np.bincount(self.targets[rows], self.weights[rows]).round(9)
            return weights @ (targets != totals.argmax())
        if "squared" in self.kind:
            return weights @ (targets - self.mean(rows)) ** 2
        ratios = np.where(targets > 0, targets / self.mean(rows), 1)
        return 2 * weights @ (targets * np.log(ratios) - targets + self.mean(rows))

    def leaf_nats(self, rows, parents_rows):
        weight = self.weights[rows].sum()
        if "classes" in self.kind:
            totals = np.bincount(self.targets[rows], self.weights[rows], 3)
            by_class = sum(math.lgamma(each + 0.5) - math.lgamma(0.5) for each in totals)
            return math.lgamma(weight + 1.5) - math.lgamma(1.5) - by_class
        if "squared" in self.kind:
            variance = self.loss(parents_rows) / self.weights[parents_rows].sum()
            return weight / 2 * math.log((self.loss(rows) + variance) / weight)
        events = self.mean(rows) * weight
        return -events * math.log(events / weight) + math.log(1 + events) / 2

    def shortest(self, node, rows, parents_rows):
        """The nats and the leaves' rows of the subtree with the shortest code."""
        as_leaf = self.leaf_nats(rows, parents_rows), [rows]
        if not node.children:
            return as_leaf
        is_subset = isinstance(node.test[0], set)
        nats = math.log(4 * len(ATTRIBUTES))
        nats += len(node.test[0] | node.test[1]) * math.log(2) if is_subset else math.log(len(rows))
        left, right = (self.shortest(*child, rows) for child in self.children(node, rows))
        return min(as_leaf, (nats + left[0] + right[0], left[1] + right[1]), key=lambda c: c[0])

    def subtrees(self, node, rows):
        """The loss and the number of leaves of each."""
        found = [(self.loss(rows), 1)]
        if below := [self.subtrees(*child) for child in self.children(node, rows)]:
            found += [(a[0] + b[0], a[1] + b[1]) for a, b in product(*below)]
        return found

    def least_held_out_loss(self, node, rows, judge, held):
        as_leaf = self.loss(rows, judge, held)
        if not node.children:
            return as_leaf, 1
        pairs = zip(self.children(node, rows), judge.children(node, held), strict=True)
        losses, leaves = zip(
            *(self.least_held_out_loss(*ours, judge, theirs[1]) for ours, theirs in pairs),
            strict=True,
        )
        return (as_leaf, 1) if as_leaf <= sum(losses) + 1e-9 else (sum(losses), sum(leaves))


def leaves_by_rows(model, table):
    ends = model.apply(table)
    return sorted(np.flatnonzero(ends == leaf).tolist() for leaf in np.unique(ends))


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
@pytest.mark.parametrize("kind", KINDS)
def test_likelihood_keeps_the_shortest_code_also_on_a_saved_tree(kind, algorithm, tmp_path):
    if algorithm == "cart" and kind in ("poisson", "exposure"):
        with pytest.raises(partree.InputError, match="use algorithm='auto'"):
            partree.train(table_of(kind, 0), "y", algorithm="cart", **KINDS[kind])
        return
    for seed in range(3):
        table, options = table_of(kind, seed), KINDS[kind] | {"algorithm": algorithm}
        table["gappy"] = np.nan_to_num(table["gappy"])  # the slow version has no surrogates
        partree.train(table, "y", prune="none", **options).save(tmp_path / "full.json")
        full = partree.load(tmp_path / "full.json")
        pruned, grown = (
            partree.train(table, "y", prune="likelihood", **options),
            Grown(kind, table, full),
        )
        assert leaves_by_rows(pruned, table) == sorted(
            grown.shortest(*grown.root, grown.root[1])[1]
        )
        assert 1 < pruned.leaves < full.leaves
        assert full.prune("likelihood").hash == pruned.hash


@pytest.mark.parametrize("kind", list(KINDS)[1:])
def test_cost_complexity_follows_the_hull_of_all_subtrees(kind):
    table, options = table_of(kind, 4), KINDS[kind] | {"max_depth": 4}
    full = partree.train(table, "y", prune="none", **options)
    grown = Grown(kind, table, full)
    subtrees = grown.subtrees(*grown.root)
    root_loss = subtrees[0][0]
    steps = partree.train(table, "y", cp=0, **options).report["complexity_table"]
    assert len(steps) > 3
    for step in steps:
        cp = step["cp"] * (1 + 1e-6) + 1e-9
        loss, leaves = min(subtrees, key=lambda each: each[0] + cp * root_loss * each[1])
        assert (step["splits"], step["rel_error"]) == (leaves - 1, pytest.approx(loss / root_loss))
        closed_early = partree.train(table, "y", cp=cp, **options)
        assert (closed_early.leaves, closed_early.hash) == (leaves, full.prune(cp=cp).hash)


@pytest.mark.parametrize("kind", list(KINDS)[1:])
def test_reduced_error_keeps_the_subtree_of_least_held_out_loss(kind):
    whole, options = table_of(kind, 5, 1500), KINDS[kind] | {"min_samples_leaf": 5}
    whole = {name: whole[name] for name in whole if name not in ("gappy", "word")}  # all seen
    table, held_out = take(whole, slice(1000)), take(whole, slice(1000, None))
    full = partree.train(table, "y", prune="none", **options)
    grown, judge = Grown(kind, table, full), Grown(kind, held_out, full)
    _, leaves = grown.least_held_out_loss(*grown.root, judge, judge.root[1])
    pruned = partree.train(table, "y", prune="reduced-error", validation=held_out, **options)
    assert 1 < pruned.leaves == leaves < full.leaves
    assert full.prune("reduced-error", validation=held_out).hash == pruned.hash


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"ccp_alpha": 0.002}])
def test_pruning_does_not_depend_on_the_targets_unit_or_origin(options):
    table = table_of("squared error", 6)
    table["y"] = (table["y"] * 1024).round() / 1024
    expected = leaves_by_rows(partree.train(table, "y", task="regression", **options), table)
    assert len(expected) > 3
    for unit, origin in ((2.0**-80, 0), (2.0**80, 0), (1, 1e9)):
        own = {
            name: value * unit**2 if name == "ccp_alpha" else value
            for name, value in options.items()
        }
        model = partree.train(
            table | {"y": table["y"] * unit + origin}, "y", task="regression", **own
        )
        assert leaves_by_rows(model, table) == expected


@pytest.mark.parametrize("options", [{}, {"ccp_alpha": 0.002}])
def test_an_outlier_does_not_prune_away_the_signal_in_the_other_rows(options):
    table = table_of("squared error", 7)
    table["y"][0] = 1e12
    model = partree.train(table, "y", task="regression", min_samples_leaf=1, **options)
    assert model.evaluate(take(table, slice(1, None)))["r2"] > 0.5
