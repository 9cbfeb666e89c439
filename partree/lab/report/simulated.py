"""The exhibits about simulated times. No measured time enters them."""

import statistics
from dataclasses import replace

from partree.export.captions import counted
from partree.lab.records import Run
from partree.lab.report.exhibits import Exhibit, LinePanel, Row
from partree.lab.report.findings import conclude, highest_ratio
from partree.lab.report.labels import cells, listed, number, row_of
from partree.lab.report.ratios import Values, curves_of, own_scaling, rank_counts, ratio_panel
from partree.lab.report.study import Group, Lines, Point, median_interval, sliq_pairs
from partree.lab.simulation.results import Simulated, Simulation

_METHOD = "Simulated, not measured: SimGrid replays each run's trace on the platform."
_SHORTEST = 1e-9  # seconds, so that a ratio is always defined
_MOST_ACROSS = 4


def replays_of(point: Point, simulation: Simulation) -> list[tuple[Run, Simulated]]:
    """Return the point's repeats that were simulated, each with its result."""
    return [
        (run, simulation.runs[run.trace])
        for run in point.runs
        if run.trace and run.trace in simulation.runs
    ]


def gaps(runs: list[Run], simulations: list[Simulation]) -> list[str]:
    """Return a sentence for each platform that lacks some of the traced runs."""
    traced = [run.trace for run in runs if run.trace]
    of_all = counted(len(traced), "traced run")
    return [
        f"{each.platform} has no simulated time for {lacking:,} of {of_all}."
        for each in simulations
        if (lacking := sum(name not in each.runs for name in traced))
    ]


def exhibits(groups: list[Group], simulations: list[Simulation]) -> list[Exhibit]:
    return [
        _times(groups, simulations),
        _scaling([group for group in groups if not group.is_weak], simulations, "speed-up"),
        _scaling([group for group in groups if group.is_weak], simulations, "scale-up"),
    ]


def _times(groups: list[Group], simulations: list[Simulation]) -> Exhibit:
    caption = (
        f"{_METHOD} Every simulated rank has a core of its own. "
        "tables/simulated-time.csv parts the mean rank's computing from its waiting and transfer."
    )
    exhibit = _side_by_side("time", caption, simulations)
    verdicts = []
    for group, simulation, lines in _simulated(groups, simulations):
        values: Values = {n: [(p.ranks, p.seconds) for p in line] for n, line in lines.items()}
        title, curves = panel_title(group, simulation), curves_of(values, "simulated")
        exhibit.panels.append(LinePanel(title, "Ranks", "Simulated fit time (s)", curves))
        exhibit.table += [
            row_of(group, point) | _time_cells(point, simulation)
            for line in lines.values()
            for point in line
        ]
        verdicts.append((group, _r_vs_d(simulation.platform, lines)))
    conclude(exhibit, "Simulated SLIQ/R against SLIQ/D", verdicts)
    return exhibit


def _scaling(groups: list[Group], simulations: list[Simulation], measure: str) -> Exhibit:
    fixed = "rows" if measure == "speed-up" else "rows per rank"
    caption = (
        f"{_METHOD} With the {fixed} fixed, against the same algorithm's simulated time on fewest "
        "ranks, which counts as ideal."
    )
    exhibit = _side_by_side(measure, caption, simulations)
    exhibit.shares_y_axis = True
    verdicts = []
    for group, simulation, lines in _simulated(groups, simulations):
        if len(rank_counts(lines)) < 2:
            continue
        values, ideal = own_scaling(lines, group.is_weak)
        title = panel_title(group, simulation)
        exhibit.panels.append(ratio_panel(title, exhibit.title, values, ideal, kind="simulated"))
        exhibit.table += [
            {"case": group.name, "algorithm": name, "ranks": ranks, "platform": simulation.platform}
            | cells(exhibit.name.replace("-", "_"), ratio)
            for name, line in values.items()
            for ranks, ratio in line
        ]
        if best := highest_ratio(values, f"simulated {measure}", ideal):
            verdicts.append((group, f"On {simulation.platform}, {best}"))
    conclude(exhibit, exhibit.title, verdicts)
    return exhibit


def panel_title(group: Group, simulation: Simulation) -> str:
    return f"Simulated on {simulation.platform}\n{group.name}"


def _side_by_side(measure: str, caption: str, simulations: list[Simulation]) -> Exhibit:
    """Start an empty exhibit with a column of panels for each platform."""
    across = len(simulations) if 1 < len(simulations) <= _MOST_ACROSS else None
    return Exhibit(f"simulated-{measure}", f"Simulated {measure}", caption, panels_across=across)


def _simulated(
    groups: list[Group], simulations: list[Simulation]
) -> list[tuple[Group, Simulation, Lines]]:
    """Return each group on each platform, as lines whose points have simulated seconds."""
    found = []
    for group in groups:
        for simulation in simulations:
            lines: Lines = {}
            for point in group.points:
                if replays := replays_of(point, simulation):
                    seconds = [max(each.simulated_seconds, _SHORTEST) for _, each in replays]
                    replayed = replace(point, seconds=median_interval(seconds))
                    lines.setdefault(point.first.algorithm, []).append(replayed)
            if lines:
                found.append((group, simulation, lines))
    return found


def _time_cells(point: Point, simulation: Simulation) -> Row:
    results = [result for _, result in replays_of(point, simulation)]
    computing = statistics.median(each.computing_seconds for each in results)
    return {
        "platform": simulation.platform,
        "simulated_hosts": max(each.hosts for each in results),
        "repeats": len(results),
        **cells("simulated_seconds", point.seconds),
        "simulated_computing_seconds": computing,
        "simulated_waiting_and_transfer_seconds": max(point.seconds.median - computing, 0),
    }


def _r_vs_d(platform: str, lines: Lines) -> str:
    """Say on how many ranks SLIQ/D beats SLIQ/R, or return "" if the lines lack either."""
    if not (pairs := sliq_pairs(lines)):
        return ""
    wins = [(r, d) for r, d in pairs if d.seconds.median < r.seconds.median]
    replicated, distributed = (wins or pairs)[-1]
    if wins:
        verdict = f"beats SLIQ/R on {listed((r.ranks for r, _ in wins), len(wins))} ranks"
    else:
        verdict = f"never beats SLIQ/R up to {replicated.ranks} ranks"
    return (
        f"Simulated on {platform}, SLIQ/D {verdict}: it takes "
        f"{number(distributed.seconds.median)} s against {number(replicated.seconds.median)} s "
        f"on {replicated.ranks} ranks."
    )
