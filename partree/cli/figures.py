"""Measures, as text."""

import statistics
from typing import Any


def amount(number: float) -> str:
    """Format a number of rows, or their weight."""
    return f"{number:,.0f}" if number >= 1e5 else f"{number:,.5g}"


def spread_over_folds(result: dict[str, Any], key: str, style: str, with_mean: bool = False) -> str:
    """Return the text that follows a measure of `cv`: its standard deviation over the folds.

    It is empty unless two folds have the measure. `style` is a format, such as ".4f".
    """
    figures = [fold[key] for fold in result.get("folds", ()) if fold[key] is not None]
    if len(figures) < 2:
        return ""
    mean = f"mean {statistics.fmean(figures):{style}}, " if with_mean else ""
    deviation = f"standard deviation {statistics.stdev(figures):{style}}"
    return f" ({mean}{deviation} over {len(figures)} folds)"
