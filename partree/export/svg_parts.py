"""What the layouts of an SVG picture share."""

from collections import defaultdict
from typing import NamedTuple

from partree.export.outline import Entry


class Drawing(NamedTuple):
    width: float
    height: float
    elements: list[str]


def tops_of(entries: list[Entry], first: int, pitch: int) -> dict[int, int]:
    """Return each node's y.

    Leaves are `pitch` apart, and a parent is midway between its children.
    """
    ends = [entry.node for entry in entries if entry.is_end]
    tops = {node: first + pitch * row for row, node in enumerate(ends)}
    children: dict[int, list[int]] = defaultdict(list)
    for entry in reversed(entries):
        if own := children[entry.node]:
            tops[entry.node] = (own[0] + own[-1]) // 2
        children[entry.parent].append(tops[entry.node])
    return tops


def connector(route: str) -> str:
    return f'<path d="{route}" fill="none" stroke="#888"/>'
