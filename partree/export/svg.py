"""The tree as a picture: boxes from left to right, or for a large tree a line for each node."""

import unicodedata
from collections.abc import Callable, Iterator
from html import escape
from itertools import accumulate

from partree.data.schema import Schema
from partree.export import svg_risk
from partree.export.captions import picture_notes, title_of
from partree.export.colours import Legend, legend_of
from partree.export.outline import Entry, outline, shortened
from partree.export.svg_parts import Drawing, connector, tops_of
from partree.tree.tree import Tree

# In pixels, for a monospace font of 12.
_LETTER, _PADDING = 7.3, 7
_GAP, _BOX_HEIGHT, _BOX_PITCH = 24, 42, 50
_INDENT, _BAR, _LINE_PITCH = 16, 60, 18
_MOST_BOXED_ENDS = 24  # more would leave a screen with little but lines on it
_LETTERS_IN_A_BOX, _LETTERS_IN_A_LINE = 40, 200
_KEY, _CAPTION_PITCH, _LEAST_LEGEND_WIDTH = 14, 22, 600
_FONT = 'font-family="monospace" font-size="12"'


def svg_lines(tree: Tree, schema: Schema, depth: int | None) -> Iterator[str]:
    entries = list(outline(tree, schema, depth))
    legend, notes = legend_of(tree, schema), picture_notes(tree, schema)
    font, width_of = _FONT, _width_of
    if sum(entry.is_end for entry in entries) > _MOST_BOXED_ENDS:
        # It is longer than a screen, so the caption comes first.
        caption = _caption(legend, notes, 0, 2 * _LEAST_LEGEND_WIDTH, width_of)
        drawing = _as_lines(entries, round(caption.height))
    else:
        if tree.positive is None:
            drawing = _as_boxes(entries)
        else:
            font, width_of = svg_risk.FONT, svg_risk.text_width
            drawing = svg_risk.as_slide(entries, tree, title_of(tree, schema))
        room = max(drawing.width, _LEAST_LEGEND_WIDTH)
        caption = _caption(legend, notes, drawing.height, room, width_of)
    width, height = max(drawing.width, caption.width), max(drawing.height, caption.height)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" {font}>'
        '<rect width="100%" height="100%" fill="white"/>'
    )
    yield from drawing.elements
    yield from caption.elements
    yield "</svg>"


def _caption(
    legend: Legend | None, notes: list[str], top: float, room: float, width_of: Callable[[str], int]
) -> Drawing:
    """Draw the legend, wrapped to the width `room`, and then the notes.

    The drawing's height is measured from the top of the picture, and not from `top`.
    """
    elements, width, y = [], 0, top + _PADDING
    if legend:
        elements.append(f'<text x="{_PADDING}" y="{y + 12}">{legend.heading}:</text>')
        x = 3 * _PADDING + width_of(legend.heading)
        for colour, words in legend.keys:
            key_width = _KEY + width_of(words) + 3 * _PADDING
            if x + key_width > room:
                width, x, y = max(width, x), _PADDING, y + _CAPTION_PITCH
            elements.append(
                f'<rect x="{x}" y="{y}" width="{_KEY}" height="{_KEY}" fill="{colour}" '
                f'stroke="#888"/><text x="{x + _KEY + 5}" y="{y + 12}">{escape(words)}</text>'
            )
            x += key_width
        width, y = max(width, x), y + _CAPTION_PITCH
    for note in notes:
        elements.append(f'<text x="{_PADDING}" y="{y + 12}">{escape(note)}</text>')
        width, y = max(width, width_of(note) + 2 * _PADDING), y + _CAPTION_PITCH
    return Drawing(width, y if elements else top, elements)


def _as_boxes(entries: list[Entry]) -> Drawing:
    """Draw a box for each node, with a column for each depth."""
    widths = [0] * (max(entry.depth for entry in entries) + 1)
    for entry in entries:
        widest = max(map(_width_of, _texts(entry, _LETTERS_IN_A_BOX)))
        widths[entry.depth] = max(widths[entry.depth], widest + 2 * _PADDING)
    lefts = list(accumulate((width + _GAP for width in widths), initial=_PADDING))
    tops = tops_of(entries, _PADDING, _BOX_PITCH)
    elements = []
    for entry in entries:
        x, y, width = lefts[entry.depth], tops[entry.node], widths[entry.depth]
        if entry.node:
            start, end = tops[entry.parent] + _BOX_HEIGHT // 2, y + _BOX_HEIGHT // 2
            elements.append(connector(f"M{x - _GAP} {start}h{_GAP // 2}V{end}h{_GAP // 2}"))
        first, second = map(escape, _texts(entry, _LETTERS_IN_A_BOX))
        fill = f'fill="{entry.colour}" fill-opacity="{0.25 if entry.is_end else 0.06}"'
        box = (
            f'<rect width="{width}" height="{_BOX_HEIGHT}" {fill} stroke="#888"/>'
            f'<text x="{_PADDING}" y="15" font-weight="bold">{first}</text>'
            f'<text x="{_PADDING}" y="31">{second}</text>{_bar(entry, _BOX_HEIGHT - 5, width, 5)}'
        )
        title = escape(f"{entry.condition}\n{entry.details}")
        elements.append(f'<g transform="translate({x} {y})"><title>{title}</title>{box}</g>')
    return Drawing(lefts[-1] - _GAP + _PADDING, max(tops.values()) + _BOX_PITCH, elements)


def _as_lines(entries: list[Entry], top: int) -> Drawing:
    """Draw an indented line for each node. None has a tooltip: Chromium is quadratic in those."""
    tops = {entry.node: top + _PADDING + _LINE_PITCH * row for row, entry in enumerate(entries)}
    elements, width = [], 0
    for entry in entries:
        x, y = _PADDING + _INDENT * entry.depth, tops[entry.node]
        if entry.node:
            elements.append(connector(f"M{x - 10} {tops[entry.parent] + 14}V{y + 9}h10"))
        first, second = _texts(entry, _LETTERS_IN_A_LINE)
        text = f'<tspan font-weight="bold">{escape(first)}</tspan>: {escape(second)}'
        line = f'{_bar(entry, 4, _BAR, 10)}<text x="{_BAR + _PADDING}" y="13">{text}</text>'
        elements.append(f'<g transform="translate({x} {y})">{line}</g>')
        width = max(width, x + _BAR + _width_of(f"{first}: {second}") + 2 * _PADDING)
    return Drawing(width, top + _LINE_PITCH * len(entries) + 2 * _PADDING, elements)


def _bar(entry: Entry, y: int, width: int, height: int) -> str:
    """Draw a node's bar. Any length that its parts leave is grey."""
    parts, start = [], 0.0
    rest = 1 - sum(share for _, share in entry.bar)
    shares = [*entry.bar, ("#ddd", rest)] if rest > 1e-3 else entry.bar
    for colour, share in shares:
        place = f'x="{start:.1f}" y="{y}" width="{share * width:.1f}" height="{height}"'
        parts.append(f'<rect {place} fill="{colour}"/>')
        start += share * width
    return "".join(parts)


def _texts(entry: Entry, letters: int) -> tuple[str, str]:
    """Return a node's condition and its outcome, each clipped to fit."""
    below = f" +{entry.hidden:,} nodes" if entry.hidden else ""
    return shortened(entry.summary, letters), shortened(entry.outcome, 2 * letters) + below


def _width_of(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return round(_LETTER * (len(text) + wide))
