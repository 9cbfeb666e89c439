"""Write the report's page, figures and tables."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from partree.data.csv_text import CsvText
from partree.errors import InputError
from partree.lab import records
from partree.lab.config import describe, varying_keys
from partree.lab.records import Presentation, Record, Run
from partree.lab.report import timing, traffic
from partree.lab.report.drawing import render
from partree.lab.report.exhibits import Exhibit, Row
from partree.lab.report.study import as_points, groups_along
from partree.outputs import write_bytes

_MOST_ROWS_SHOWN = 200


def write_report(
    folder: Path, history: list[Record], presentation: Presentation, raw_text: bool = False
) -> Path:
    current = list(records.latest(history).values())
    runs = [record for record in current if isinstance(record, Run)]
    algorithms: list[str] = list(dict.fromkeys(run.algorithm for run in runs))
    if runs and presentation.baseline not in (None, *(r.parameters["algorithm"] for r in current)):
        raise InputError(f"the baseline {presentation.baseline!r} is not among the results")
    sections = []
    for name in ("figures", "tables"):
        (folder / name).mkdir(exist_ok=True)
    for exhibit in _exhibits(runs, presentation):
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
        sections.append((exhibit, base64.b64encode(images["svg"]).decode()))

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("page.html").render(
        title=presentation.title,
        facts=_facts(current, runs),
        conflicts=records.hash_conflicts(history),
        failures=[(describe(each.parameters), each) for each in current if each.error],
        sections=sections,
        shown=_shown,
        most_rows=_MOST_ROWS_SHOWN,
    )
    write_bytes(folder / "report.html", page.encode())
    return folder / "report.html"


def _exhibits(runs: list[Run], presentation: Presentation) -> list[Exhibit]:
    points = as_points(runs)
    groups = groups_along(points, "ranks")
    latency, bandwidth = presentation.latency, presentation.bandwidth
    has_link = latency is not None and bandwidth is not None
    return [
        timing.time(groups),
        *timing.scaling(groups, presentation.baseline),
        timing.size_up(points),
        timing.phases(groups),
        timing.memory(groups),
        traffic.totals(groups),
        traffic.r_vs_d(groups),
        traffic.received(groups),
        traffic.by_phase(groups),
        traffic.by_level(groups),
        traffic.matrices(groups),
        traffic.disk(groups),
        timing.projection(groups if has_link else [], latency or 0, bandwidth or 1),
    ]


def _facts(current: list[Record], runs: list[Run]) -> dict[str, str]:
    def listed(items: Any) -> str:
        return "; ".join(dict.fromkeys(items))

    varying = varying_keys([record.parameters for record in current])
    fixed = {k: v for k, v in current[0].parameters.items() if k not in varying}
    cores: dict[str, int] = {}
    for host in (host for run in runs for host in run.hosts):
        cores[host.name] = max(host.cores, cores.get(host.name, 0))
    days = sorted(record.started[:10] for record in current)
    period = " to ".join(dict.fromkeys([days[0], days[-1]]))
    return {
        "Runs": f"{len(runs)} of {len(current)} finished, {period}",
        "Fixed": describe(fixed),
        "Hosts": listed(f"{name} ({count} cores)" for name, count in cores.items()),
        "MPI": listed(run.mpi for run in runs if run.ranks > 1),
        "Versions": listed(f"{k} {v}" for record in current for k, v in record.versions.items()),
        "Trees": listed(f"{run.tree.hash[:12]} ({run.tree.nodes:,} nodes)" for run in runs),
    }


def _as_csv(table: list[Row], text: CsvText) -> bytes:
    names = list(dict.fromkeys(name for row in table for name in row))
    return text.of_rows([names, *([row.get(name) for name in names] for row in table)])


def _shown(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int | float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return str(cell)
