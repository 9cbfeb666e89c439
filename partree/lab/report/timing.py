"""The exhibits about time and memory."""

import statistics
from collections.abc import Callable, Iterator

from partree.data.agrawal import ATTRIBUTES
from partree.lab.costs.formulas import BOUNDS
from partree.lab.projection import MOST_RANKS, project, seconds_per_entry
from partree.lab.records import Run
from partree.lab.report.exhibits import BarPanel, Curve, Exhibit, LinePanel, Row
from partree.lab.report.labels import PHASES, bar_name, row_of
from partree.lab.report.study import Group, Interval, Lines, Point, groups_along, with_formulas

_WITHIN_CORES = "Runs with more ranks than cores are left out."
Values = dict[str, list[tuple[float, Interval]]]  # by algorithm


def time(groups: list[Group]) -> Exhibit:
    caption = (
        "The slowest rank's time from rows in memory to the pruned tree. Where ranks outnumber "
        "cores they take turns, so those times say nothing about scaling."
    )
    exhibit = Exhibit("time", "Time", caption)
    for group in groups:
        curves = [_time_curve(line) for line in group.lines.values()]
        exhibit.panels.append(LinePanel(group.name, "Ranks", "Fit time (s)", curves))
        exhibit.table += [
            row_of(group, point)
            | {"rows": point.first.rows, "repeats": len(point.runs)}
            | _cells("seconds", point.seconds)
            | {"more_ranks_than_cores": point.is_oversubscribed}
            for line in group.lines.values()
            for point in line
        ]
    return exhibit


def scaling(groups: list[Group], baseline: str | None) -> Iterator[Exhibit]:
    own = "against the same algorithm on its fewest ranks, where that run counts as ideal."
    speed_up = Exhibit("speed-up", "Speed-up", f"With the rows fixed, {own} {_WITHIN_CORES}")
    efficiency = Exhibit(
        "efficiency", "Efficiency", f"Speed-up for each rank, {own} {_WITHIN_CORES}"
    )
    caption = f"With the rows fixed, against one run that the axis names. {_WITHIN_CORES}"
    versus = Exhibit("baseline", "Speed-up against a baseline", caption)
    caption = "With the rows per rank fixed: the time on fewest ranks over the time on more."
    scale_up = Exhibit("scale-up", "Scale-up", f"{caption} {_WITHIN_CORES}")
    for group in groups:
        lines = group.within_cores()
        ranks = sorted({float(point.ranks) for line in lines.values() for point in line})
        if len(ranks) < 2:
            continue
        # A line that lacks the first run would count a later one as ideal, and look too good.
        anchored = {n: line for n, line in lines.items() if line[0].ranks == ranks[0]}
        flat = Curve("", ranks, [1] * len(ranks), "ideal")
        if group.is_weak:
            _add(scale_up, group, "Scale-up", _ratios(anchored, lambda *_: 1), flat)
            continue
        speed_ups = _ratios(anchored, lambda first, _: first.ranks)
        _add(speed_up, group, "Speed-up", speed_ups, Curve("", ranks, ranks, "ideal"))
        efficiencies = _ratios(anchored, lambda first, point: first.ranks / point.ranks)
        _add(efficiency, group, "Efficiency", efficiencies, flat)
        fastest = min((line[0] for line in lines.values()), key=lambda p: (p.ranks, p.seconds))
        base = lines[baseline][0] if baseline in lines else fastest
        if baseline is not None and baseline not in lines:
            versus.findings.append(
                f"With {group.name}, {baseline} has no run to serve as baseline."
            )
        label = f"Speed-up over {base.first.algorithm} on {base.ranks} rank{'s' * (base.ranks > 1)}"
        ideal = Curve("", ranks, [each / base.ranks for each in ranks], "ideal")
        _add(versus, group, label, _ratios(lines, lambda *_: 1, base), ideal)
    yield from (speed_up, versus, efficiency, scale_up)


def size_up(points: list[Point]) -> Exhibit:
    caption = f"With the ranks fixed: time over the time of the smallest table. {_WITHIN_CORES}"
    exhibit = Exhibit("size-up", "Size-up", caption)
    for key, least in (("rows", 0), ("rows_per_rank", 0), ("extra_columns", len(ATTRIBUTES))):
        for group in groups_along(points, key):
            values: Values = {
                name: [
                    (least + p.first.parameters[key], p.seconds.over(line[0].seconds)) for p in line
                ]
                for name, line in group.within_cores().items()
            }
            sizes = sorted({size for line in values.values() for size, _ in line})
            if len(sizes) > 1:
                ideal = Curve("", sizes, [size / sizes[0] for size in sizes], "ideal")
                _add(exhibit, group, "Relative time", values, ideal, key.removeprefix("extra_"))
    return exhibit


def phases(groups: list[Group]) -> Exhibit:
    caption = (
        "The mean over ranks, with the time in calls. The figure at a bar's end is the imbalance: "
        "the busiest rank's time outside calls, over the mean. * marks more ranks than cores."
    )
    exhibit = Exhibit("time-by-phase", "Time by phase", caption)
    for group in groups:
        points = [point for line in group.lines.values() for point in line]
        found = dict.fromkeys(name for p in points for name in p.first.per_rank[0].by_phase)
        names = [name for name in dict.fromkeys([*PHASES, *found]) if name in found]
        parts = {name: [_phase_seconds(point, name) for point in points] for name in names}
        notes = [f"{_imbalance(point, names):.2f}" for point in points]
        bars = [bar_name(point) + "*" * point.is_oversubscribed for point in points]
        label = "Seconds, by algorithm and ranks"
        exhibit.panels.append(BarPanel(group.name, label, bars, parts, notes))
        exhibit.table += [
            row_of(group, point)
            | {"phase": name, "seconds": parts[name][place], "imbalance": _imbalance(point, [name])}
            | {"more_ranks_than_cores": point.is_oversubscribed}
            for place, point in enumerate(points)
            for name in names
            if parts[name][place]
        ]
    return exhibit


