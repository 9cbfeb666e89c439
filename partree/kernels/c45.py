"""C4.5's gain and split information for each node and column, with J48's tolerances."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Floats, FloatTable
from partree.kernels.cuts import cut_between
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.members import Columns, Findings, Listed, Members, list_node, values_at

SMALL = 1e-6
_LEAST_GAP = 1e-5
_MOST_DEMANDED = 25.0  # rows on each side of a cut


class Rule(NamedTuple):
    least_rows: float
    class_weights: Floats


class Room(NamedTuple):
    """By class."""

    known: Floats
    left: Floats
    scored_left: Floats
    terms: Floats  # of both sides, when `scored_left` was on the left


@kernel
def search_columns(
    columns: Columns,
    members: Members,
    totals: FloatTable,
    rule: Rule,
    listed: Listed,
    room: Room,
    out: Findings,
) -> None:
    """The merit is the gain, or -inf if there is no valid test. Extra is the split information."""
    for column in range(columns.places.size):
        place = columns.places[column]
        for node in range(totals.shape[0] if place >= 0 else 0):
            size = list_node(columns, place, members, node, totals.shape[1], listed)
            for label in range(totals.shape[1]):
                room.known[label] = room.left[label] = 0
            for i in range(size):
                room.known[listed.labels[i]] += listed.weights[i]
            _, whole, _ = _sums(totals[node], rule)
            _, known, class_terms = _sums(room.known, rule)
            entropy, values = _term(known) - class_terms, values_at(columns, place)
            if columns.has_codes[place]:
                gain, branch_terms, cut = _try_categories(listed, size, rule, room, entropy)
            else:
                gain, branch_terms, cut = _try_cuts(
                    listed, size, values, rule, room, entropy, whole
                )
            out.merit[column, node], out.cut[column, node] = gain / whole, cut
            out.extra[column, node] = (_term(whole) - branch_terms - _term(whole - known)) / whole


@helper
def _try_categories(
    listed: Listed, size: int, rule: Rule, room: Room, entropy: float
) -> tuple[float, float, float]:
    """The gain in all, the sum of the branches' terms, and no cut."""
    gain, branch_terms, large_branches = entropy, 0.0, 0
    for i in range(size):
        room.left[listed.labels[i]] += listed.weights[i]
        if i + 1 == size or listed.keys[i + 1] != listed.keys[i]:
            rows, weight, class_terms = _sums(room.left, rule)
            gain -= _term(weight) - class_terms
            branch_terms += _term(weight)
            large_branches += rows > rule.least_rows - SMALL
            for label in range(room.left.size):
                room.left[label] = 0
    return (gain * (gain >= SMALL) if large_branches > 1 else -np.inf), branch_terms, np.nan


@helper
def _try_cuts(
    listed: Listed, size: int, values: Floats, rule: Rule, room: Room, entropy: float, whole: float
) -> tuple[float, float, float]:
    rows, known, _ = _sums(room.known, rule)
    least = max(rule.least_rows, min(0.1 * rows / room.known.size, _MOST_DEMANDED)) - SMALL
    best, branch_terms, place, tried, left_rows = 0.0, 0.0, 0, 0, 0.0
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
            weight, left = rule.class_weights[label], room.left[label]
            if left != room.scored_left[label]:
                room.scored_left[label] = left
                room.terms[label] = _term(weight * left) + _term(
                    weight * (room.known[label] - left)
                )
            on_left += weight * left
            class_terms += room.terms[label]
        sides = _term(on_left) + _term(known - on_left)
        gain = entropy - sides + class_terms
        if gain > best + SMALL * whole:
            best, branch_terms, place = gain, sides, i
    best -= np.log2(max(tried, 1))
    if best < SMALL * whole:
        return -np.inf, 0.0, np.nan
    # The cut is the greatest value of the whole column that is not above the midpoint.
    key, stop = np.int64(listed.keys[place]), np.int64(listed.keys[place + 1])
    middle = cut_between(values[key], values[stop])
    while stop - key > 1:
        half = (key + stop) >> 1
        key, stop = (half, stop) if values[half] < middle + SMALL else (key, half)
    return best, branch_terms, values[key]


@inlined
def _sums(counts: Floats, rule: Rule) -> tuple[float, float, float]:
    """The rows, their weight, and the sum of the classes' terms."""
    rows = weight = terms = 0.0
    for label in range(counts.size):
        rows += counts[label]
        weight += rule.class_weights[label] * counts[label]
        terms += _term(rule.class_weights[label] * counts[label])
    return rows, weight, terms


@inlined
def _term(weight: float) -> float:
    return float(weight * np.log2(weight)) if weight >= SMALL else 0.0
