"""The exhibits about modelled times: the projection, and its error where times were measured."""

from partree.lab.costs.formulas import BOUNDS
from partree.lab.projection import MOST_RANKS, project, seconds_per_entry
from partree.lab.report.exhibits import Curve, Exhibit, Headline, LinePanel, Row
from partree.lab.report.labels import row_of
from partree.lab.report.study import Group, Point, with_formulas
from partree.lab.report.time_errors import error_panel, error_percent, error_range


def exhibits(groups: list[Group], latency: float, bandwidth: float) -> list[Exhibit]:
    caption = (
        f"Modelled, not measured: from the cost formulas, the time for each list entry on fewest "
        f"ranks, a latency of {latency * 1e6:.3g} µs and {bandwidth / 1e9:.3g} GB/s for each rank. "
        "It leaves out work that every rank repeats, imbalance and contention."
    )
    projection = Exhibit("projection", f"Modelled time on up to {MOST_RANKS:,} ranks", caption)
    caption = (
        "Below 0, the model is too fast. It takes its speed of computing from each algorithm's "
        "run on fewest ranks, so that run is no test of it. Runs with more ranks than cores are "
        "left out."
    )
    errors = Exhibit("projection-error", "Modelled against measured time", caption)
    for group in groups:
        curves, compared = [], []
        for name, line in with_formulas(group.within_cores()).items():
            if name in BOUNDS:  # an upper bound on bytes gives no estimate of time
                continue
            per_entry = seconds_per_entry(line[0].runs, line[0].shape)
            # The shape is from the most ranks, since a lone rank of `auto` may share no level.
            inputs = line[-1].first, line[-1].shape, per_entry, latency, bandwidth
            models = project(*inputs)
            x, y = [float(each.ranks) for each in models], [each.seconds for each in models]
            measured = [float(point.ranks) for point in line], [p.seconds.median for p in line]
            curves += [Curve(name, x, y, "modelled"), Curve(name, *measured, "markers")]
            projection.table += [
                {"case": group.name, "algorithm": name, "ranks": each.ranks}
                | {"measured_ns_per_entry": 1e9 * per_entry}
                | {"modelled_seconds": each.seconds, "predicted_bytes": round(each.bytes)}
                | {f"modelled_{k}": v for k, v in each._asdict().items() if k.endswith("seconds")}
                for each in models
            ]
            on_measured_ranks = project(*inputs, [point.ranks for point in line])
            compared += [
                _compared(group, point, model.seconds) | {"calibrates_model": point is line[0]}
                for point, model in zip(line, on_measured_ranks, strict=True)
            ]
        if curves:
            title = f"Modelled: {group.name}"
            projection.panels.append(LinePanel(title, "Ranks", "Modelled fit time (s)", curves))
            errors.panels.append(error_panel(title, compared, "modelled"))
            errors.table += compared
    if tests := [row for row in errors.table if not row["calibrates_model"]]:
        verdict = f"Modelled times differ from measured ones by {error_range(tests)}."
        errors.findings.append(verdict)
        errors.headline = Headline("Projection's error", [verdict])
    return [projection, errors]


def _compared(group: Group, point: Point, modelled: float) -> Row:
    measured = point.seconds.median
    return row_of(group, point) | {
        "measured_seconds": measured,
        "modelled_seconds": modelled,
        "error_percent": error_percent(modelled, measured),
    }
