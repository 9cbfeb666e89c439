"""What a figure shows, apart from how it is drawn.

An *exhibit* is one section of the report: a figure made of *panels*, a table, and findings.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Row = dict[str, Any]
CurveKind = Literal["measured", "simulated", "markers", "formula", "bound", "modelled", "ideal"]
WAITING, TRANSFER = "waiting for slower ranks", "transfer"


@dataclass(frozen=True)
class Curve:
    """One line of a panel. `kind` decides its look: an "ideal" is a grey guide."""

    algorithm: str  # or what a guide shows, if that is not the ideal
    x: list[float]
    y: list[float]
    kind: CurveKind = "measured"
    bounds: list[tuple[float, float]] | None = None  # each point's error bar
    hollow: list[bool] | None = None  # whether each point had more ranks than cores


@dataclass(frozen=True)
class LinePanel:
    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    log_x: bool = True
    log_y: bool = True
    marks: dict[str, float] = field(default_factory=dict)  # by label: the x of a vertical line


@dataclass(frozen=True)
class BarPanel:
    title: str
    x_label: str
    bars: list[str]
    parts: dict[str, list[float]]  # by phase: a length for each bar
    notes: list[str] = field(default_factory=list)  # at the bars' ends


@dataclass(frozen=True)
class MatrixPanel:
    title: str
    megabytes: NDArray[np.float64]  # (sender, receiver)


@dataclass(frozen=True)
class TimelinePanel:
    title: str
    seconds: float
    ranks: int
    states: list[str]  # the phases of computing, WAITING and TRANSFER
    cells: NDArray[np.int64]  # (sampled rank, instant): an index of `states`, or -1 outside the fit


Panel = LinePanel | BarPanel | MatrixPanel | TimelinePanel


class Headline(NamedTuple):
    """One of the findings that open the page."""

    topic: str
    lines: list[str]
    scope: str = ""  # the case that it is about
    is_problem: bool = False


@dataclass
class Exhibit:
    """One figure with its table. It is left out of the page if it has no panel."""

    name: str
    title: str
    caption: str
    panels: list[Panel] = field(default_factory=list)
    table: list[Row] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    headline: Headline | None = None
    traces: list[str] = field(default_factory=list)  # the names of those that it is drawn from
    panels_across: int | None = None  # where each column of panels has a meaning
    shares_y_axis: bool = False
