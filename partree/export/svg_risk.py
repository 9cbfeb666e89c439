"""A small risk tree, laid out for a slide: boxes that lead to a table with a row for each leaf.

risk.py defines a risk tree, a rate and a lift. `tops` and `rights` are the boxes' edges, by node.
"""

import re
import unicodedata
from html import escape

from partree.export.colours import ink_on
from partree.export.conditions import amount_in_words
from partree.export.outline import Entry, name_of, shortened
from partree.export.risk import Risk, lift_in_words, rate_in_words
from partree.export.svg_parts import Drawing, connector, tops_of
from partree.tree.tree import Tree

FONT = 'font-family="Helvetica, Arial, Liberation Sans, sans-serif" font-size="15"'

# In pixels.
_FONT_SIZE, _TITLE_SIZE, _MARGIN, _PADDING = 15, 24, 7, 8
_GAP, _BOX_HEIGHT, _BOX_PITCH = 18, 44, 54
_HEADINGS_Y, _FIRST_ROW = 56, 66
_BAR, _CELL_GAP = 130, 18
_LETTERS_IN_A_BOX, _LETTERS_IN_A_TITLE = 40, 80
_DOTTED = 'stroke="#bbb" stroke-dasharray="2 4"'
_HEADINGS = ("Rate", "Lift", "Rows", "Leaf")
# Four digits of a long fraction are enough on a slide. The box's tooltip has them all.
_LONG_CUT = re.compile(r"([<>]=? -?\d+\.0*\d{4})\d{4,}(?=( or missing)?$)")


def as_slide(entries: list[Entry], tree: Tree, title: str) -> Drawing:
    risk, tops = Risk(tree), tops_of(entries, _FIRST_ROW, _BOX_PITCH)
    title = shortened(title, _LETTERS_IN_A_TITLE)
    style = f'font-size="{_TITLE_SIZE}" font-weight="bold"'
    elements = [f'<text x="{_MARGIN}" y="30" {style}>{escape(title)}</text>']
    rights: dict[int, int] = {}
    for entry in entries:
        x, y = rights[entry.parent] + _GAP if entry.node else _MARGIN, tops[entry.node]
        if entry.node:
            start, end = tops[entry.parent] + _BOX_HEIGHT // 2, y + _BOX_HEIGHT // 2
            elements.append(connector(f"M{x - _GAP} {start}h{_GAP // 2}V{end}h{_GAP // 2}"))
        width, box = _box(entry, risk)
        hint = escape(f"{entry.summary}\n{entry.outcome}")
        elements.append(f'<g transform="translate({x} {y})"><title>{hint}</title>{box}</g>')
        rights[entry.node] = x + width
    table = _table([entry for entry in entries if entry.is_end], tree, risk, tops, rights)
    title_width = _MARGIN + text_width(title, is_bold=True) * _TITLE_SIZE / _FONT_SIZE
    return Drawing(max(table.width, title_width), table.height, elements + table.elements)


def text_width(text: str, is_bold: bool = False) -> int:
    """Estimate text's width in pixels for DejaVu Sans, the widest font that a viewer may choose."""
    return round(_FONT_SIZE * sum(map(_width_in_ems, text)) * (1.11 if is_bold else 1))


def _width_in_ems(letter: str) -> float:
    if letter in " .,:;'|ijlIftr()":
        return 0.35
    if letter in "mwMW%@…" or unicodedata.east_asian_width(letter) in "WF":
        return 1
    return 0.63 if letter.isascii() and (letter.islower() or letter.isdigit()) else 0.78


def _box(entry: Entry, risk: Risk) -> tuple[int, str]:
    """Return the width of a node's box, and its elements."""
    rate = risk.rates.item(entry.node)
    condition = shortened(_LONG_CUT.sub(r"\1…", entry.summary), _LETTERS_IN_A_BOX)
    figures = f"{rate_in_words(rate)}, lift {lift_in_words(risk.lift(rate))}"
    figures += f", +{entry.hidden:,} nodes" if entry.hidden else ""
    width = max(text_width(condition, is_bold=True), text_width(figures)) + 2 * _PADDING
    ink = f'x="{_PADDING}" fill="{ink_on(entry.colour)}"'
    return width, (
        f'<rect width="{width}" height="{_BOX_HEIGHT}" rx="5" fill="{entry.colour}" stroke="#888"/>'
        f'<text {ink} y="18" font-weight="bold">{escape(condition)}</text>'
        f'<text {ink} y="36">{figures}</text>'
    )


def _table(
    ends: list[Entry], tree: Tree, risk: Risk, tops: dict[int, int], rights: dict[int, int]
) -> Drawing:
    """Draw each leaf's bar and figures, to the right of all the boxes."""
    rows = [_cells(entry.node, tree, risk) for entry in ends]
    left = max(rights.values()) + _GAP
    edge, edges = left + _BAR, []
    for column in zip(_HEADINGS, *rows, strict=True):
        edges.append(edge := edge + _CELL_GAP + max(map(text_width, column)))

    def row_of(cells: tuple[str, ...], y: int, style: str) -> list[str]:
        placed = zip(edges, cells, strict=True)
        return [
            f'<text x="{x}" y="{y}" text-anchor="end"{style}>{cell}</text>' for x, cell in placed
        ]

    elements = row_of(_HEADINGS, _HEADINGS_Y, ' font-weight="bold"')
    for entry, cells in zip(ends, rows, strict=True):
        middle, (_, length) = tops[entry.node] + _BOX_HEIGHT // 2, entry.bar[0]
        elements += [
            f'<path d="M{rights[entry.node]} {middle}H{left}" {_DOTTED}/>',
            f'<rect x="{left}" y="{middle - 10}" width="{length * _BAR:.1f}" height="20" '
            f'fill="{entry.colour}" stroke="#888"/>',
            *row_of(cells, middle + 5, ""),
        ]
    return Drawing(edge + _MARGIN, max(tops.values()) + _BOX_PITCH, elements)


def _cells(node: int, tree: Tree, risk: Risk) -> tuple[str, ...]:
    rate, number = risk.rates.item(node), str(node) if tree.is_leaf[node] else name_of(tree, node)
    rows = amount_in_words(tree.rows.item(node))
    return rate_in_words(rate), lift_in_words(risk.lift(rate)), rows, number
