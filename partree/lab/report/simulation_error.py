"""The one exhibit in which simulated times meet measured ones."""

import statistics

from partree.lab.report.exhibits import Exhibit, Headline, Row
from partree.lab.report.findings import first_lines
from partree.lab.report.labels import row_of
from partree.lab.report.simulated import panel_title, replays_of
from partree.lab.report.study import Group, Point
from partree.lab.report.time_errors import error_panel, error_percent, error_range
from partree.lab.simulation.results import Simulation

_CONDITION = "This is the simulation's error only if the platform describes the hosts of the runs."


def simulation_error(groups: list[Group], simulations: list[Simulation]) -> Exhibit:
    caption = (
        "For runs that were simulated with the processor and the number of hosts that they really "
        f"had. {_CONDITION} With more ranks than cores, the measured ranks took turns and the "
        "simulated ones did not, so those runs are no test."
    )
    exhibit = Exhibit("simulation-error", "Simulated against measured time", caption)
    for group in groups:
        for simulation in simulations:
            rows = [row for point in group.points if (row := _compared(group, point, simulation))]
            if rows:
                exhibit.panels.append(
                    error_panel(panel_title(group, simulation), rows, "simulated")
                )
                exhibit.table += rows
    tests = [row for row in exhibit.table if not row["more_ranks_than_cores"]]
    for platform in dict.fromkeys(row["platform"] for row in tests):
        errors = error_range([row for row in tests if row["platform"] == platform])
        exhibit.findings.append(
            f"Times simulated on {platform} differ from measured ones by {errors}."
        )
    if tests:
        exhibit.headline = Headline("Simulation's error", first_lines(exhibit.findings), _CONDITION)
    return exhibit


def _compared(group: Group, point: Point, simulation: Simulation) -> Row | None:
    """Return a point's measured and simulated times, if a repeat was simulated as it ran."""
    alike = [
        (run, result)
        for run, result in replays_of(point, simulation)
        if result.is_same_processor and result.hosts == len(run.hosts)
    ]
    if not alike:
        return None
    measured = statistics.median(run.seconds.fit for run, _ in alike)
    simulated = statistics.median(result.simulated_seconds for _, result in alike)
    return row_of(group, point) | {
        "platform": simulation.platform,
        "measured_seconds": measured,
        "simulated_seconds": simulated,
        "error_percent": error_percent(simulated, measured),
        "more_ranks_than_cores": any(run.is_oversubscribed for run, _ in alike),
    }
