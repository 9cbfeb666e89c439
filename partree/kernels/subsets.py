"""Find the best subset of a categorical attribute's values from one node's count table.

- With two classes or a numeric target, the categories have an order whose best prefix is the best
  subset, as Breiman et al. showed.
- Otherwise, all subsets of a few categories are tried, and a greedy search takes on more.

Throughout, `codes` are the node's categories, and `labels` are the indexes at which its counts, or
sums, are not zero. `room` has the table, the left side so far and the result (subset_room.py). Each
`_best` function returns its best score, and marks that subset LEFT in `room.branch`.
"""

import numpy as np

from partree.kernels.arrays import Ints, NodeCounts, at
from partree.kernels.jit import by_criterion, helper, inlined
from partree.kernels.scoring import (
    LEFT,
    RIGHT,
    Scoring,
    class_terms,
    rounding_margin,
    score_of,
    weighed_gain,
)
from partree.kernels.subset_room import SubsetRoom, move_category, sort_codes
from partree.kernels.sums import subsets as for_sums

MAX_EXHAUSTIVE_CATEGORIES = 10
# The greedy search takes time in proportion to categories x their different class counts.
_MAX_GREEDY_CATEGORIES, _MAX_GREEDY_RUNS = 4096, 256


@helper
def best_subset(room: SubsetRoom, n_codes: int, total: NodeCounts, scoring: Scoring) -> float:
    """Search the first `n_codes` of `room.codes`, set `room.branch`, and return the score.

    The score is -inf if no subset is allowed.
    """
    codes, labels = room.codes[:n_codes], room.labels[: _list_labels(room, total)]
    for i in range(n_codes):
        room.branch[codes[i]] = RIGHT
    if _has_an_order(scoring, labels):
        return _best_prefix(room, codes, labels, total, scoring)
    if n_codes <= MAX_EXHAUSTIVE_CATEGORIES:
        return _best_of_all(room, codes, labels, total, scoring, -np.inf)
    n_runs = _find_equal_runs(room, codes, labels)
    if n_codes > _MAX_GREEDY_CATEGORIES and n_runs > _MAX_GREEDY_RUNS:
        return _best_in_batches(room, codes, labels, total, scoring)
    return _best_greedy(room, n_runs, labels, total, scoring)


@helper
def better_than_prefixes(
    room: SubsetRoom, n_codes: int, total: NodeCounts, scoring: Scoring, score: float
) -> float:
    """Improve on the `score` of `best_subset`, if it tried only the prefixes of a few codes.

    It tries all their subsets. One that is no prefix can win only where `min_leaf` rules the best
    prefix out. Returns the better score, whose subset is in `room.branch`.
    """
    labels = room.labels[: _list_labels(room, total)]
    is_small = n_codes <= MAX_EXHAUSTIVE_CATEGORIES
    if not (_has_an_order(scoring, labels) and is_small) or scoring.min_leaf == 1:
        return score
    to_beat = score + rounding_margin(scoring, score) if score > -np.inf else score
    found = _best_of_all(room, room.codes[:n_codes], labels, total, scoring, to_beat)
    return found if found > to_beat else score


@inlined
def _list_labels(room: SubsetRoom, total: NodeCounts) -> int:
    """Put the node's classes in `room.labels`, and count them. Also empty `room.left`."""
    n_labels = 0
    for label in range(total.size):
        room.left[label] = 0
        if total[label]:
            room.labels[n_labels] = label
            n_labels += 1
    return n_labels


@inlined
def _order_by_share(scoring: Scoring, room: SubsetRoom, codes: Ints, labels: Ints) -> None:
    """Put the codes in `room.order`, by their rising share of the first of two classes."""
    # In a small node most categories have one class. They go to the ends, and need no sort.
    order = room.order[: codes.size]
    mixed, pure = room.run_ends, room.run_heads  # borrowed: only the greedy search has runs
    n_first = n_mixed = n_last = 0
    for i in range(codes.size):
        counts = room.count_table[at(codes[i])]
        first, second = counts[at(labels[0])], counts[at(labels[1])]
        # Writing to all three lists and advancing one avoids a jump that cannot be predicted.
        order[at(n_first)] = mixed[at(n_mixed)] = pure[at(n_last)] = codes[i]
        room.sort_keys[0, at(n_mixed)] = first / (first + second)
        n_first, n_last = n_first + (first == 0), n_last + (second == 0)
        n_mixed = i + 1 - n_first - n_last
    sort_codes(mixed[:n_mixed], room)
    for i in range(n_mixed + n_last):
        order[at(n_first + i)] = mixed[at(i)] if i < n_mixed else pure[at(i - n_mixed)]


@helper
def _best_prefix(
    room: SubsetRoom, codes: Ints, labels: Ints, total: NodeCounts, scoring: Scoring
) -> float:
    """Try each prefix of the categories, in order of their class share or their mean."""
    _order_categories(scoring, room, codes, labels)
    order, best_score, best_size = room.order, -np.inf, 0
    for size in range(1, codes.size):
        score, n_left, n_right = _score_adding(scoring, room, order[size - 1], labels, total)
        if score > best_score and min(n_left, n_right) >= scoring.min_leaf:
            best_score, best_size = score, size
        move_category(room, order[size - 1], labels, 1)
    for i in range(best_size):
        room.branch[order[i]] = LEFT
    return best_score


