"""SLIQ/R against SLIQ/D, and the rank count from which SLIQ/D sends less."""

from partree.lab.costs.formulas import predicted_bytes
from partree.lab.projection import MOST_RANKS, POWERS_OF_TWO
from partree.lab.report.exhibits import Curve, Exhibit, LinePanel
from partree.lab.report.findings import conclude
from partree.lab.report.labels import number
from partree.lab.report.study import Group, Point, sliq_pairs
from partree.lab.report.traffic import MB

_NAMES = ("sliq-r", "sliq-d")
Pairs = list[tuple[Point, Point]]  # SLIQ/R and SLIQ/D, in ascending order of ranks


def r_vs_d(groups: list[Group]) -> Exhibit:
    caption = (
        "SLIQ/R sends each row's update to every rank, so its bytes grow with the ranks. SLIQ/D "
        "asks about each entry of each numeric list, so its bytes grow with the columns. A "
        "vertical line marks the crossover: the fewest ranks on which SLIQ/D sends less."
    )
    exhibit = Exhibit("r-vs-d", "SLIQ/R against SLIQ/D", caption)
    verdicts, details = [], []
    for group in groups:
        if not (pairs := sliq_pairs(group.lines)):
            continue
        widest = pairs[-1][0]
        crossover = _modelled_crossover(widest)
        exhibit.panels.append(_panel(group, pairs, crossover))
        exhibit.table += [
            {"case": group.name, "ranks": r.ranks, "r_bytes": _sent(r), "d_bytes": _sent(d)}
            | {"r_over_d": _sent(r) / _sent(d)}
            | {"r_seconds": r.seconds.median, "d_seconds": d.seconds.median}
            | {"more_ranks_than_cores": r.is_oversubscribed or d.is_oversubscribed}
            for r, d in pairs
        ]
        in_bytes = f"{_bytes_verdict(*pairs[-1])} {_crossover_verdict(widest, crossover)}"
        verdicts += [(group, in_bytes), (group, _seconds_verdict(group))]
        if on_fewer_ranks := " ".join(_bytes_verdict(*pair) for pair in pairs[:-1]):
            details.append(f"With {group.name}: {on_fewer_ranks}")
    conclude(exhibit, exhibit.title, verdicts)
    exhibit.findings += details
    return exhibit


def _panel(group: Group, pairs: Pairs, crossover: int | None) -> LinePanel:
    widest, ranks = pairs[-1][0], [r.ranks for r, _ in pairs]
    has_formulas = widest.first.shape is not None
    # Go well past the crossover, so that the lines are seen to part.
    reach = max(ranks[-1], 4 * (crossover or 0))
    modelled_ranks = sorted({*ranks, *(count for count in POWERS_OF_TWO if 1 < count <= reach)})
    curves = []
    for side, name in enumerate(_NAMES):
        metered = [_sent(pair[side]) / MB for pair in pairs]
        curves.append(Curve(name, [*ranks], metered, "markers" if has_formulas else "measured"))
        if has_formulas:
            formula = [_predicted(name, widest, count) / MB for count in modelled_ranks]
            curves.append(Curve(name, [*modelled_ranks], formula, "formula"))
    marks: dict[str, float] = {}
    if crossover:
        marks[f"modelled crossover:\n{crossover} ranks"] = crossover
    elif wins := [r.ranks for r, d in pairs if _sent(d) < _sent(r)]:
        marks[f"measured crossover:\n{wins[0]} ranks"] = wins[0]
    return LinePanel(group.name, "Ranks", "Sent by all ranks (MB)", curves, marks=marks)


def _sent(point: Point) -> int:
    return point.first.communication.bytes


def _predicted(algorithm: str, point: Point, ranks: int) -> float:
    """Return the bytes that a formula predicts for the point's case on another number of ranks."""
    is_weak = "rows_per_rank" in point.first.parameters
    shape = point.shape.scaled(ranks / point.ranks) if is_weak else point.shape
    return predicted_bytes(algorithm, shape, ranks)


def _modelled_crossover(point: Point) -> int | None:
    """Return the fewest ranks on which the formulas have SLIQ/D send less, if there are any."""
    if point.first.shape is None:
        return None
    for ranks in range(2, MOST_RANKS + 1):
        if _predicted("sliq-d", point, ranks) < _predicted("sliq-r", point, ranks):
            return ranks
    return None


def _bytes_verdict(replicated: Point, distributed: Point) -> str:
    sent = _sent(replicated), _sent(distributed)
    less = "SLIQ/R" if sent[0] < sent[1] else "SLIQ/D"
    return f"On {replicated.ranks} ranks {less} sends {1 - min(sent) / max(sent):.0%} less."


def _crossover_verdict(point: Point, crossover: int | None) -> str:
    if point.first.shape is None:
        return "The formulas do not cover these runs."
    if crossover:
        return f"Modelled by the formulas, SLIQ/D first sends less on {crossover} ranks."
    return f"Modelled by the formulas, SLIQ/R sends less on any number of ranks to {MOST_RANKS:,}."


def _seconds_verdict(group: Group) -> str:
    if not (pairs := sliq_pairs(group.within_cores())):
        return "Their measured times cannot be compared: ranks outnumbered cores."
    replicated, distributed = pairs[-1]
    return (
        f"Measured on {replicated.ranks} ranks, SLIQ/R takes {number(replicated.seconds.median)} s "
        f"and SLIQ/D {number(distributed.seconds.median)} s."
    )
