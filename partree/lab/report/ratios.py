"""Ratios of times, such as speed-up, and their panels. The times are measured or simulated."""

from collections.abc import Callable

from partree.lab.report.exhibits import Curve, CurveKind, LinePanel
from partree.lab.report.study import Interval, Lines, Point

Values = dict[str, list[tuple[float, Interval]]]  # by algorithm: each point's x and y


def rank_counts(lines: Lines) -> list[float]:
    return sorted({float(point.ranks) for line in lines.values() for point in line})


def ratios(
    lines: Lines, scale: Callable[[Point, Point], float], base: Point | None = None
) -> Values:
    """Return the base's time over each point's, times scale(base, point).

    With no `base`, each line's first point is its base.
    """
    values: Values = {}
    for name, line in lines.items():
        first = base or line[0]
        values[name] = [(p.ranks, first.seconds.over(p.seconds, scale(first, p))) for p in line]
    return values


def own_scaling(lines: Lines, is_weak: bool) -> tuple[Values, Curve]:
    """Return each algorithm's scale-up or speed-up over its own fewest ranks, and the ideal."""
    ranks = rank_counts(lines)
    # A line that lacks the first run would count a later one as ideal, and look too good.
    anchored = {name: line for name, line in lines.items() if line[0].ranks == ranks[0]}
    if is_weak:
        return ratios(anchored, lambda *_: 1), Curve("", ranks, [1] * len(ranks), "ideal")
    return ratios(anchored, lambda first, _: first.ranks), Curve("", ranks, ranks, "ideal")


def curves_of(values: Values, kind: CurveKind) -> list[Curve]:
    return [
        Curve(
            name, [x for x, _ in line], [y.median for _, y in line], kind, [y[1:] for _, y in line]
        )
        for name, line in values.items()
    ]


def ratio_panel(
    title: str,
    label: str,
    values: Values,
    ideal: Curve,
    key: str = "ranks",
    kind: CurveKind = "measured",
) -> LinePanel:
    x_label, log_y = key.replace("_", " ").capitalize(), max(ideal.y) > 8 * min(ideal.y)
    log_x = log_y or len(set(ideal.y)) == 1
    return LinePanel(title, x_label, label, [*curves_of(values, kind), ideal], log_x, log_y)
