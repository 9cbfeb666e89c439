"""What `evaluate` and `cv` print."""

import json
import statistics
from typing import Any

from partree.cli.console import print_columns

_MOST_CLASSES_SHOWN = 30
_MEASURES = {"precision": "precision", "recall": "recall", "f1": "F1", "roc_auc": "ROC AUC"}


def print_scores(result: dict[str, Any], as_json: bool) -> None:
    from partree.export.conditions import quoted

    if as_json:
        print(json.dumps(result))
        return
    spread = ""
    if len(folds := [fold["accuracy"] for fold in result.get("folds", ())]) > 1:
        spread = f" (standard deviation {statistics.stdev(folds):.2%} over {len(folds)} folds)"
    print(f"rows      {result['rows']:,}")
    print(f"errors    {result['errors']:,} ({1 - result['accuracy']:.2%})")
    print(f"accuracy  {result['accuracy']:.2%}{spread}\n")

    names = [quoted(str(label)) for label in result["classes"]]
    shown = names if len(names) <= _MOST_CLASSES_SHOWN else []
    lines = [
        [name, *(result["by_class"][key][i] for key in _MEASURES)] for i, name in enumerate(shown)
    ]
    lines.append(["mean of the classes", *map(result.get, _MEASURES)])
    table = [[name, *("-" if x is None else f"{x:.4f}" for x in own)] for name, *own in lines]
    print_columns([["", *_MEASURES.values()], *table], "<>>>>")
    print()
    if not shown:
        print("For each of this many classes, and the confusion matrix, pass --json.")
        return
    table = [
        [name, *(f"{n:,}" for n in own)]
        for name, own in zip(names, result["confusion"], strict=True)
    ]
    print_columns([["actual \\ predicted", *names], *table], "<" + ">" * len(names))
