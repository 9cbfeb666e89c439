"""What every picture of a tree says about each node."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted, rows_in_words
from partree.export.estimates import estimate_in_words, spread_in_words
from partree.tree.tree import Tree, shares_of

# Okabe and Ito's, which most colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777")
DEFERS = "predicts as its parent"
_MOST_SHARES = 4


class Entry(NamedTuple):
    node: int
    parent: int  # the root is its own
    depth: int
    condition: str
    is_end: bool  # a leaf, or at the depth limit
    hidden: int  # the nodes that the depth limit leaves out below it
    label: int  # which picks the colour
    outcome: str  # the prediction and the rows
    # For the bar: the likeliest classes' shares, or a mean's place from the least to the greatest.
    shares: list[tuple[int, float]]
    details: str  # those shares, or the spread


_Outcome = tuple[int, str, list[tuple[int, float]], str]  # the last fields of an entry


def outline(tree: Tree, schema: Schema, depth: int | None = None) -> Iterator[Entry]:
    """Depth first."""
    outcome_of = (
        _number_outcomes(tree, schema) if tree.numbers else partial(_class_outcome, tree, schema)
    )
    for node in tree.depth_first(depth):
        is_cut = bool(tree.depths[node] == depth)
        yield Entry(
            node,
            int(tree.parent[node]),
            int(tree.depths[node]),
            condition_of(tree, schema, node) if node else "all rows",
            is_cut or bool(tree.is_leaf[node]),
            int(tree.sizes[node] - 1) * is_cut,
            *outcome_of(node),
        )


def _class_outcome(tree: Tree, schema: Schema, node: int) -> _Outcome:
    rows, label, classes = tree.rows.item(node), tree.predicted.item(node), schema.target.classes
    shares = shares_of(tree.deciding_counts[node]).tolist()
    ranked = sorted(range(len(shares)), key=shares.__getitem__, reverse=True)
    ranked.remove(label)  # it goes first, even if rounding lifts an equal share above it
    notes = [rows_in_words(rows)]
    wrong = rows_in_words(rows - tree.counts.item(node, label)).split()[0]
    if wrong != "0" and tree.row_counts is None:  # weights do not tell how many rows are wrong
        notes.append(f"{wrong} wrong")
    if tree.defers[node]:
        notes.append(DEFERS)
    shown = [(each, shares[each]) for each in [label, *ranked][:_MOST_SHARES] if shares[each]]
    details = ", ".join(f"{quoted(classes[each])} {percent(share)}" for each, share in shown)
    return label, f"{quoted(classes[label])} ({', '.join(notes)})", shown, details


def _number_outcomes(tree: Tree, schema: Schema) -> Callable[[int], _Outcome]:
    assert tree.numbers
    means, has_exposure = tree.numbers.means, schema.target.exposure is not None
    lengths = (means - means.min()) / (np.ptp(means) or 1)

    def outcome_of(node: int) -> _Outcome:
        outcome = f"{estimate_in_words(tree, node)} ({rows_in_words(tree.rows.item(node))})"
        return 0, outcome, [(0, lengths.item(node))], spread_in_words(tree, node, has_exposure)

    return outcome_of


def percent(share: float) -> str:
    """The one place where a share is rounded, so that all views print the same digits."""
    return f"{share:.1%}"


def colour_of(label: int) -> str:
    return COLOURS[label % len(COLOURS)]


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