@helper
def _best_of_all(
    room: SubsetRoom, codes: Ints, labels: Ints, total: NodeCounts, scoring: Scoring, to_beat: float
) -> float:
    """Try every subset, by counting in binary. Only one that scores over `to_beat` is marked.

    The last category stays right, as mirror images score alike.
    """
    best_score, best_bits = to_beat, 0
    for subset in range(1, 1 << (codes.size - 1)):
        bit = 0
        while not subset >> bit & 1:  # counting carries: low categories leave, and one joins
            move_category(room, codes[bit], labels, -1)
            bit += 1
        score, n_left, n_right = _score_adding(scoring, room, codes[bit], labels, total)
        if score > best_score and min(n_left, n_right) >= scoring.min_leaf:
            best_score, best_bits = score, subset
        move_category(room, codes[bit], labels, 1)
    if best_bits:
        for bit in range(codes.size):
            room.branch[codes[bit]] = LEFT if best_bits >> bit & 1 else RIGHT
    return best_score


@helper
def _best_greedy(
    room: SubsetRoom, n_runs: int, labels: Ints, total: NodeCounts, scoring: Scoring
) -> float:
    """Add the best category while that helps, or while the left side is too small, as SLIQ does.

    Categories with equal counts score alike, so only the first left in each such run is tried.
    That keeps a column of identifiers from taking quadratic time.
    """
    best_score = -np.inf
    while True:
        step_score, step_run, step_code, step_rows = -np.inf, -1, -1, 0
        for run in range(n_runs):
            if room.run_heads[run] < room.run_ends[run]:
                code = room.order[room.run_heads[run]]
                score, n_left, n_right = _score_adding(scoring, room, code, labels, total)
                better = score > step_score or (score == step_score and code < step_code)
                if better and n_right >= scoring.min_leaf:
                    step_score, step_run, step_code, step_rows = score, run, code, n_left
        if step_score <= best_score:
            return best_score
        room.run_heads[step_run] += 1
        room.branch[step_code] = LEFT
        move_category(room, step_code, labels, 1)
        if step_rows >= scoring.min_leaf:
            best_score = step_score


@helper
def _best_in_batches(
    room: SubsetRoom, codes: Ints, labels: Ints, total: NodeCounts, scoring: Scoring
) -> float:
    """Search greedily, but rank the categories again only after each batch of additions.

    Each batch is half as large again as the last, so the rankings number O(log categories).
    """
    best_score, batch, n_waiting = -np.inf, 1, codes.size
    while batch < 4 * codes.size:
        waiting = room.order[:n_waiting]  # `_find_equal_runs` put every code there
        for i in range(waiting.size):
            room.sort_keys[0, i] = -_score_adding(scoring, room, waiting[i], labels, total)[0]
        sort_codes(waiting, room)
        n_waiting = 0
        for i in range(waiting.size):
            code = waiting[i]
            if i - n_waiting < batch:  # the difference is how many this batch has added
                score, n_left, n_right = _score_adding(scoring, room, code, labels, total)
                if score > best_score and n_right >= scoring.min_leaf:
                    room.branch[code] = LEFT
                    move_category(room, code, labels, 1)
                    best_score = score if n_left >= scoring.min_leaf else -np.inf
                    continue
            waiting[n_waiting] = code
            n_waiting += 1
        batch += (batch + 1) // 2
    return best_score


@inlined
def _find_equal_runs(room: SubsetRoom, codes: Ints, labels: Ints) -> int:
    """Put the codes in `room.order`, with those of equal counts together, and count such runs.

    Run r is `room.order[room.run_heads[r] : room.run_ends[r]]`.
    """
    order, table = room.order[: codes.size], room.count_table
    for i in range(codes.size):
        digest = 0
        for label in labels:
            digest = (digest * 1021 + table[codes[i], label]) % (2**52 - 47)
        room.sort_keys[0, i] = digest
        order[i] = codes[i]
    sort_codes(order, room)
    n_runs = 0
    for i in range(codes.size):
        differs = i == 0
        for label in labels:
            differs |= table[order[i], label] != table[order[i - 1], label]
        if differs:
            room.run_heads[n_runs] = i
            n_runs += 1
        room.run_ends[n_runs - 1] = i + 1
    return n_runs


@inlined
def _score_adding_counts(
    scoring: Scoring, room: SubsetRoom, code: int, labels: Ints, total: NodeCounts
) -> tuple[float, int, int]:
    """Return the score and each side's rows, if this category joined those on the left."""
    left_sum = right_sum = n_left = n_right = 0
    for label in labels:
        on_left = room.left[label] + room.count_table[code, label]
        left_term, right_term = class_terms(scoring, on_left, total[label])
        left_sum += left_term
        right_sum += right_term
        n_left += on_left
        n_right += total[label] - on_left
    if scoring.weights.size:
        move_category(room, code, labels, 1)
        gain = weighed_gain(scoring, room.left, total)
        move_category(room, code, labels, -1)
        return gain, n_left, n_right
    return score_of(scoring, left_sum, right_sum, n_left, n_right), n_left, n_right


@inlined
def _are_two_classes(scoring: Scoring, labels: Ints) -> bool:
    return labels.size == 2


# Each has a form for class counts and one for sums: see criteria.py.
_has_an_order = by_criterion(_are_two_classes, for_sums.has_an_order)
_order_categories = by_criterion(_order_by_share, for_sums.order_categories)
_score_adding = by_criterion(_score_adding_counts, for_sums.score_adding)
