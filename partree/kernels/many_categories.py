"""Keep a column of many categories from winning a node by chance.

Among its subsets, the best fits noise so well that it beats true signal. Pruning would then take
the whole subtree. So such a subset competes only if `likelihood` pruning would keep it alone.

The test compares description lengths, in nats: see code_lengths.py.
"""

import math

import numpy as np

from partree.kernels.arrays import NodeCounts, Sums
from partree.kernels.code_lengths import (
    MOST_FREE_CATEGORIES,
    poisson_nats,
    squared_error_nats,
    subset_nats,
)
from partree.kernels.jit import by_criterion, helper, inlined
from partree.kernels.scoring import LEFT, POISSON, Scoring
from partree.kernels.subset_room import SubsetRoom
from partree.kernels.sums.words import rough_sum_of, squared_error


@helper
def may_compete(scoring: Scoring, room: SubsetRoom, n_codes: int, total: NodeCounts) -> bool:
    """Say whether the subset in `room.branch` saves more nats on the targets than it costs.

    It overwrites `room.left`.
    """
    if not scoring.guarded_columns or n_codes <= MOST_FREE_CATEGORIES:
        return True
    saving = _leaf_nats(scoring, total, total)
    for is_left in (True, False):
        for word in range(total.size):
            room.left[word] = 0
        for code in room.codes[:n_codes]:
            if (room.branch[code] == LEFT) == is_left:
                for word in range(total.size):
                    room.left[word] += room.count_table[code, word]
        saving -= _leaf_nats(scoring, room.left, total)
    return bool(saving > subset_nats(scoring.guarded_columns, n_codes))


@helper
def _class_nats(weights: NodeCounts, unit: float) -> float:
    """Return the nats of a leaf's labels, by Krichevsky and Trofimov's code.

    `unit` turns the classes' `weights` into weights by which a row has 1 on average.
    """
    whole, nats = 0.0, 0.0
    for label in range(weights.size):
        whole += weights[label] * unit
        nats -= math.lgamma(weights[label] * unit + 0.5) - math.lgamma(0.5)
    return nats + math.lgamma(whole + weights.size / 2) - math.lgamma(weights.size / 2)


@inlined
def _nats_of_counts(scoring: Scoring, counts: NodeCounts, parent: NodeCounts) -> float:
    return _class_nats(counts, 1.0)


@helper
def _nats_of_sums(scoring: Scoring, sums: Sums, parent: Sums) -> float:
    """Return the nats of a leaf's targets, from its sums."""
    layout, step, unit = scoring.summed.layout, scoring.summed.step, scoring.summed.unit
    if layout.classes:
        return _class_nats(sums[1 : 1 + layout.classes], unit)
    weight = np.float64(sums[layout.weight] * unit)
    if scoring.criterion == POISSON:
        return float(poisson_nats(rough_sum_of(layout, sums) * step * unit, weight))
    variance = squared_error(layout, parent) / parent[layout.weight]
    return float(squared_error_nats(weight, squared_error(layout, sums) * unit, variance))


_leaf_nats = by_criterion(_nats_of_counts, _nats_of_sums)
