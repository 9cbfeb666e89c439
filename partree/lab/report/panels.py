"""Draw one panel. Marker, dash and hatch say what colour says, so that it survives greyscale."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from partree.lab.report.exhibits import (
    TRANSFER,
    WAITING,
    BarPanel,
    Curve,
    LinePanel,
    MatrixPanel,
    Panel,
    TimelinePanel,
)

_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^DvPXh<>"
_DASHES: Any = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
# The colour and hatch of each part of a bar.
_PARTS = {
    "setup": ("#f0e442", ""),
    "sample": ("#cc79a7", "||||"),
    "scan": ("#56b4e9", "----"),
    "find": ("#0072b2", ""),
    "lookup": ("#ffffff", "////"),
    "apply": ("#e69f00", "...."),
    "subtrees": ("#009e73", "\\\\\\\\"),
    "prune": ("#000000", ""),
    "trees": ("#d55e00", ""),
    "out-of-bag": ("#cc79a7", "++++"),
    "computing": ("#0072b2", ""),
    WAITING: ("#dddddd", ""),
    TRANSFER: ("#8b1a1a", ""),
    "read": ("#0072b2", ""),
    "written": ("#e69f00", "...."),
}
_OTHER_PART = ("#999999", "xxxx")
_UNHATCHED = {"lookup": "#8e7cc3"}  # a timeline's slices are too thin for a hatch
_MOST_RANKS_RULED = 32


def draw_panel(axes: Axes, panel: Panel, order: list[str]) -> None:
    """Draw a panel of any kind.

    An algorithm's place in `order` picks its colour, marker and dash.
    """
    if isinstance(panel, LinePanel):
        _draw_lines(axes, panel, order)
    elif isinstance(panel, BarPanel):
        _draw_bars(axes, panel)
    elif isinstance(panel, MatrixPanel):
        _draw_matrix(axes, panel)
    else:
        _draw_timeline(axes, panel)


def _draw_lines(axes: Axes, panel: LinePanel, order: list[str]) -> None:
    for curve in panel.curves:
        _draw_curve(axes, curve, order)
    if any(any(curve.hollow or ()) for curve in panel.curves):
        axes.plot([], [], "o", color="grey", mfc="white", label="more ranks than cores")
    for label, x in panel.marks.items():
        axes.axvline(x, color="#555555", linewidth=0.8)
        place: Any = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        axes.annotate(label, (x, 0), (3, 4), fontsize=8, **place)
    axes.set_xlabel(f"{panel.x_label}, log scale" if panel.log_x else panel.x_label)
    axes.set_ylabel(f"{panel.y_label}, log scale" if panel.log_y else panel.y_label)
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
    elif all(y >= 0 for curve in panel.curves for y in curve.y):
        axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(_plain_number))


def _draw_curve(axes: Axes, curve: Curve, order: list[str]) -> None:
    if curve.kind == "ideal":
        axes.plot(curve.x, curve.y, ":", color="grey", label=curve.algorithm or "ideal")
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
        marker=marker if curve.kind in ("measured", "simulated", "markers") else "",
        markersize=5,
        markevery=math.ceil(len(curve.x) / 24),
        label=curve.algorithm + kind,
    )
    if curve.bounds and any(low < high for low, high in curve.bounds):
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
    axes.set(xlabel=panel.x_label, xlim=(0, 1.4 * max(ends) or 1), ylim=(len(ends) - 0.4, -0.6))


def _draw_matrix(axes: Axes, panel: MatrixPanel) -> None:
    image = axes.imshow(panel.megabytes, cmap="cividis", vmin=0)
    axes.set(xlabel="Receiving rank", ylabel="Sending rank")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    axes.figure.colorbar(image, ax=axes, label="Sent (MB)")


def _draw_timeline(axes: Axes, panel: TimelinePanel) -> None:
    """Draw the timeline as an image, whose size does not depend on the number of events."""
    colours = [_UNHATCHED.get(name, _PARTS.get(name, _OTHER_PART)[0]) for name in panel.states]
    for state, colour in zip(panel.states, colours, strict=True):
        label = state if state in (WAITING, TRANSFER) else f"computing: {state}"
        axes.fill([], [], color=colour, label=label)
    palette = np.array([to_rgb(colour) for colour in [*colours, "white"]])
    extent = (0, panel.seconds, panel.ranks - 0.5, -0.5)
    axes.imshow(palette[panel.cells], aspect="auto", interpolation="none", extent=extent)
    if panel.ranks <= _MOST_RANKS_RULED:
        axes.hlines(np.arange(1, panel.ranks) - 0.5, 0, panel.seconds, "white", linewidth=0.6)
    axes.set(xlabel="Measured time since the fit began (s)", ylabel="Rank")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))


def _plain_number(value: float, _: int) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= max(size, 1e4):
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
