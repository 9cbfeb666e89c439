"""Write the report's page, figures and tables."""

import base64
from pathlib import Path

import jinja2

from partree.data.writers.csv_text import CsvText
from partree.errors import InputError
from partree.lab import records
from partree.lab.config import describe
from partree.lab.records import Presentation, Record, Run
from partree.lab.report import activity, crossover, projected, simulated, timing, traffic
from partree.lab.report.drawing import render
from partree.lab.report.exhibits import Exhibit, Row
from partree.lab.report.findings import checks
from partree.lab.report.labels import number
from partree.lab.report.provenance import facts
from partree.lab.report.simulation_error import simulation_error
from partree.lab.report.study import as_points, groups_along
from partree.lab.report.timeline import timeline
from partree.lab.simulation.results import Simulation, read_simulations
from partree.outputs import write_bytes

_MOST_ROWS_SHOWN = 200


def write_report(
    folder: Path, history: list[Record], presentation: Presentation, raw_text: bool = False
) -> Path:
    """Write the report into a sweep's folder, and return the path of its page.

    `history` has every record, even of runs that were later tried again.
    """
    current = list(records.latest(history).values())
    runs = [record for record in current if isinstance(record, Run)]
    algorithms: list[str] = list(dict.fromkeys(run.algorithm for run in runs))
    if runs and presentation.baseline not in (None, *(r.parameters["algorithm"] for r in current)):
        raise InputError(f"the baseline {presentation.baseline!r} is not among the results")
    simulations = read_simulations(folder)
    sections = []
    for name in ("figures", "tables"):
        (folder / name).mkdir(exist_ok=True)
    for exhibit in _exhibits(folder, runs, simulations, presentation):
        table = folder / "tables" / f"{exhibit.name}.csv"
        figures = {end: folder / "figures" / f"{exhibit.name}.{end}" for end in ("svg", "png")}
        if not exhibit.panels:  # an earlier report's files would be stale
            for path in (table, *figures.values()):
                path.unlink(missing_ok=True)
            continue
        images = render(exhibit, algorithms)
        for suffix, path in figures.items():
            write_bytes(path, images[suffix])
        write_bytes(table, _as_csv(exhibit.table, CsvText(str(table), raw_text=raw_text)))
        sections.append((exhibit, base64.b64encode(images["embedded"]).decode()))

    conflicts, gaps = records.hash_conflicts(history), simulated.gaps(runs, simulations)
    headlines = [("runs", each) for each in checks(current, conflicts, gaps)]
    headlines += [(each.name, each.headline) for each, _ in sections if each.headline]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("page.html").render(
        title=presentation.title,
        headlines=headlines,
        facts=facts(current, runs, simulations),
        conflicts=conflicts,
        gaps=gaps,
        failures=[(describe(each.parameters), each) for each in current if each.error],
        sections=sections,
        shown=_shown,
        most_rows=_MOST_ROWS_SHOWN,
    )
    write_bytes(folder / "report.html", page.encode())
    return folder / "report.html"


def _exhibits(
    folder: Path, runs: list[Run], simulations: list[Simulation], presentation: Presentation
) -> list[Exhibit]:
    points = as_points(runs)
    groups = groups_along(points, "ranks")
    latency, bandwidth = presentation.latency, presentation.bandwidth
    has_link = latency is not None and bandwidth is not None
    return [
        timing.time(groups),
        *timing.scaling(groups, presentation.baseline),
        timing.size_up(points),
        timing.phases(groups),
        activity.activity(groups),
        timeline(folder, groups),
        timing.memory(groups),
        traffic.received(groups),
        crossover.r_vs_d(groups),
        traffic.totals(groups),
        traffic.by_phase(groups),
        traffic.by_level(groups),
        traffic.matrices(groups),
        traffic.disk(groups),
        *projected.exhibits(groups if has_link else [], latency or 0, bandwidth or 1),
        *simulated.exhibits(groups, simulations),
        simulation_error(groups, simulations),
    ]


def _as_csv(table: list[Row], text: CsvText) -> bytes:
    names = list(dict.fromkeys(name for row in table for name in row))
    return text.of_rows([names, *([row.get(name) for name in names] for row in table)])


def _shown(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int | float):
        return number(cell)
    return str(cell)
