"""What `evaluate` and `cv` print."""

import json
from typing import Any

from partree.cli.console import print_columns
from partree.cli.figures import amount, spread_over_folds
from partree.cli.risk_scores import print_risk_scores

_MOST_LINES = 200
_MOST_COLUMNS = 30
_MEASURES = {"precision": "precision", "recall": "recall", "f1": "F1", "roc_auc": "ROC AUC"}
_NUMBER_MEASURES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "poisson_deviance": "Poisson deviance",
}


def print_scores(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result))
    elif "rmse" in result:
        _print_number_scores(result)
    elif result["positive"] is None:
        _print_class_scores(result)
        print()
        print_risk_scores(result)
    else:
        print_risk_scores(result)
        print()
        _print_class_scores(result)


def _print_number_scores(result: dict[str, Any]) -> None:
    lines = [["rows", f"{result['rows']:,}"]]
    for key in filter(result.__contains__, _NUMBER_MEASURES):
        text = "-" if result[key] is None else f"{result[key]:,.6g}"
        lines.append([_NUMBER_MEASURES[key], text + spread_over_folds(result, key, ",.3g")])
    print_columns(lines, "<<")


def _print_class_scores(result: dict[str, Any]) -> None:
    from partree.export.conditions import quoted

    spread = spread_over_folds(result, "accuracy", ".2%")
    print(f"rows      {result['rows']:,}")
    of_weight = " of the weight" if "weight" in result else ""
    if of_weight:
        print(f"weight    {amount(result['weight'])}")
    print(f"errors    {result['errors']:,} ({1 - result['accuracy']:.2%}{of_weight})")
    print(f"accuracy  {result['accuracy']:.2%}{spread}\n")

    labels, unseen = result["classes"], result["unseen_classes"]
    is_pooled = labels[-1] is None  # too many labels that the model lacks are listed as one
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
            [name, *map(amount, own[:n_known])]
            for name, own in zip(names, result["confusion"], strict=True)
        ]
        print_columns([["actual \\ predicted", *names[:n_known]], *table], "<" + ">" * n_known)


def _print_measures(result: dict[str, Any], names: list[str]) -> None:
    """Print precision, recall and the like for the classes in `names`, and their means.

    A dash marks a figure that is left out of its mean.
    """

    def line(name: str, figures: list[float | None], support: float) -> list[str]:
        return [name, *("-" if x is None else f"{x:.4f}" for x in figures), amount(support)]

    by_class, lines = result["by_class"], [["", *_MEASURES.values(), "support"]]
    for place, name in enumerate(names):
        support = by_class["support"][place]
        occurs = support or any(row[place] for row in result["confusion"])
        figures = [by_class[key][place] if occurs else None for key in _MEASURES]
        lines.append(line(name, figures, support))
    total = result.get("weight", result["rows"])
    lines.append(line("mean of the classes", [result[key] for key in _MEASURES], total))
    print_columns(lines, "<>>>>>")
