"""Rule post-pruning (Quinlan, 1993): a rule for each leaf, without the conditions it can spare.

A *condition* is a node, and stands for the branch that leads to it. Each rank keeps one bit for
each of its rows and each condition, so a rule's rows are the AND of some bit sets. Only counts are
sent.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.data.shard import Rows, Shard
from partree.errors import InputError
from partree.pruning.pessimistic import estimated_errors
from partree.tree.prediction import Predictor
from partree.tree.tree import Rules, Tree, likeliest

Rule = tuple[int, tuple[int, ...]]  # its class, and its conditions
RowBits = NDArray[np.uint64]  # along the last axis, a set of this rank's rows, with 64 in a word

_MOST_CONDITIONS = 200_000
_LEAST_NEW_ROWS = 2  # that a rule must get right, of those that no earlier rule decides
_BLOCK_ROWS = 2**18
_REMEDY = "Make the tree smaller, with --prune, --max-depth or --min-samples-leaf"


def with_rules(
    tree: Tree, schema: Schema, shard: Shard, confidence: float, comm: Communicator
) -> Tree:
    """Collective. Give the tree an ordered rule set, which predicts in place of its leaves."""
    leaves = np.flatnonzero(tree.is_leaf & (tree.rows > 0))
    if (size := int(tree.depths[leaves].sum())) > _MOST_CONDITIONS:
        raise InputError(
            f"the tree's paths have {size:,} conditions, and --rules takes at most "
            f"{_MOST_CONDITIONS:,}. {_REMEDY}"
        )
    most_rows = int(np.diff(shard.first_rows).max())
    shard.store.require(len(tree) * most_rows // 4, "a bit for each row and branch", _REMEDY)
    bits = _ConditionBits(tree, Predictor(tree, schema), shard)
    paths = [(int(tree.predicted[leaf]), tuple(tree.path_to(leaf))) for leaf in leaves.tolist()]
    rated = _generalise(paths, bits, tree, confidence, comm)
    return replace(tree, rules=_sift(rated, bits, tree, comm))


class _ConditionBits:
    """The set of this rank's rows that meet each condition. All rows meet node 0, the root.

    Rows are grouped by class, and no word has two classes, so counting bits gives class counts.
    """

    def __init__(self, tree: Tree, predictor: Predictor, shard: Shard) -> None:
        parts = [_pack(tree, predictor, rows) for rows in shard.scan(_BLOCK_ROWS)]
        by_class = [[part[label] for part in parts] for label in range(shard.n_classes)]
        self.by_node = np.concatenate([run for runs in by_class for run in runs], axis=1)
        self._starts = starts_of([sum(run.shape[1] for run in runs) for runs in by_class])[:-1]

    def count(self, rows: RowBits) -> NDArray[np.int32]:
        """The class counts of each set of rows."""
        return np.add.reduceat(np.bitwise_count(rows), self._starts, axis=-1, dtype=np.int32)

    def without_each(self, conditions: tuple[int, ...]) -> NDArray[np.int32]:
        """Count by class the rows that meet all the conditions, and then all but each one."""
        own = self.by_node[[0, *conditions]]
        meets_all, fails_one_at_most = own[0].copy(), own[0].copy()
        for meets in own[1:]:
            fails_one_at_most = fails_one_at_most & meets | meets_all
            meets_all &= meets
        return self.count(fails_one_at_most & ~own | meets_all)


def _pack(tree: Tree, predictor: Predictor, rows: Rows) -> list[RowBits]:
    """Test some rows. For each class, return their bits as (nodes, words), in one word or more."""
    values, order = predictor.values_of(rows), np.argsort(rows.labels, kind="stable")
    predictor.put_in_bins(values)
    sizes = np.bincount(rows.labels, minlength=tree.counts.shape[1])
    starts = starts_of(sizes // 64 + 1)
    # Each row's bit, where each class starts a new word.
    places = np.arange(len(order)) + np.repeat(64 * starts[:-1] - starts_of(sizes)[:-1], sizes)
    packed = np.empty((len(tree), 8 * starts[-1]), np.uint8)
    taken = np.full(64 * starts[-1], -1)  # by bit: its row's branch, or -1 if it is padding
    taken[places] = 0
    packed[0] = np.packbits(taken == 0)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        taken[places] = predictor.branches(node, values, order)
        for branch in range(tree.splits.n_branches[node]):
            packed[tree.first_child[node] + branch] = np.packbits(taken == branch)
    return np.split(packed.view(np.uint64), starts[1:-1], axis=1)


def _generalise(
    rules: list[Rule], bits: _ConditionBits, tree: Tree, confidence: float, comm: Communicator
) -> dict[Rule, tuple[float, NDArray[np.int32]]]:
    """Collective. Drop conditions from each rule, one a round, while that does no harm.

    A rule goes on while some loss leaves its pessimistic or its plain error rate no worse. It then
    loses the condition that leaves the lowest pessimistic rate, or the last such on a tie. Returns
    each finished rule's pessimistic rate, and the class counts that it covers.
    """
    finished = {}
    while rules:
        counts = comm.allreduce(np.concatenate([bits.without_each(c) for _, c in rules]), "sum")
        sizes = [len(conditions) + 1 for _, conditions in rules]
        weights, labels = tree.weighted(counts), np.repeat([label for label, _ in rules], sizes)
        covered = weights.sum(axis=1)
        errors = covered - weights[np.arange(len(labels)), labels]
        both: Any = [estimated_errors(covered, errors, confidence), errors]
        # Row 0 is pessimistic and row 1 plain. A rule's columns are those of `without_each`.
        rates = np.divide(both, covered, out=np.ones((2, len(labels))), where=covered > 0)
        shorter = []
        for (label, conditions), start in zip(rules, starts_of(sizes).tolist(), strict=False):
            now, without = rates[:, start, np.newaxis], rates[:, start + 1 :][:, : len(conditions)]
            if (without <= now + 1e-12).any():
                place = len(conditions) - 1 - int(without[0, ::-1].argmin())
                shorter.append((label, conditions[:place] + conditions[place + 1 :]))
            elif conditions:
                finished[label, conditions] = float(now[0, 0]), counts[start]
        rules = [rule for rule in dict.fromkeys(shorter) if rule not in finished]
    return finished


def _sift(
    rated: dict[Rule, tuple[float, NDArray[np.int32]]],
    bits: _ConditionBits,
    tree: Tree,
    comm: Communicator,
) -> Rules:
    """Collective. Put the rules in order of error rate, keep the useful ones, and add a default.

    A rule must beat guessing its class for every row. That class must also be the likeliest in the
    rows that it covers, and in those of them that no earlier rule decides.
    """
    undecided = bits.by_node[0].copy()
    kept, kept_counts = [], []
    everything = comm.allreduce(bits.count(undecided), "sum")
    totals = tree.weighted(everything)
    for (label, conditions), (rate, counts) in sorted(rated.items(), key=lambda r: (r[1][0], r[0])):
        guessing_rate = 1 - (totals[label] + 1) / (totals.sum() + 2)
        if rate >= guessing_rate or likeliest(tree.weighted(counts)) != label:
            continue
        decided = np.bitwise_and.reduce(bits.by_node[list(conditions)]) & undecided
        new = comm.allreduce(bits.count(decided), "sum")
        if new[label] >= _LEAST_NEW_ROWS and likeliest(tree.weighted(new)) == label:
            undecided &= ~decided
            kept.append(list(conditions))
            kept_counts.append(counts)
    rest = comm.allreduce(bits.count(undecided), "sum")
    return Rules([*kept, []], np.array([*kept_counts, rest if rest.any() else everything]))
