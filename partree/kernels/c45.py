"""C4.5's gain and split information for each node and column, with J48's tolerances.

members.py defines members, keys and their lists. Counts are in *rows*, which may be fractions. A
*weight* is rows times their class's weight. The *term* of a weight w is w log2 w, so a set's
entropy times its weight is the term of the whole less the terms of its classes.

scoring.py and cuts.py cannot serve here. They score whole counts and break only exact ties, while
J48 has fractions, takes gains within SMALL as tied, and charges for every cut that it tries.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Floats, FloatTable
from partree.kernels.cuts import cut_between
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.members import Columns, Findings, Listed, Members, list_node, values_at

SMALL = 1e-6  # J48 takes numbers this close as equal
_LEAST_GAP = 1e-5  # no cut parts values that are closer
_MOST_DEMANDED = 25.0  # a large node must leave more rows on each side of a cut, up to this many


class GainSettings(NamedTuple):
    least_rows: float  # in each of at least two branches
    class_weights: Floats


class GainRoom(NamedTuple):
    """Working memory. Each array is by class."""

    known: Floats  # the node's rows that have a value in the column
    left: Floats  # those below the cut in hand, or in the category in hand
    scored_left: Floats  # `left`, as it was when `terms` was last computed
    terms: Floats  # the class's terms on both sides, kept since logarithms are slow


@kernel
def search_columns(
    columns: Columns,
    members: Members,
    totals: FloatTable,
    settings: GainSettings,
    listed: Listed,
    room: GainRoom,
    out: Findings,
) -> None:
    """Find the best test of each of this rank's columns, in nodes with the class counts `totals`.

    `out.merit` gets the gain in bits, or -inf if there is no valid test. `out.extra` gets the split
    information, in which the rows with a missing value count as one more branch.
    """
    for column in range(columns.places.size):
        place = columns.places[column]
        if place < 0:
            continue
        values = values_at(columns, place)
        for node in range(totals.shape[0]):
            size = list_node(columns, place, members, node, totals.shape[1], listed)
            for label in range(totals.shape[1]):
                room.known[label] = room.left[label] = 0
            for i in range(size):
                room.known[listed.labels[i]] += listed.weights[i]
            _, whole, _ = _sums(totals[node], settings)
            _, known, class_terms = _sums(room.known, settings)
            entropy = _term(known) - class_terms
            if columns.has_codes[place]:
                gain, branch_terms = _try_categories(listed, size, settings, room, entropy)
                cut = np.nan
            else:
                gain, branch_terms, cut = _try_cuts(
                    listed, size, values, settings, room, entropy, whole
                )
            out.merit[column, node], out.cut[column, node] = gain / whole, cut
            out.extra[column, node] = (_term(whole) - branch_terms - _term(whole - known)) / whole


@helper
def _try_categories(
    listed: Listed, size: int, settings: GainSettings, room: GainRoom, entropy: float
) -> tuple[float, float]:
    """Score one branch for each category. Return the gain, and the sum of the branches' terms.

    `entropy` is that of the listed rows. It and the gain are multiplied by their weight.
    """
    gain, branch_terms, large_branches = entropy, 0.0, 0
    for i in range(size):
        room.left[listed.labels[i]] += listed.weights[i]
        if i + 1 == size or listed.keys[i + 1] != listed.keys[i]:
            rows, weight, class_terms = _sums(room.left, settings)
            gain -= _term(weight) - class_terms
            branch_terms += _term(weight)
            large_branches += rows > settings.least_rows - SMALL
            for label in range(room.left.size):
                room.left[label] = 0
    if large_branches < 2:
        return -np.inf, branch_terms
    return (gain if gain >= SMALL else 0.0), branch_terms


@helper
def _try_cuts(
    listed: Listed,
    size: int,
    values: Floats,
    settings: GainSettings,
    room: GainRoom,
    entropy: float,
    whole: float,
) -> tuple[float, float, float]:
    """Find the best cut. Return its gain, the sum of its two sides' terms, and its value.

    `entropy` is that of the listed rows. It and the gain are multiplied by their weight. `whole` is
    the node's weight, missing values included. The gain is -inf if no cut is worth making.
    """
    rows, known, _ = _sums(room.known, settings)
    least = max(settings.least_rows, min(0.1 * rows / room.known.size, _MOST_DEMANDED)) - SMALL
    best, branch_terms, last_left = 0.0, 0.0, 0
    tried, left_rows = 0, 0.0
    for label in range(room.left.size):
        room.scored_left[label] = -1
    for i in range(size - 1):
        room.left[listed.labels[i]] += listed.weights[i]
        left_rows += listed.weights[i]
        low, high = values[listed.keys[i]], values[listed.keys[i + 1]]
        if not (low + _LEAST_GAP < high and least < left_rows < rows - least):
            continue
        tried += 1
        on_left = class_terms = 0.0
        for label in range(room.left.size):
            weight, left = settings.class_weights[label], room.left[label]
            if left != room.scored_left[label]:
                room.scored_left[label] = left
                right = room.known[label] - left
                room.terms[label] = _term(weight * left) + _term(weight * right)
            on_left += weight * left
            class_terms += room.terms[label]
        sides = _term(on_left) + _term(known - on_left)
        gain = entropy - sides + class_terms
        if gain > best + SMALL * whole:
            best, branch_terms, last_left = gain, sides, i
    best -= np.log2(max(tried, 1))  # the bits that it takes to name one of those cuts
    if best < SMALL * whole:
        return -np.inf, 0.0, np.nan
    cut = _value_below_midpoint(values, listed.keys[last_left], listed.keys[last_left + 1])
    return best, branch_terms, cut


@inlined
def _value_below_midpoint(values: Floats, low_key: int, high_key: int) -> float:
    """C4.5's cut: the whole column's greatest value that is not above the two keys' midpoint."""
    middle = cut_between(values[low_key], values[high_key])
    while high_key - low_key > 1:
        key = (low_key + high_key) >> 1
        if values[key] < middle + SMALL:
            low_key = key
        else:
            high_key = key
    return float(values[low_key])


@inlined
def _sums(counts: Floats, settings: GainSettings) -> tuple[float, float, float]:
    """From class counts: the rows, their weight, and the sum of the classes' terms."""
    rows = weight = terms = 0.0
    for label in range(counts.size):
        rows += counts[label]
        weight += settings.class_weights[label] * counts[label]
        terms += _term(settings.class_weights[label] * counts[label])
    return rows, weight, terms


@inlined
def _term(weight: float) -> float:
    return float(weight * np.log2(weight)) if weight >= SMALL else 0.0
