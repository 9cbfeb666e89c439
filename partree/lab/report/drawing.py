"""Lay an exhibit's panels out as one figure, and save it."""

import io
import math
import textwrap
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from partree.lab.report.exhibits import TRANSFER, WAITING, BarPanel, Exhibit, TimelinePanel
from partree.lab.report.panels import draw_panel

_SETTINGS: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # equally wide; an SVG names them for each text
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a file's name may have dollars in it
    "svg.fonttype": "none",  # text stays text, which is smaller and can be searched
    "svg.hashsalt": "partree",  # so that the same results give the same files
}
# An algorithm's place picks its colour and marker, so these look the same in every report.
_USUAL_ORDER = ("sprint", "sliq-r", "sliq-d", "auto", "scalparc", "rainforest", "boat")
# Sizes are in inches.
_LEAST_WIDTH = 5.4
_MARGIN = 0.1
_TITLE_HEIGHT = 0.3
_CAPTION_LINE_HEIGHT = 0.145
_LETTER_WIDTH = 0.066  # at 8 points, with some to spare


def render(exhibit: Exhibit, algorithms: list[str]) -> dict[str, bytes]:
    """Return the "svg" and "png" files, and an "embedded" SVG with no heading, for the page."""
    with mpl.rc_context(_SETTINGS):
        figure = _figure(exhibit, list(dict.fromkeys([*_USUAL_ORDER, *algorithms])))
        embedded = _saved(figure, "svg")
        figure.set_layout_engine(None)  # laying out is slow, and once is enough
        whole = _add_heading(figure, exhibit)
        return {"embedded": embedded} | {end: _saved(figure, end, whole) for end in ("svg", "png")}


def _figure(exhibit: Exhibit, order: list[str]) -> Figure:
    across, panel_width, panel_height = _grid(exhibit)
    down, width = math.ceil(len(exhibit.panels) / across), max(panel_width * across, _LEAST_WIDTH)
    figure = Figure((width, panel_height * down + 0.5), layout="constrained")
    legend: dict[str, Any] = {}
    for place, panel in enumerate(exhibit.panels, 1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(_wrapped(panel.title, width / across - 0.8))
        draw_panel(axes, panel, order)
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    if exhibit.shares_y_axis:
        _share_y_limits(figure.axes)
    if legend:
        entry_width = 0.6 + _LETTER_WIDTH * max(map(len, legend))
        columns = max(1, min(len(legend), int(width / entry_width)))
        look: Any = {"loc": "outside lower center", "frameon": False, "handlelength": 3}
        labels = sorted(legend, key=lambda label: label in (WAITING, TRANSFER))
        figure.legend([legend[label] for label in labels], labels, ncols=columns, **look)
    return figure


def _grid(exhibit: Exhibit) -> tuple[int, float, float]:
    """Return the number of panels in a row, and each one's width and height."""
    panels = exhibit.panels
    if ranks := [panel.ranks for panel in panels if isinstance(panel, TimelinePanel)]:
        return 1, 10, min(1.2 + 0.1 * max(ranks), 2.8)
    if bars := [len(panel.bars) for panel in panels if isinstance(panel, BarPanel)]:
        return min(len(panels), 2), 6, 1.2 + 0.24 * max(bars)
    return min(len(panels), exhibit.panels_across or (2 if len(panels) == 4 else 3)), 4, 3.1


def _share_y_limits(all_axes: list[Axes]) -> None:
    for scale in ("linear", "log"):
        alike = [axes for axes in all_axes if axes.get_yscale() == scale]
        limits = [limit for axes in alike for limit in axes.get_ylim()]
        for axes in alike:
            axes.set_ylim(min(limits), max(limits))


def _add_heading(figure: Figure, exhibit: Exhibit) -> Bbox:
    """Write the title and caption above the figure's top edge. Returns the box that holds all."""
    width, height = figure.get_size_inches()
    caption = _wrapped(exhibit.caption, width - 2 * _MARGIN)
    caption_top = height + _MARGIN + _CAPTION_LINE_HEIGHT * len(caption.splitlines())
    title_top = caption_top + _TITLE_HEIGHT
    left = _MARGIN / width
    figure.text(left, title_top / height, exhibit.title, va="top", size=12, weight="bold")
    figure.text(left, caption_top / height, caption, va="top", size=8, color="#333333")
    return Bbox.from_extents(0, 0, width, title_top + _MARGIN)


def _wrapped(text: str, inches: float) -> str:
    """Wrap text to a width, and replace control characters, which an SVG cannot hold."""
    lines = ("".join(c if c.isprintable() else " " for c in line) for line in text.split("\n"))
    return "\n".join(textwrap.fill(line, int(inches / _LETTER_WIDTH)) for line in lines)


def _saved(figure: Figure, suffix: str, box: Bbox | None = None) -> bytes:
    file, metadata = io.BytesIO(), {"Date": None} if suffix == "svg" else {}
    figure.savefig(file, format=suffix, dpi=200, metadata=metadata, bbox_inches=box)
    return file.getvalue()
