"""A rule set as text, one line for each rule. A tree has one for each leaf."""

from collections.abc import Iterable, Iterator

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted, rows_in_words
from partree.tree.tree import Tree


def rule_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    if tree.rules:
        rules = (
            (nodes, counts, tree.weighted(counts).argmax())
            for nodes, counts in zip(*tree.rules, strict=True)
        )
    else:
        leaves = (node for node in tree.depth_first() if tree.is_leaf[node])
        rules = ((tree.path_to(node), tree.counts[node], tree.predicted[node]) for node in leaves)
    for number, (nodes, counts, label) in enumerate(rules, 1):
        premise = f"IF {conjunction(tree, schema, nodes)} THEN" if nodes else "OTHERWISE"
        confidence = f", confidence {counts[label] / counts.sum():.1%}" if counts.any() else ""
        yield (
            f"{number}. {premise} {quoted(schema.target.classes[label])} "
            f"(coverage {rows_in_words(counts.sum())}{confidence})"
        )


def conjunction(tree: Tree, schema: Schema, nodes: Iterable[int]) -> str:
    conditions = (condition_of(tree, schema, node) for node in nodes)
    return " AND ".join(f"({each})" if " or " in each else each for each in conditions)
