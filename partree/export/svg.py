"""The tree as a picture: boxes from left to right, or for a large tree a line for each node."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import accumulate

from partree.data.schema import Schema
from partree.export.captions import picture_notes
from partree.export.outline import Entry, colour_of, outline, shortened
from partree.tree.tree import Tree

# In pixels, for a monospace font of 12.
_LETTER, _PADDING = 7.3, 7
_GAP, _BOX_HEIGHT, _BOX_PITCH = 24, 42, 50
_INDENT, _BAR, _LINE_PITCH = 16, 60, 18
_MOST_BOXED_ENDS = 24  # more would leave a screen with little but lines on it
_LETTERS_IN_A_BOX, _LETTERS_IN_A_LINE = 40, 200

Drawing = tuple[float, float, list[str]]  # width, height and elements


def svg_lines(tree: Tree, schema: Schema, depth: int | None) -> Iterator[str]:
    entries = list(outline(tree, schema, depth))
    is_small = sum(entry.is_end for entry in entries) <= _MOST_BOXED_ENDS
    width, height, elements = _as_boxes(entries) if is_small else _as_lines(entries)
    for note in picture_notes(tree, schema):
        elements.append(f'<text x="{_PADDING}" y="{height + _PADDING}">{escape(note)}</text>')
        width, height = max(width, _width_of(note) + 2 * _PADDING), height + _LINE_PITCH
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="12">'
        '<rect width="100%" height="100%" fill="white"/>'
    )
    yield from elements
    yield "</svg>"


def _as_boxes(entries: list[Entry]) -> Drawing:
    widths = [0] * (max(entry.depth for entry in entries) + 1)
    for entry in entries:
        widest = max(map(_width_of, _texts(entry, _LETTERS_IN_A_BOX)))
        widths[entry.depth] = max(widths[entry.depth], widest + 2 * _PADDING)
    lefts, tops = list(accumulate((w + _GAP for w in widths), initial=_PADDING)), _tops(entries)
    elements = []
    for entry in entries:
        x, y, width = lefts[entry.depth], tops[entry.node], widths[entry.depth]
        if entry.node:
            start, end = tops[entry.parent] + _BOX_HEIGHT // 2, y + _BOX_HEIGHT // 2
            elements.append(_line(f"M{x - _GAP} {start}h{_GAP // 2}V{end}h{_GAP // 2}"))
        first, second = map(escape, _texts(entry, _LETTERS_IN_A_BOX))
        fill = f'fill="{colour_of(entry.label)}" fill-opacity="{0.25 if entry.is_end else 0.06}"'
        box = (
            f'<rect width="{width}" height="{_BOX_HEIGHT}" {fill} stroke="#888"/>'
            f'<text x="{_PADDING}" y="15" font-weight="bold">{first}</text>'
            f'<text x="{_PADDING}" y="31">{second}</text>{_bar(entry, _BOX_HEIGHT - 5, width, 5)}'
        )
        title = escape(f"{entry.condition}\n{entry.details}")
        elements.append(f'<g transform="translate({x} {y})"><title>{title}</title>{box}</g>')
    return lefts[-1] - _GAP + _PADDING, max(tops.values()) + _BOX_PITCH, elements


def _tops(entries: list[Entry]) -> dict[int, int]:
    """Each end has a row, and a parent is midway between its children."""
    ends = [entry.node for entry in entries if entry.is_end]
    tops = {node: _PADDING + _BOX_PITCH * row for row, node in enumerate(ends)}
    children: dict[int, list[int]] = defaultdict(list)
    for entry in reversed(entries):
        if own := children[entry.node]:
            tops[entry.node] = (own[0] + own[-1]) // 2
        children[entry.parent].append(tops[entry.node])
    return tops


def _as_lines(entries: list[Entry]) -> Drawing:
    """With no titles, since Chromium takes quadratic time over them."""
    tops = {entry.node: _PADDING + _LINE_PITCH * row for row, entry in enumerate(entries)}
    elements, width = [], 0
    for entry in entries:
        x, y = _PADDING + _INDENT * entry.depth, tops[entry.node]
        if entry.node:
            elements.append(_line(f"M{x - 10} {tops[entry.parent] + 14}V{y + 9}h10"))
        first, second = _texts(entry, _LETTERS_IN_A_LINE)
        text = f'<tspan font-weight="bold">{escape(first)}</tspan>: {escape(second)}'
        line = f'{_bar(entry, 4, _BAR, 10)}<text x="{_BAR + _PADDING}" y="13">{text}</text>'
        elements.append(f'<g transform="translate({x} {y})">{line}</g>')
        width = max(width, x + _BAR + _width_of(f"{first}: {second}") + 2 * _PADDING)
    return width, _LINE_PITCH * len(entries) + 2 * _PADDING, elements


def _line(route: str) -> str:
    return f'<path d="{route}" fill="none" stroke="#888"/>'


def _bar(entry: Entry, y: int, width: int, height: int) -> str:
    """Rarer classes are the grey that is left."""
    parts, start = [], 0.0
    rest = 1 - sum(share for _, share in entry.shares)
    coloured = [(colour_of(label), share) for label, share in sorted(entry.shares)]
    for colour, share in coloured + [("#ddd", rest)] * (rest > 1e-3):
        place = f'x="{start:.1f}" y="{y}" width="{share * width:.1f}" height="{height}"'
        parts.append(f'<rect {place} fill="{colour}"/>')
        start += share * width
    return "".join(parts)


def _texts(entry: Entry, letters: int) -> tuple[str, str]:
    below = f" +{entry.hidden:,} nodes" * bool(entry.hidden)
    return shortened(entry.condition, letters), shortened(entry.outcome, 2 * letters) + below


def _width_of(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return round(_LETTER * (len(text) + wide))
