"""A rule set as text, one line for each rule. A tree has one for each leaf."""

from collections.abc import Iterator
from typing import NamedTuple

from partree.data.schema import Schema
from partree.export.captions import prediction_notes
from partree.export.conditions import quoted, rows_in_words
from partree.export.estimates import estimate_in_words, spread_in_words
from partree.export.outline import DEFERS, percent
from partree.export.paths import Paths
from partree.export.risk import Risk
from partree.tree.tree import Tree, shares_of


class Rule(NamedTuple):
    number: int  # as `Model.apply` gives it, and so its row of `Tree.outcome_counts`
    premise: str  # empty if it has no conditions
    rows: float  # the training rows that it covers


def rules_of(tree: Tree, schema: Schema) -> Iterator[Rule]:
    """Yield a rule set's rules in the order that they are tried, or a tree's depth first."""
    paths = Paths(tree, schema)
    if tree.rules:
        for number, (nodes, counts) in enumerate(zip(*tree.rules, strict=True)):
            yield Rule(number, paths.conjunction(paths.merged(nodes)), counts.sum().item())
        return
    for node in tree.depth_first():
        if tree.is_leaf[node]:
            yield Rule(node, paths.conjunction(paths.to(node)), tree.rows.item(node))


def rule_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    """Yield the notes, and a line for each rule. Confidence is the predicted class's share."""
    yield from prediction_notes(tree, schema)
    risk = None if tree.positive is None else Risk(tree)
    for number, premise, rows in rules_of(tree, schema):
        notes = [f"coverage {rows_in_words(rows)}"]
        if tree.numbers:
            conclusion = estimate_in_words(tree, number)
            notes.append(spread_in_words(tree, number, schema.target.exposure is not None))
        elif risk:
            conclusion = risk.in_words(risk.rates.item(number))
        else:
            label = tree.outcome_answers[number]
            conclusion = quoted(schema.target.classes[label])
            notes.append(f"confidence {percent(shares_of(tree.outcome_counts[number])[label])}")
        if not (tree.numbers or tree.rules) and tree.defers[number]:
            notes.append(DEFERS)
        opening = f"IF {premise} THEN" if premise else "OTHERWISE"
        yield f"{number}. {opening} {conclusion} ({', '.join(notes)})"
