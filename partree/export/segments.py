"""A CSV table with a row for each leaf, or for each rule of a rule set."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.schema import Schema
from partree.data.writers.csv_text import CsvText
from partree.export.outline import ALL_ROWS
from partree.export.risk import Risk
from partree.export.rules import rules_of
from partree.tree.answers import predictions_of
from partree.tree.tree import Tree, shares_of

_ROWS_AT_ONCE = 1024


def segment_lines(tree: Tree, schema: Schema, raw_text: bool = False) -> Iterator[str]:
    """Yield the header, and then many whole lines at a time. Numbers have all their digits.

    `raw_text` leaves text as it is, even where a spreadsheet would take it for a formula.
    """
    text = CsvText("the segments", raw_text=raw_text)
    figures = _figures(tree, schema)
    predictions = predictions_of(tree, schema.target)
    names = ["leaf", "rule", "rows", "prediction", *figures]
    yield text.of_rows([names]).decode().removesuffix("\n")
    rules = rules_of(tree, schema)
    unconditional = "otherwise" if tree.rules else ALL_ROWS
    while batch := list(islice(rules, _ROWS_AT_ONCE)):
        leaves = np.array([rule.number for rule in batch])
        columns = [
            pa.array(leaves),
            pa.array([rule.premise or unconditional for rule in batch]),
            pa.array([rule.rows for rule in batch]),
            predictions.take(leaves),
            *(pa.array(figure[leaves]) for figure in figures.values()),
        ]
        yield text.of_columns(columns, names).decode().removesuffix("\n")


def _figures(tree: Tree, schema: Schema) -> dict[str, NDArray[np.float64]]:
    """Return the columns that follow `prediction`, each with a value for every node or rule."""
    if tree.positive is not None:
        risk = Risk(tree)
        return {"rate": risk.rates, "lift": risk.lift(risk.rates)}
    if not tree.numbers:
        names = (f"p_{name}" for name in schema.target.classes)
        return dict(zip(names, shares_of(tree.outcome_counts).T, strict=True))
    if schema.target.exposure is None:
        return {"sd": np.sqrt(tree.numbers.squared_errors / tree.weights)}
    rates = tree.numbers.means
    return {"rate": rates, "lift": rates / (rates[0] or 1), "exposure": tree.weights}
