"""A rule set as text, one line for each rule. A tree has one for each leaf."""

from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import NDArray

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted, rows_in_words
from partree.tree.tree import Tree, likeliest


def rule_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    for number, (premise, counts, label) in enumerate(_rules(tree, schema), 1):
        premise = f"IF {premise} THEN" if premise else "OTHERWISE"
        confidence = f", confidence {counts[label] / counts.sum():.1%}" if counts.any() else ""
        yield (
            f"{number}. {premise} {quoted(schema.target.classes[label])} "
            f"(coverage {rows_in_words(counts.sum())}{confidence})"
        )


def _rules(tree: Tree, schema: Schema) -> Iterator[tuple[str, NDArray[Any], Any]]:
    if tree.rules:
        for nodes, counts in zip(*tree.rules, strict=True):
            yield conjunction(tree, schema, nodes), counts, likeliest(tree.weighted(counts))
        return
    path: list[str] = []  # so that each condition is put into words once
    for node in tree.depth_first():
        if node:
            path[tree.depths[node] - 1 :] = [conjunction(tree, schema, [node])]
        if tree.is_leaf[node]:
            yield " AND ".join(path), tree.counts[node], tree.predicted[node]


def conjunction(tree: Tree, schema: Schema, nodes: Iterable[int]) -> str:
    conditions = (condition_of(tree, schema, node) for node in nodes)
    return " AND ".join(f"({each})" if " or " in each else each for each in conditions)
