"""A rule set as text, one line for each rule."""

from collections.abc import Iterator

from partree.data.schema import Schema
from partree.export.conditions import condition_of, quoted
from partree.tree.tree import Tree


def rule_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    assert tree.rules
    for number, (nodes, counts) in enumerate(zip(*tree.rules, strict=True), 1):
        conditions = [condition_of(tree, schema, node) for node in nodes]
        tests = " AND ".join(f"({each})" if " or " in each else each for each in conditions)
        label, rows = tree.weighted(counts).argmax(), int(counts.sum())
        yield (
            f"{number}. {f'IF {tests} THEN' if nodes else 'OTHERWISE'} "
            f"{quoted(schema.target.classes[label])} (coverage {rows:,} row{'s' * (rows != 1)}, "
            f"confidence {counts[label] / rows:.1%})"
        )
