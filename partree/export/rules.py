"""A rule set as text, one line for each rule. A tree has one for each leaf."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.captions import weights_note
from partree.export.conditions import quoted, rows_in_words
from partree.export.estimates import estimate_in_words, spread_in_words
from partree.export.outline import DEFERS, percent
from partree.export.paths import Paths
from partree.tree.tree import Tree, shares_of


def rule_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    """A rule's confidence is the share that it predicts for its class."""
    yield from weights_note(tree, schema)
    for number, (outcome, premise, rows) in enumerate(_rules(tree, schema), 1):
        premise = f"IF {premise} THEN" if premise else "OTHERWISE"
        prediction, details = _conclusion(tree, schema, outcome)
        yield f"{number}. {premise} {prediction} (coverage {rows_in_words(rows)}, {details})"


def _conclusion(tree: Tree, schema: Schema, outcome: int) -> tuple[str, str]:
    if tree.numbers:
        has_exposure = schema.target.exposure is not None
        return estimate_in_words(tree, outcome), spread_in_words(tree, outcome, has_exposure)
    label = tree.outcome_answers[outcome]
    confidence = percent(shares_of(tree.outcome_counts[outcome])[label])
    note = f", {DEFERS}" if not tree.rules and tree.defers[outcome] else ""
    return quoted(schema.target.classes[label]), f"confidence {confidence}{note}"


def _rules(tree: Tree, schema: Schema) -> Iterator[tuple[int, str, float]]:
    """Each rule's row of `Tree.outcome_counts`, its conditions, and the training rows it covers."""
    paths = Paths(tree, schema)
    if tree.rules:
        for rule, (nodes, counts) in enumerate(zip(*tree.rules, strict=True)):
            yield rule, paths.conjunction(nodes), counts.sum()
        return
    for node in tree.depth_first():
        if tree.is_leaf[node]:
            yield node, paths.to(node), tree.rows[node]
