"""Compare a model's predictions with the labels of a table."""

from typing import Any

import numpy as np

from partree.data.categories import UNSEEN, Codebook, typed_classes
from partree.data.features import read_features
from partree.data.schema import Schema
from partree.errors import InputError, warn
from partree.tree.prediction import Predictor


def evaluate(predictor: Predictor, schema: Schema, table: Any) -> dict[str, Any]:
    """`confusion[i][j]` counts the rows of class i that were predicted as class j."""
    target = schema.target
    classes, codebook = len(target.classes), Codebook(target.classes)
    confusion = np.zeros((classes, classes), np.int64)
    unlabelled, foreign, example = 0, 0, None
    for values, labels in read_features(table, schema, predictor.columns, with_labels=True):
        assert labels is not None
        actual, predicted = codebook.encode(labels), predictor.classes(values)
        known = (actual != UNSEEN) & (actual < classes)
        np.add.at(confusion, (actual[known], predicted[known]), 1)
        unlabelled += int((actual == classes).sum())
        if (strangers := np.flatnonzero(actual == UNSEEN)).size:
            foreign += strangers.size
            example = example or labels.distinct[int(labels.indices[strangers[0]])].as_py()

    rows = int(confusion.sum()) + foreign
    if not rows:
        raise InputError(f"the data has no rows with a {target.name!r}")
    if foreign == rows:
        raise InputError(
            f"no label in {target.name!r} is one of the model's: the data has {example!r}, and "
            f"the model has {', '.join(map(repr, target.classes[:5]))}"
        )
    if unlabelled:
        warn(f"left out {unlabelled:,} row{'s' * (unlabelled > 1)} with no {target.name!r}")
    if foreign:
        warn(
            f"labels that the model never saw, such as {example!r}, are in {foreign:,} "
            f"row{'s' * (foreign > 1)}. They count as errors, outside the confusion matrix"
        )
    correct = int(confusion.trace())
    return {
        "rows": rows,
        "errors": rows - correct,
        "accuracy": correct / rows,
        "classes": typed_classes(target).to_pylist(),
        "confusion": confusion.tolist(),
    }
