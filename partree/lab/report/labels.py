"""How every exhibit names its runs, orders its phases, and writes numbers and lists."""

from collections.abc import Iterable

from partree.export.captions import counted
from partree.lab.report.exhibits import Row
from partree.lab.report.study import Group, Interval, Point

PHASES = ("setup", "sample", "scan", "find", "lookup", "apply", "subtrees", "prune",
          "trees", "out-of-bag")  # fmt: skip


def row_of(group: Group, point: Point) -> Row:
    """Return the cells that start a point's row in any table."""
    return {"case": group.name, "algorithm": point.first.algorithm, "ranks": point.ranks}


def cells(name: str, interval: Interval) -> Row:
    """Return an interval as three cells of a table."""
    return {name: interval.median, f"{name}_low": interval.low, f"{name}_high": interval.high}


def bar_name(point: Point) -> str:
    return f"{point.first.algorithm}, {counted(point.ranks, 'rank')}"


def timed_bar_name(point: Point) -> str:
    """Name a bar of times, with a star if it had more ranks than cores."""
    return f"{bar_name(point)}*" if point.is_oversubscribed else bar_name(point)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """Join the distinct items, as in "a, b and c" or "a, b and 7 more"."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
