"""Rule post-pruning (Quinlan, 1993): a rule for each leaf, without the conditions it can spare.

Each rank keeps one bit for each of its rows and each branch, and only counts are sent.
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

Rule = tuple[int, tuple[int, ...]]  # its class, and its conditions as `Rules` has them
Words = NDArray[np.uint64]

_MOST_CONDITIONS = 200_000
_LEAST_NEW_ROWS = 2
_BLOCK_ROWS = 2**18
_INSTEAD = "Make the tree smaller, with --prune, --max-depth or --min-samples-leaf"


def with_rules(
    tree: Tree, schema: Schema, shard: Shard, confidence: float, comm: Communicator
) -> Tree:
    """Collective."""
    leaves = np.flatnonzero(tree.is_leaf & (tree.rows > 0))
    if (size := int(tree.depths[leaves].sum())) > _MOST_CONDITIONS:
        raise InputError(
            f"the tree's paths have {size:,} conditions, and --rules takes at most "
            f"{_MOST_CONDITIONS:,}. {_INSTEAD}"
        )
    most_rows = int(np.diff(shard.first_rows).max())
    shard.store.require(len(tree) * most_rows // 4, "a bit for each row and branch", _INSTEAD)
    bits = _Bits(tree, Predictor(tree, schema), shard)
    paths = [(int(tree.predicted[leaf]), tuple(tree.path_to(leaf))) for leaf in leaves.tolist()]
    rated = _generalise(paths, bits, tree, confidence, comm)
    return replace(tree, rules=_sift(rated, bits, tree, comm))


class _Bits:
    """Which rows take the branch to each node. The rows of a word are all of one class."""

    def __init__(self, tree: Tree, predictor: Predictor, shard: Shard) -> None:
        parts = [_pack(tree, predictor, rows) for rows in shard.scan(_BLOCK_ROWS)]
        by_class = [[part[label] for part in parts] for label in range(shard.n_classes)]
        self.words = np.concatenate([run for runs in by_class for run in runs], axis=1)
        self._starts = starts_of([sum(run.shape[1] for run in runs) for runs in by_class])[:-1]

    def count(self, words: Words) -> NDArray[np.int32]:
        return np.add.reduceat(np.bitwise_count(words), self._starts, axis=-1, dtype=np.int32)

    def without_each(self, conditions: tuple[int, ...]) -> NDArray[np.int32]:
        """Class counts for the whole rule, and then for it without each condition."""
        own = self.words[[0, *conditions]]
        meets_all, fails_one_at_most = own[0].copy(), own[0].copy()
        for words in own[1:]:
            fails_one_at_most = fails_one_at_most & words | meets_all
            meets_all &= words
        return self.count(fails_one_at_most & ~own | meets_all)


def _pack(tree: Tree, predictor: Predictor, rows: Rows) -> list[Words]:
    """(nodes, words) for each class, with at least one word. The root has every row."""
    values, order = predictor.values_of(rows), np.argsort(rows.labels, kind="stable")
    predictor.put_in_bins(values)
    sizes = np.bincount(rows.labels, minlength=tree.counts.shape[1])
    starts = starts_of(sizes // 64 + 1)
    places = np.arange(len(order)) + np.repeat(64 * starts[:-1] - starts_of(sizes)[:-1], sizes)
    packed, taken = np.empty((len(tree), 8 * starts[-1]), np.uint8), np.full(64 * starts[-1], -1)
    taken[places] = 0
    packed[0] = np.packbits(taken == 0)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        taken[places] = predictor.branches(node, values, order)
        for branch in range(tree.splits.n_branches[node]):
            packed[tree.first_child[node] + branch] = np.packbits(taken == branch)
    return np.split(packed.view(np.uint64), starts[1:-1], axis=1)


def _generalise(
    rules: list[Rule], bits: _Bits, tree: Tree, confidence: float, comm: Communicator
) -> dict[Rule, tuple[float, NDArray[np.int32]]]:
    """Each finished rule's pessimistic error rate, and the class counts that it covers."""
    finished = {}
    while rules:
        counts = comm.allreduce(np.concatenate([bits.without_each(c) for _, c in rules]), "sum")
        sizes = [len(conditions) + 1 for _, conditions in rules]
        weights, labels = tree.weighted(counts), np.repeat([label for label, _ in rules], sizes)
        covered = weights.sum(axis=1)
        errors = covered - weights[np.arange(len(labels)), labels]
        both: Any = [estimated_errors(covered, errors, confidence), errors]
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
    rated: dict[Rule, tuple[float, NDArray[np.int32]]], bits: _Bits, tree: Tree, comm: Communicator
) -> Rules:
    """The surest first. A rule stays if it is also right about the rows that come down to it."""
    undecided, kept, kept_counts = bits.words[0].copy(), [], []
    everything = comm.allreduce(bits.count(undecided), "sum")
    totals = tree.weighted(everything)
    for (label, conditions), (rate, counts) in sorted(rated.items(), key=lambda r: (r[1][0], r[0])):
        blind_rate = 1 - (totals[label] + 1) / (totals.sum() + 2)
        if rate >= blind_rate or likeliest(tree.weighted(counts)) != label:
            continue
        decided = np.bitwise_and.reduce(bits.words[list(conditions)]) & undecided
        new = comm.allreduce(bits.count(decided), "sum")
        if new[label] >= _LEAST_NEW_ROWS and likeliest(tree.weighted(new)) == label:
            undecided &= ~decided
            kept.append(list(conditions))
            kept_counts.append(counts)
    rest = comm.allreduce(bits.count(undecided), "sum")
    return Rules([*kept, []], np.array([*kept_counts, rest if rest.any() else everything]))
