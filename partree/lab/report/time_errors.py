"""How far modelled or simulated times are from measured ones, as a panel and in words."""

from typing import Literal

from partree.lab.report.exhibits import Curve, CurveKind, LinePanel, Row


def error_percent(estimate: float, measured: float) -> float:
    return 100 * (estimate / measured - 1)


def error_panel(
    title: str, rows: list[Row], estimate: Literal["modelled", "simulated"]
) -> LinePanel:
    """Plot the errors of one group. Each row has an algorithm, ranks and error_percent."""
    # A modelled curve would have no markers, and each of these points is a measurement.
    kind: CurveKind = "simulated" if estimate == "simulated" else "measured"
    curves = []
    for name in dict.fromkeys(row["algorithm"] for row in rows):
        own = [row for row in rows if row["algorithm"] == name]
        hollow = [row.get("more_ranks_than_cores", False) for row in own]
        x, y = [row["ranks"] for row in own], [row["error_percent"] for row in own]
        curves.append(Curve(name, x, y, kind, hollow=hollow))
    ranks = sorted({row["ranks"] for row in rows})
    curves.append(Curve("no error", ranks, [0] * len(ranks), "ideal"))
    label = f"{estimate.capitalize()} / measured time - 1 (%)"
    return LinePanel(title, "Ranks", label, curves, log_y=False)


def error_range(rows: list[Row]) -> str:
    """Sum up the rows' errors, as in "-12% to +3% on up to 4 ranks"."""
    errors, most = [row["error_percent"] for row in rows], max(row["ranks"] for row in rows)
    ends = dict.fromkeys(f"{round(error):+,}%" for error in (min(errors), max(errors)))
    return " to ".join(ends) + (f" on up to {most:,} ranks" if most > 1 else " on 1 rank")
