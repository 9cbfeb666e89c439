"""Draw exhibits so that they survive greyscale: marker, dash and hatch say what colour says."""

import io
import math
import textwrap
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from partree.lab.report.exhibits import BarPanel, Curve, Exhibit, LinePanel, MatrixPanel

_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a file's name may have dollars in it
    "svg.hashsalt": "partree",  # so that the same results give the same files
}
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^DvPXh<>"
_DASHES: Any = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
# So that these look the same in every report.
_USUAL_ORDER = ("sprint", "sliq-r", "sliq-d", "auto", "scalparc", "rainforest", "boat")
_PARTS = {
    "setup": ("#f0e442", ""),
    "sample": ("#cc79a7", "||||"),
    "scan": ("#56b4e9", "----"),
    "find": ("#0072b2", ""),
    "lookup": ("#ffffff", "////"),
    "apply": ("#e69f00", "...."),
    "subtrees": ("#009e73", "\\\\\\\\"),
    "prune": ("#000000", ""),
    "read": ("#0072b2", ""),
    "written": ("#e69f00", "...."),
}
_OTHER_PART = ("#bbbbbb", "xxxx")


def render(exhibit: Exhibit, algorithms: list[str]) -> dict[str, bytes]:
    """The figure's files, by suffix."""
    order = list(dict.fromkeys([*_USUAL_ORDER, *algorithms]))
    count = len(exhibit.panels)
    across = min(count, 2 if count == 4 or isinstance(exhibit.panels[0], BarPanel) else 3)
    bars = max(len(p.bars) if isinstance(p, BarPanel) else 0 for p in exhibit.panels)
    down, size = math.ceil(count / across), (5.4, 1.2 + 0.24 * bars) if bars else (4.0, 3.1)
    with mpl.rc_context(_SETTINGS):
        width = max(size[0] * across, 5.4)
        figure = Figure((width, size[1] * down + 0.5), layout="constrained")
        legend: dict[str, Any] = {}
        for place, panel in enumerate(exhibit.panels, 1):
            axes = figure.add_subplot(down, across, place)
            axes.set_title(textwrap.fill(panel.title, 48))
            if isinstance(panel, LinePanel):
                _draw_lines(axes, panel, order)
            elif isinstance(panel, BarPanel):
                _draw_bars(axes, panel)
            else:
                _draw_matrix(axes, panel)
            handles, labels = axes.get_legend_handles_labels()
            legend = dict(zip(labels, handles, strict=True)) | legend
        if legend:
            place_of: Any = {
                "loc": "outside lower center",
                "ncols": min(len(legend), int(width / 1.7)),
            }
            figure.legend(legend.values(), legend, frameon=False, handlelength=3, **place_of)
        return {suffix: _saved(figure, suffix) for suffix in ("svg", "png")}


def _saved(figure: Figure, suffix: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=suffix, dpi=200, metadata={"Date": None} if suffix == "svg" else {})
    return file.getvalue()


def _draw_lines(axes: Axes, panel: LinePanel, order: list[str]) -> None:
    for curve in panel.curves:
        _draw_curve(axes, curve, order)
    if any(any(curve.hollow or ()) for curve in panel.curves):
        axes.plot([], [], "o", color="grey", mfc="white", label="more ranks than cores")
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.grid(color="#dddddd", linewidth=0.5)
    ticks = sorted({x for curve in panel.curves for x in curve.x})
    if panel.log_x:
        axes.set_xscale("log", base=2)
        axes.set_xticks(ticks[:: math.ceil(len(ticks) / 8)])
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if panel.log_y:
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
        axes.yaxis.set_major_locator(LogLocator(subs=tuple(steps)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(_plain_number))


def _draw_curve(axes: Axes, curve: Curve, order: list[str]) -> None:
    if curve.kind == "ideal":
        axes.plot(curve.x, curve.y, ":", color="grey", label="ideal")
        return
    index = order.index(curve.algorithm)
    colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
    kind = {"measured": "", "markers": ", measured"}.get(curve.kind, f", {curve.kind}")
    axes.plot(
        curve.x,
        curve.y,
        color=colour,
        linestyle="none" if curve.kind == "markers" else _DASHES[index % len(_DASHES)],
        linewidth=1.3,
        marker=marker if curve.kind in ("measured", "markers") else "",
        markersize=5,
        markevery=math.ceil(len(curve.x) / 24),
        label=curve.algorithm + kind,
    )
    if curve.bounds:
        lows, highs = zip(*curve.bounds, strict=True)
        axes.vlines(curve.x, lows, highs, colors=colour, linewidth=1)
    for x, y, is_hollow in zip(curve.x, curve.y, curve.hollow or (), strict=False):
        if is_hollow:
            axes.plot(x, y, marker, color=colour, mfc="white", markersize=5)


def _draw_bars(axes: Axes, panel: BarPanel) -> None:
    places, ends = range(len(panel.bars)), [0.0] * len(panel.bars)
    for phase, lengths in panel.parts.items():
        colour, hatch = _PARTS.get(phase, _OTHER_PART)
        look: Any = {"color": colour, "hatch": hatch, "edgecolor": "black", "linewidth": 0.4}
        axes.barh(places, lengths, left=ends, label=phase, **look)
        ends = [end + length for end, length in zip(ends, lengths, strict=True)]
    for place, end, note in zip(places, ends, panel.notes, strict=False):
        axes.text(end, place, f" {note}", va="center", fontsize=8)
    axes.set_yticks(places, panel.bars)
    axes.set_xticks([x for x in MaxNLocator(6).tick_values(0, max(ends)) if x <= 1.01 * max(ends)])
    axes.set(xlabel=panel.x_label, xlim=(0, 1.25 * max(ends) or 1), ylim=(len(ends) - 0.4, -0.6))


def _draw_matrix(axes: Axes, panel: MatrixPanel) -> None:
    image = axes.imshow(panel.megabytes, cmap="cividis", vmin=0)
    axes.set(xlabel="Receiving rank", ylabel="Sending rank")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    axes.figure.colorbar(image, ax=axes, label="MB")


def _plain_number(value: float, _: int) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= max(size, 1e4):
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
