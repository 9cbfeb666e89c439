"""The exhibits about time and memory."""

import statistics
from collections.abc import Iterator

from partree.data.agrawal import ATTRIBUTES
from partree.export.captions import counted
from partree.lab.records import Run
from partree.lab.report.exhibits import BarPanel, Curve, Exhibit, LinePanel
from partree.lab.report.findings import conclude, fastest, highest_ratio
from partree.lab.report.labels import PHASES, cells, row_of, timed_bar_name
from partree.lab.report.ratios import Values, own_scaling, rank_counts, ratio_panel, ratios
from partree.lab.report.study import Group, Point, groups_along

_WITHIN_CORES = "Runs with more ranks than cores are left out."


def time(groups: list[Group]) -> Exhibit:
    caption = (
        "The slowest rank's time from rows in memory to the pruned tree. Where ranks outnumber "
        "cores they take turns, so those times say nothing about scaling. Points are medians of "
        "the repeats, and vertical bars show their spread."
    )
    exhibit = Exhibit("time", "Time", caption)
    for group in groups:
        curves = [_time_curve(line) for line in group.lines.values()]
        exhibit.panels.append(LinePanel(group.name, "Ranks", "Fit time (s)", curves))
        exhibit.table += [
            row_of(group, point)
            | {"rows": point.first.rows, "repeats": len(point.runs)}
            | cells("seconds", point.seconds)
            | {"more_ranks_than_cores": point.is_oversubscribed}
            for line in group.lines.values()
            for point in line
        ]
    conclude(exhibit, "Fastest", [(group, fastest(group)) for group in groups])
    return exhibit


def scaling(groups: list[Group], baseline: str | None) -> Iterator[Exhibit]:
    """Yield the exhibits of speed-up, speed-up against a baseline, efficiency and scale-up."""
    own = "against the same algorithm on its fewest ranks, where that run counts as ideal."
    speed_up = Exhibit("speed-up", "Speed-up", f"With the rows fixed, {own} {_WITHIN_CORES}")
    efficiency = Exhibit(
        "efficiency", "Efficiency", f"Speed-up for each rank, {own} {_WITHIN_CORES}"
    )
    caption = f"With the rows fixed, against one run that the axis names. {_WITHIN_CORES}"
    versus = Exhibit("baseline", "Speed-up against a baseline", caption)
    caption = "With the rows per rank fixed: the time on fewest ranks over the time on more."
    scale_up = Exhibit("scale-up", "Scale-up", f"{caption} {_WITHIN_CORES}")
    speed_ups, scale_ups = [], []
    for group in groups:
        lines = group.within_cores()
        ranks = rank_counts(lines)
        if len(ranks) < 2:
            continue
        values, ideal = own_scaling(lines, group.is_weak)
        if group.is_weak:
            _add_ratios(scale_up, group, "Scale-up", values, ideal)
            scale_ups.append((group, highest_ratio(values, "scale-up", ideal)))
            continue
        _add_ratios(speed_up, group, "Speed-up", values, ideal)
        speed_ups.append((group, highest_ratio(values, "speed-up", ideal)))
        anchored = {name: lines[name] for name in values}
        efficiencies = ratios(anchored, lambda first, point: first.ranks / point.ranks)
        _add_ratios(
            efficiency,
            group,
            "Efficiency",
            efficiencies,
            Curve("", ranks, [1] * len(ranks), "ideal"),
        )
        quickest = min((line[0] for line in lines.values()), key=lambda p: (p.ranks, p.seconds))
        base = lines[baseline][0] if baseline in lines else quickest
        if baseline is not None and baseline not in lines:
            versus.findings.append(
                f"With {group.name}, {baseline} has no run to serve as baseline."
            )
        label = f"Speed-up over {base.first.algorithm} on {counted(base.ranks, 'rank')}"
        ideal = Curve("", ranks, [each / base.ranks for each in ranks], "ideal")
        _add_ratios(versus, group, label, ratios(lines, lambda *_: 1, base), ideal)
    conclude(speed_up, "Speed-up", speed_ups)
    conclude(scale_up, "Scale-up", scale_ups)
    yield from (speed_up, versus, efficiency, scale_up)


def size_up(points: list[Point]) -> Exhibit:
    """Show how the time grows with the rows or the columns, on a fixed number of ranks."""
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
                _add_ratios(
                    exhibit, group, "Relative time", values, ideal, key.removeprefix("extra_")
                )
    return exhibit


def phases(groups: list[Group]) -> Exhibit:
    caption = (
        "Mean time per rank, including MPI calls. Imbalance is the busiest rank's time "
        "outside calls, over the mean: 1 is an even load. * marks more ranks than cores."
    )
    exhibit = Exhibit("time-by-phase", "Time by phase", caption)
    for group in groups:
        points = group.points
        found = dict.fromkeys(name for p in points for name in p.first.per_rank[0].by_phase)
        names = [name for name in dict.fromkeys([*PHASES, *found]) if name in found]
        parts = {name: [_phase_seconds(point, name) for point in points] for name in names}
        notes = [f"imbalance {_imbalance(point, names):.2f}" for point in points]
        bars = list(map(timed_bar_name, points))
        exhibit.panels.append(BarPanel(group.name, "Seconds", bars, parts, notes))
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


def _add_ratios(
    exhibit: Exhibit, group: Group, label: str, values: Values, ideal: Curve, key: str = "ranks"
) -> None:
    """Add a group's ratios to an exhibit, as a panel and as rows of its table."""
    exhibit.panels.append(ratio_panel(group.name, label, values, ideal, key))
    exhibit.table += [
        {"case": group.name, "algorithm": name, "measure": label, "along": key, "at": x}
        | cells("ratio", y)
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


def _phase_seconds(point: Point, phase: str) -> float:
    """Return a phase's seconds: the mean over ranks, and the median of that over repeats."""
    return statistics.median(
        sum(rank.by_phase[phase].seconds for rank in run.per_rank if phase in rank.by_phase)
        / run.ranks
        for run in point.runs
    )


def _imbalance(point: Point, names: list[str]) -> float:
    """Return the busiest rank's time outside calls over the mean rank's, in the phases `names`."""

    def of_run(run: Run) -> float:
        busy = [
            sum(t.seconds - t.seconds_in_calls for n, t in rank.by_phase.items() if n in names)
            for rank in run.per_rank
        ]
        return max(busy) / statistics.mean(busy) if any(busy) else 1.0

    return statistics.median(map(of_run, point.runs))


def _peak_megabytes(run: Run) -> float:
    return max(rank.peak_memory_bytes for rank in run.per_rank) / 1e6
