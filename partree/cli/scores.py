"""What `evaluate` and `cv` print."""

import json
import statistics
from typing import Any

from partree.cli.console import print_columns

_MOST_LINES = 200
_MOST_COLUMNS = 30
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

    labels, unseen = result["classes"], result["unseen_classes"]
    is_pooled = labels[-1] is None
    n_known = len(labels) - (1 if is_pooled else unseen)
    names = [quoted(str(label)) for label in labels[:n_known]]
    if is_pooled:
        names.append(f"{unseen:,} labels (not in the model)")
    else:
        names += [f"{quoted(str(label))} (not in the model)" for label in labels[n_known:]]
    _print_measures(result, names if len(names) <= _MOST_LINES else [])
    print()
    if len(names) > _MOST_LINES:
        print("For each of this many classes, and the confusion matrix, pass --json.")
    elif n_known > _MOST_COLUMNS:
        print("For the confusion matrix of this many classes, pass --json.")
    else:  # only the model's own classes are ever predicted, so only they get a column
        table = [
            [name, *(f"{n:,}" for n in own[:n_known])]
            for name, own in zip(names, result["confusion"], strict=True)
        ]
        print_columns([["actual \\ predicted", *names[:n_known]], *table], "<" + ">" * n_known)


def _print_measures(result: dict[str, Any], names: list[str]) -> None:
    """A dash marks a figure that is left out of its mean."""

    def line(name: str, figures: list[float | None], support: int) -> list[str]:
        return [name, *("-" if x is None else f"{x:.4f}" for x in figures), f"{support:,}"]

    by_class, lines = result["by_class"], [["", *_MEASURES.values(), "support"]]
    for place, name in enumerate(names):
        support = by_class["support"][place]
        occurs = support or any(row[place] for row in result["confusion"])
        figures = [by_class[key][place] if occurs else None for key in _MEASURES]
        lines.append(line(name, figures, support))
    lines.append(line("mean of the classes", [result[key] for key in _MEASURES], result["rows"]))
    print_columns(lines, "<>>>>>")