def memory(groups: list[Group]) -> Exhibit:
    caption = "The largest rank's peak resident memory, with Python and its libraries."
    exhibit = Exhibit("memory", "Peak memory per rank", caption)
    for group in groups:
        curves = []
        for name, line in group.lines.items():
            peaks = [statistics.median(map(_peak_megabytes, point.runs)) for point in line]
            curves.append(Curve(name, [point.ranks for point in line], peaks))
            pairs = zip(line, peaks, strict=True)
            exhibit.table += [
                row_of(group, point) | {"peak_memory_bytes": round(peak * 1e6)}
                for point, peak in pairs
            ]
        exhibit.panels.append(
            LinePanel(group.name, "Ranks", "Peak memory (MB)", curves, log_y=False)
        )
    return exhibit


def projection(groups: list[Group], latency: float, bandwidth: float) -> Exhibit:
    caption = (
        f"Modelled, not measured: from the cost formulas, the time for each list entry on fewest "
        f"ranks, a latency of {latency * 1e6:.3g} µs and {bandwidth / 1e9:.3g} GB/s for each rank. "
        "It leaves out work that every rank repeats, imbalance and contention."
    )
    exhibit = Exhibit("projection", f"Modelled time on up to {MOST_RANKS:,} ranks", caption)
    for group in groups:
        curves = []
        for name, line in with_formulas(group.within_cores()).items():
            if name in BOUNDS:  # which are no estimate
                continue
            per_entry = seconds_per_entry(line[0].runs, line[0].shape)
            # The shape is from the most ranks, since a lone rank of `auto` may share no level.
            models = project(line[-1].runs[0], line[-1].shape, per_entry, latency, bandwidth)
            x, y = [float(each.ranks) for each in models], [each.seconds for each in models]
            measured = [float(point.ranks) for point in line], [p.seconds.median for p in line]
            curves += [Curve(name, x, y, "modelled"), Curve(name, *measured, "markers")]
            exhibit.table += [
                {"case": group.name, "algorithm": name, "ranks": each.ranks}
                | {"measured_ns_per_entry": 1e9 * per_entry}
                | {"modelled_seconds": each.seconds, "predicted_bytes": round(each.bytes)}
                | {f"modelled_{k}": v for k, v in each._asdict().items() if k.endswith("seconds")}
                for each in models
            ]
        if curves:
            title = f"Modelled: {group.name}"
            exhibit.panels.append(LinePanel(title, "Ranks", "Modelled fit time (s)", curves))
    return exhibit


def _ratios(
    lines: Lines, scale: Callable[[Point, Point], float], base: Point | None = None
) -> Values:
    """The base's time over each point's, times scale(base, point). By default a line's first."""
    values: Values = {}
    for name, line in lines.items():
        first = base or line[0]
        values[name] = [(p.ranks, first.seconds.over(p.seconds, scale(first, p))) for p in line]
    return values


def _add(
    exhibit: Exhibit, group: Group, label: str, values: Values, ideal: Curve, key: str = "ranks"
) -> None:
    curves = [
        Curve(
            name, [x for x, _ in line], [y.median for _, y in line], bounds=[y[1:] for _, y in line]
        )
        for name, line in values.items()
    ]
    x_label, log_y = key.replace("_", " ").capitalize(), max(ideal.y) > 8 * min(ideal.y)
    log_x = log_y or len(set(ideal.y)) == 1
    exhibit.panels.append(LinePanel(group.name, x_label, label, [*curves, ideal], log_x, log_y))
    exhibit.table += [
        {"case": group.name, "algorithm": name, "measure": label, "along": key, "at": x}
        | _cells("ratio", y)
        for name, line in values.items()
        for x, y in line
    ]


def _time_curve(line: list[Point]) -> Curve:
    return Curve(
        line[0].first.algorithm,
        [point.ranks for point in line],
        [point.seconds.median for point in line],
        bounds=[point.seconds[1:] for point in line],
        hollow=[point.is_oversubscribed for point in line],
    )


def _cells(name: str, interval: Interval) -> Row:
    return {name: interval.median, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _phase_seconds(point: Point, phase: str) -> float:
    return statistics.median(
        sum(rank.by_phase[phase].seconds for rank in run.per_rank if phase in rank.by_phase)
        / run.ranks
        for run in point.runs
    )


def _imbalance(point: Point, names: list[str]) -> float:
    def of_run(run: Run) -> float:
        busy = [
            sum(t.seconds - t.seconds_in_calls for n, t in rank.by_phase.items() if n in names)
            for rank in run.per_rank
        ]
        return max(busy) / statistics.mean(busy) if any(busy) else 1.0

    return statistics.median(map(of_run, point.runs))


def _peak_megabytes(run: Run) -> float:
    return max(rank.peak_memory_bytes for rank in run.per_rank) / 1e6
