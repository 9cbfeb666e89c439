"""The exhibits about bytes, which are the same however many cores the ranks had."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from partree.lab.costs.formulas import BOUNDS, predict, predicted_bytes
from partree.lab.report.exhibits import BarPanel, Curve, Exhibit, Headline, LinePanel, MatrixPanel
from partree.lab.report.findings import conclude, sends_least
from partree.lab.report.labels import PHASES, bar_name, row_of
from partree.lab.report.study import Group, Lines, Point, with_formulas

MB = 1e6


def totals(groups: list[Group]) -> Exhibit:
    caption = "Markers are metered. Lines come from the cost formulas, which never read the meter."
    exhibit = Exhibit("bytes", "Measured against predicted bytes", caption)
    for group, lines in _parallel(groups):
        curves = []
        for name, line in with_formulas(lines).items():
            ranks = [float(point.ranks) for point in line]
            metered = [point.first.communication.bytes for point in line]
            formula = [predicted_bytes(name, point.shape, point.ranks) for point in line]
            curves.append(Curve(name, ranks, [each / MB for each in metered], "markers"))
            curves.append(Curve(name, ranks, [each / MB for each in formula], _kind(name)))
            exhibit.table += [
                row_of(group, point)
                | {"bytes": sent, "predicted_bytes": round(expected)}
                | {"error_percent": 100 * (expected / sent - 1), "predicted_by": _kind(name)}
                for point, sent, expected in zip(line, metered, formula, strict=True)
            ]
        if curves:
            exhibit.panels.append(LinePanel(group.name, "Ranks", "Sent by all ranks (MB)", curves))
    if exact := [row for row in exhibit.table if row["algorithm"] not in BOUNDS]:
        worst = math.ceil(100 * max(abs(row["error_percent"]) for row in exact)) / 100
        verdict = f"The formulas are within {worst:g}% of the meter."
        exhibit.findings.append(verdict)
        exhibit.headline = Headline("Error in bytes", [verdict])
    for name in sorted(BOUNDS.intersection(row["algorithm"] for row in exhibit.table)):
        exhibit.findings.append(f"The formula of {name} is an upper bound, not an estimate.")
    return exhibit


def received(groups: list[Group]) -> Exhibit:
    caption = "The mean over ranks. In weak scaling, a flat line is an algorithm that scales."
    exhibit = Exhibit("bytes-per-rank", "Bytes received per rank", caption)
    for group, lines in _parallel(groups):
        curves = []
        for name, line in lines.items():
            means = [point.first.communication.bytes / point.ranks for point in line]
            curves.append(Curve(name, [point.ranks for point in line], [m / MB for m in means]))
            exhibit.table += [
                row_of(group, point)
                | {"mean_bytes_received": round(mean)}
                | {"most_bytes_received": max(rank.bytes_received for rank in point.first.per_rank)}
                for point, mean in zip(line, means, strict=True)
            ]
        exhibit.panels.append(LinePanel(group.name, "Ranks", "Received per rank (MB)", curves))
    conclude(exhibit, "Sends least", [(group, sends_least(group)) for group in groups])
    return exhibit


def by_phase(groups: list[Group]) -> Exhibit:
    caption = "Each phase's share of a run's bytes. The total is at the bar's end."
    exhibit = Exhibit("bytes-by-phase", "Bytes by phase", caption)
    for group, lines in _parallel(groups):
        points = [point for line in lines.values() for point in line]
        sent = [point.first.communication for point in points]
        found = {name for each in sent for name in each.by_phase}
        parts = {
            name: [
                100 * s.by_phase[name].bytes / s.bytes if name in s.by_phase else 0 for s in sent
            ]
            for name in dict.fromkeys([*PHASES, *sorted(found)])
            if name in found
        }
        notes = [f"{each.bytes / MB:,.1f} MB" for each in sent]
        label = "Share of bytes (%)"
        exhibit.panels.append(
            BarPanel(group.name, label, list(map(bar_name, points)), parts, notes)
        )
        exhibit.table += [
            row_of(group, point) | {"phase": name, "bytes": traffic.bytes}
            for point in points
            for name, traffic in point.first.communication.by_phase.items()
        ]
    return exhibit


def by_level(groups: list[Group]) -> Exhibit:
    caption = (
        "On the most ranks that were run, without the sort or the subtrees of auto. "
        "The last level applies nothing."
    )
    exhibit = Exhibit("bytes-by-level", "Bytes by level", caption)
    for group in groups:
        curves = []
        widest = {n: p for n, p in group.widest().items() if p.first.shape and p.shape.levels}
        for name, point in widest.items():
            metered = [level.bytes for level in point.first.communication.by_level]
            formula, levels = _level_formula(point), list(map(float, range(len(metered))))
            curves.append(Curve(name, levels, [each / MB for each in metered], "markers"))
            curves.append(Curve(name, levels, [each / MB for each in formula], _kind(name)))
            exhibit.table += [
                row_of(group, point)
                | {"level": level, "bytes": sent, "predicted_bytes": round(formula[level])}
                for level, sent in enumerate(metered)
            ]
        if curves:
            ranks = "/".join(map(str, dict.fromkeys(point.ranks for point in widest.values())))
            title, label = f"{group.name}; {ranks} ranks", "Sent by all ranks (MB)"
            exhibit.panels.append(LinePanel(title, "Level", label, curves, log_x=False))
    return exhibit


def matrices(groups: list[Group]) -> Exhibit:
    caption = "The bytes that each rank sent to each other one, on the most ranks that were run."
    exhibit = Exhibit("traffic-matrix", "Traffic between ranks", caption)
    for group in groups:
        for name, point in group.widest().items():
            sent = np.array([rank.bytes_sent_to for rank in point.first.per_rank])
            exhibit.panels.append(MatrixPanel(f"{name}; {group.name}", sent / MB))
            exhibit.table += [
                row_of(group, point) | {"sender": pair[0], "receiver": pair[1], "bytes": int(size)}
                for pair, size in np.ndenumerate(sent)
            ]
    return exhibit


def disk(groups: list[Group]) -> Exhibit:
    caption = (
        "What all ranks read from and wrote to their scratch files, after loading. Passes are "
        "the bytes read, over the size of the table."
    )
    exhibit = Exhibit("disk", "Bytes read and written", caption)
    for group in groups:
        points = [point for point in group.points if point.first.io.on_disk]
        if not points:
            continue
        moved = [point.first.io for point in points]
        parts = {
            "read": [each.bytes_read / MB for each in moved],
            "written": [each.bytes_written / MB for each in moved],
        }
        notes, label = [f"{each.passes:.1f} passes" for each in moved], "MB"
        bars = list(map(bar_name, points))
        exhibit.panels.append(BarPanel(group.name, label, bars, parts, notes))
        exhibit.table += [
            row_of(group, point)
            | {"bytes_read": io.bytes_read, "bytes_written": io.bytes_written, "passes": io.passes}
            for point, io in zip(points, moved, strict=True)
        ]
    return exhibit


def _kind(algorithm: str) -> Literal["bound", "formula"]:
    return "bound" if algorithm in BOUNDS else "formula"


def _parallel(groups: list[Group]) -> Iterator[tuple[Group, Lines]]:
    """Yield each group with its points on several ranks, since one rank sends nothing."""
    for group in groups:
        if names := group.widest():
            yield group, {name: [p for p in group.lines[name] if p.ranks > 1] for name in names}


def _level_formula(point: Point) -> list[float]:
    """Return the bytes that the point's formula predicts for each level."""
    by_level = [0.0] * len(point.first.communication.by_level)
    for cost in predict(point.first.algorithm, point.shape, point.ranks):
        if cost.level is not None:
            by_level[cost.level] += cost.bytes
    return by_level
