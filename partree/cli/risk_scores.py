"""What `evaluate` and `cv` print of a classifier's probabilities."""

from typing import Any

from partree.cli.console import print_columns
from partree.cli.figures import amount, spread_over_folds

_MEASURES = {
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "brier": "Brier score",
}


def print_risk_scores(result: dict[str, Any]) -> None:
    from partree.export.conditions import quoted

    bands, lines = result["calibration"], []
    has_many_classes = len(result["classes"]) > 2
    if bands:
        events, total = sum(band["events"] for band in bands), result.get("weight", result["rows"])
        of_what = "the weight" if "weight" in result else f"{result['rows']:,} rows"
        name = quoted(str(result["risk_of"]))
        lines.append([f"rate of class {name}", f"{events / total:.2%} of {of_what}"])
        if has_many_classes:
            own = result["by_class"]["roc_auc"][result["classes"].index(result["risk_of"])]
            lines.append(["ROC AUC", _shown(own, ".4f")])
    for key, title in _MEASURES.items():
        text = _shown(result[key], ".4f") + spread_over_folds(result, key, ".4f", with_mean=True)
        is_mean = has_many_classes and key == "roc_auc"  # a mean over the classes
        is_mean |= result["risk_of"] is None and key == "average_precision"
        lines.append([f"mean {title}" if is_mean else title, text])
    print_columns(lines, "<<")
    if bands:
        print()
        _print_bands(bands)


def _print_bands(bands: list[dict[str, Any]]) -> None:
    """Print the calibration table: predicted and observed rates, in bands of risk."""
    sizes = [key for key in ("rows", "weight", "events") if key in bands[0]]
    titles = ["risk", *sizes, "predicted", "observed", "lift"]
    lines = [[*titles, f"{'weight' if 'weight' in sizes else 'rows'} so far", "events so far"]]
    for band in bands:
        ends = dict.fromkeys(f"{band[end]:.2%}" for end in ("lowest", "highest"))
        lines.append(
            [
                " to ".join(ends),
                *(amount(band[key]) for key in sizes),
                *(f"{band[key]:.2%}" for key in ("predicted", "observed")),
                _shown(band["lift"], ".2f"),
                *(_shown(band[key], ".1%") for key in ("cumulative_rows", "cumulative_events")),
            ]
        )
    print_columns(lines, "<" + ">" * (len(lines[0]) - 1))


def _shown(figure: float | None, style: str) -> str:
    return "-" if figure is None else f"{figure:{style}}"
