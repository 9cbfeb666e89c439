"""What every picture of a tree says about each node."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from partree.data.schema import Schema
from partree.export.colours import COLOURS, RateScale, class_colours
from partree.export.conditions import (
    amount_in_words,
    branch_condition,
    in_words,
    is_long_list,
    quoted,
    rows_in_words,
    summed_up,
)
from partree.export.estimates import estimate_in_words, spread_in_words
from partree.export.risk import Risk
from partree.tree.tree import Tree, shares_of

ALL_ROWS = "all rows"
DEFERS = "predicts as its parent"
_MOST_SHARES = 4

Bar = list[tuple[str, float]]  # colours, each with its part of the length


class Entry(NamedTuple):
    """One node, worded for a picture or for a line of text."""

    node: int
    parent: int  # the root is its own
    depth: int
    condition: str
    summary: str  # the condition, with a long list of categories summed up
    is_end: bool  # a leaf, or at the depth limit
    hidden: int  # the nodes that the depth limit leaves out below it
    colour: str
    outcome: str  # the prediction and the rows
    # The likeliest classes' shares, a rate as a part of the greatest, or a mean's place from the
    # least to the greatest.
    bar: Bar
    details: str  # those shares, the positive rows, or the spread
    is_pure: bool  # it has one class, so the details add nothing to the outcome


# What a node predicts, as the last fields of an entry: colour, outcome, bar, details and is_pure.
_Outcome = tuple[str, str, Bar, str, bool]


def outline(tree: Tree, schema: Schema, depth: int | None = None) -> Iterator[Entry]:
    """Yield an entry for each node, depth first, down to `depth` if that is given."""
    if tree.numbers:
        outcome_of = _number_outcomes(tree, schema)
    elif tree.positive is not None:
        outcome_of = _risk_outcomes(tree, tree.positive)
    else:
        outcome_of = _class_outcomes(tree, schema)
    for node in tree.depth_first(depth):
        is_at_limit = bool(tree.depths[node] == depth)
        condition, summary = _condition_and_summary(tree, schema, node)
        yield Entry(
            node,
            int(tree.parent[node]),
            int(tree.depths[node]),
            condition,
            summary,
            is_at_limit or bool(tree.is_leaf[node]),
            int(tree.sizes[node] - 1) if is_at_limit else 0,
            *outcome_of(node),
        )


def _condition_and_summary(tree: Tree, schema: Schema, node: int) -> tuple[str, str]:
    if not node:
        return ALL_ROWS, ALL_ROWS
    condition = branch_condition(tree, schema, node)
    words = in_words(condition, tree, schema)
    return words, summed_up(condition, schema) if is_long_list(condition, schema) else words


def _class_outcomes(tree: Tree, schema: Schema) -> Callable[[int], _Outcome]:
    colours, classes = class_colours(tree), schema.target.classes

    def outcome_of(node: int) -> _Outcome:
        rows, label = tree.rows.item(node), tree.predicted.item(node)
        shares = shares_of(tree.deciding_counts[node]).tolist()
        ranked = sorted(range(len(shares)), key=shares.__getitem__, reverse=True)
        ranked.remove(label)  # it goes first, even if rounding lifts an equal share above it
        notes = [rows_in_words(rows)]
        wrong = amount_in_words(rows - tree.counts.item(node, label))
        if wrong != "0" and tree.row_counts is None:  # weights do not tell how many rows are wrong
            notes.append(f"{wrong} wrong")
        if tree.defers[node]:
            notes.append(DEFERS)
        shown = [each for each in [label, *ranked][:_MOST_SHARES] if shares[each]]
        details = ", ".join(f"{quoted(classes[each])} {percent(shares[each])}" for each in shown)
        bar = [(colours[each], shares[each]) for each in sorted(shown)]
        outcome = f"{quoted(classes[label])} ({', '.join(notes)})"
        return colours[label], outcome, bar, details, len(shown) == 1

    return outcome_of


def _risk_outcomes(tree: Tree, positive: int) -> Callable[[int], _Outcome]:
    risk = Risk(tree)
    colours, greatest = RateScale(risk).colours(risk.rates), float(risk.rates.max()) or 1

    def outcome_of(node: int) -> _Outcome:
        rate = risk.rates.item(node)
        notes = [name_of(tree, node), rows_in_words(tree.rows.item(node))]
        if tree.defers[node]:
            notes.append(DEFERS)
        positives = amount_in_words(tree.counts.item(node, positive))
        details = f"{positives} positive" if tree.row_counts is None else ""
        outcome = f"{risk.in_words(rate)} ({', '.join(notes)})"
        return colours[node], outcome, [(colours[node], rate / greatest)], details, False

    return outcome_of


def _number_outcomes(tree: Tree, schema: Schema) -> Callable[[int], _Outcome]:
    assert tree.numbers
    means, has_exposure = tree.numbers.means, schema.target.exposure is not None
    lengths = (means - means.min()) / (np.ptp(means) or 1)

    def outcome_of(node: int) -> _Outcome:
        outcome = f"{estimate_in_words(tree, node)} ({rows_in_words(tree.rows.item(node))})"
        spread = spread_in_words(tree, node, has_exposure)
        return COLOURS[0], outcome, [(COLOURS[0], lengths.item(node))], spread, False

    return outcome_of


def name_of(tree: Tree, node: int) -> str:
    return f"{'leaf' if tree.is_leaf[node] else 'node'} {node}"


def percent(share: float) -> str:
    """Write a class's share. Every view rounds it here, so all print the same digits."""
    return f"{share:.1%}"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
