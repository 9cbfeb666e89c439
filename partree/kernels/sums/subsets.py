"""What the search for a subset of categories asks of sums."""

import numpy as np

from partree.kernels.arrays import Ints, Sums
from partree.kernels.code_lengths import poisson_nats, squared_error_nats, subset_nats
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import LEFT, POISSON, Scoring
from partree.kernels.subset_room import SubsetRoom, move_category, sort_codes
from partree.kernels.sums.gains import score_sums
from partree.kernels.sums.words import ROWS, mean_of, rough_sum_of, squared_error

MOST_FREE_CATEGORIES = 32  # in a node of a regression tree. A subset of more must pay its way


@inlined
def has_an_order(scoring: Scoring, words: Ints) -> bool:
    """`words` are those that the node uses: its rows, and then two classes, say."""
    return not scoring.summed.layout.classes or words.size == 3


@helper
def order_categories(scoring: Scoring, room: SubsetRoom, codes: Ints, words: Ints) -> None:
    """By their means, or by their shares of the first class."""
    layout, order = scoring.summed.layout, room.order[: codes.size]
    # A key has only 53 bits, so it is the distance from the least mean.
    least, events = 1 << 62, scoring.summed.events
    for i in range(0 if layout.classes else codes.size):
        sums = room.count_table[codes[i]]
        least = min(least, int(rough_sum_of(layout, sums) / sums[layout.weight]))
    for i in range(codes.size):
        order[i], sums = codes[i], room.count_table[codes[i]]
        if layout.classes:
            room.sort_keys[0, i] = sums[words[1]] / (sums[words[1]] + sums[words[2]])
        elif 0 < events != 1:  # rates were rounded row by row, but events and exposures are whole
            room.sort_keys[0, i] = (
                np.rint(rough_sum_of(layout, sums) * events) / sums[layout.weight]
            )
        else:
            whole, fraction = mean_of(layout, sums)
            room.sort_keys[0, i] = (whole - least) + fraction
    sort_codes(order, room)


@helper
def score_adding(
    scoring: Scoring, room: SubsetRoom, code: int, words: Ints, total: Sums
) -> tuple[float, int, int]:
    move_category(room, code, words, 1)
    unlimited = Scoring(scoring.criterion, 1, *scoring[2:])
    score, n_left = score_sums(unlimited, room.left, total), int(room.left[ROWS])
    move_category(room, code, words, -1)
    return score, n_left, total[ROWS] - n_left


@helper
def pays_its_way(scoring: Scoring, room: SubsetRoom, n_codes: int, total: Sums) -> bool:
    """Whether the subset in `room.branch` shortens the targets' code by more than it costs.

    Among the subsets of many categories, the best fits noise so well that it beats true signal.
    """
    summed = scoring.summed
    if summed.layout.classes or n_codes <= MOST_FREE_CATEGORIES:
        return True
    saving = _nats(scoring, total, total)
    for is_left in (True, False):
        for word in range(total.size):
            room.left[word] = 0
        for code in room.codes[:n_codes]:
            for word in range(total.size if (room.branch[code] == LEFT) == is_left else 0):
                room.left[word] += room.count_table[code, word]
        saving -= _nats(scoring, room.left, total)
    return bool(saving > subset_nats(summed.columns, n_codes))


@helper
def _nats(scoring: Scoring, sums: Sums, parent: Sums) -> float:
    layout, step, unit = scoring.summed.layout, scoring.summed.step, scoring.summed.unit
    weight = np.float64(sums[layout.weight] * unit)
    if scoring.criterion == POISSON:
        return float(poisson_nats(rough_sum_of(layout, sums) * step * unit, weight))
    variance = squared_error(layout, parent) / parent[layout.weight]
    return float(squared_error_nats(weight, squared_error(layout, sums) * unit, variance))
