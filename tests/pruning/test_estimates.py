import numpy as np
import pytest
from scipy.stats import chi2_contingency

import partree
from partree.pruning.pessimistic import estimated_errors
from tests import oracle
from tests.tables import BINARY, large_mixed


def test_the_pessimistic_estimate_has_j48s_values():
    rows, errors = np.array([[0, 1, 6, 9, 10, 16, 14, 100], [0, 0, 0, 0, 0.5, 1, 5, 10]])
    added = [0, 0.75, 1.2378, 1.2848, 1.3535, 1.4757, 1.7611, 2.7496]
    np.testing.assert_allclose(estimated_errors(rows, errors, 0.25) - errors, added, atol=5e-5)


def test_pessimistic_pruning_by_counts():
    def pruned(node):
        counts = np.array(list(node.counts.values()))
        as_leaf = estimated_errors(counts.sum(), counts.sum() - counts.max(), 0.1)
        below = list(map(pruned, node.children))
        if not below or as_leaf <= sum(estimate for _, estimate in below) + 0.1:
            return oracle.Node(node.counts), as_leaf
        return node._replace(children=tuple(c for c, _ in below)), sum(e for _, e in below)

    full = partree.train(large_mixed(1500), "class", prune="none")
    assert oracle.nodes_of(full.prune(confidence=0.1)) == pruned(oracle.nodes_of(full))[0]


@pytest.mark.parametrize("algorithm", [*BINARY, "id3", "cart"])
def test_chi_square_keeps_the_splits_that_scipy_finds_significant(algorithm):
    def stopped(node):
        cells = [[child.counts.get(label, 0) for label in node.counts] for child in node.children]
        if not cells or chi2_contingency(cells, correction=False).pvalue > 0.001:
            return node.counts
        return list(map(stopped, node.children))

    def shape(node):
        return list(map(shape, node.children)) or node.counts

    table, options = large_mixed(3000), {"algorithm": algorithm, "prune": "none"}
    if algorithm == "id3":  # the oracle's nodes have no bins
        options |= {"categorical": "few,ages", "ignore": "narrow,wide,gappy"}
        table["class"] = np.where(table["few"] > 1, "c00", table["class"])
    full = partree.train(table, "class", **options)
    model = partree.train(table, "class", chi_square=0.001, **options)
    assert 3 < model.nodes < full.nodes
    assert shape(oracle.nodes_of(model)) == stopped(oracle.nodes_of(full))
