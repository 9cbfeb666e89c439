"""What a figure shows, apart from how it is drawn."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Row = dict[str, Any]


@dataclass(frozen=True)
class Curve:
    """A measured curve has markers. A modelled one has none, and an ideal is a grey guide."""

    algorithm: str
    x: list[float]
    y: list[float]
    kind: Literal["measured", "markers", "formula", "bound", "modelled", "ideal"] = "measured"
    bounds: list[tuple[float, float]] | None = None
    hollow: list[bool] | None = None  # more ranks than cores


@dataclass(frozen=True)
class LinePanel:
    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    log_x: bool = True
    log_y: bool = True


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


Panel = LinePanel | BarPanel | MatrixPanel


@dataclass
class Exhibit:
    """One figure with its table. It is left out of the page if it has no panel."""

    name: str
    title: str
    caption: str
    panels: list[Panel] = field(default_factory=list)
    table: list[Row] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
