"""Runs, grouped as the figures need them.

A *point* is the repeats of one case. A *line* is one algorithm's points along one key, usually the
ranks. A *group* is the lines that agree on every other key, and so share a panel.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from partree.lab.config import Parameters, describe, identity, varying_keys
from partree.lab.records import Run
from partree.lab.shape import Shape


class Interval(NamedTuple):
    median: float
    low: float
    high: float

    def over(self, other: "Interval", factor: float = 1) -> "Interval":
        """Divide by another interval, and multiply by `factor`.

        The ends are the widest possible.
        """
        if other is self:
            return Interval(factor, factor, factor)
        ratios = (self.median / other.median, self.low / other.high, self.high / other.low)
        return Interval(*(factor * ratio for ratio in ratios))


def median_interval(values: list[float]) -> Interval:
    """Return the median with its 95% confidence interval, or for under six values their range."""
    ordered, size = sorted(values), len(values)
    trimmed = 0
    while sum(math.comb(size, below) for below in range(trimmed + 2)) / 2**size <= 0.025:
        trimmed += 1
    return Interval(statistics.median(ordered), ordered[trimmed], ordered[-1 - trimmed])


@dataclass(frozen=True)
class Point:
    """The repeats of one case. Their bytes are equal, so `first` stands for all."""

    runs: list[Run]
    seconds: Interval
    is_oversubscribed: bool

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def ranks(self) -> int:
        return self.first.ranks

    @property
    def shape(self) -> Shape:
        assert self.first.shape is not None, "choose points by with_formulas"
        return self.first.shape


Lines = dict[str, list[Point]]  # by algorithm, in ascending order of what varies


@dataclass(frozen=True)
class Group:
    """The points that differ only in their algorithm and in one key."""

    name: str
    lines: Lines
    is_weak: bool  # weak scaling: the rows per rank are fixed, and not the rows

    @property
    def points(self) -> list[Point]:
        return [point for line in self.lines.values() for point in line]

    def within_cores(self) -> Lines:
        """Return the lines without the points that had more ranks than cores."""
        return _only(self.lines, lambda point: not point.is_oversubscribed)

    def widest(self) -> dict[str, Point]:
        """Return each algorithm's point with most ranks, if that is more than one."""
        return {name: line[-1] for name, line in self.lines.items() if line[-1].ranks > 1}


def with_formulas(lines: Lines) -> Lines:
    """Return the lines without the points that no cost formula covers."""
    return _only(lines, lambda point: point.first.shape is not None)


def on_most_ranks(lines: Lines) -> list[Point]:
    """Return the points on the most ranks that any of the lines reaches."""
    most = max((line[-1].ranks for line in lines.values()), default=0)
    return [line[-1] for line in lines.values() if line[-1].ranks == most]


def sliq_pairs(lines: Lines) -> list[tuple[Point, Point]]:
    """Pair SLIQ/R with SLIQ/D on each rank count that both have, but 1, where they are the same."""
    distributed = {point.ranks: point for point in lines.get("sliq-d", ()) if point.ranks > 1}
    return [(r, distributed[r.ranks]) for r in lines.get("sliq-r", ()) if r.ranks in distributed]


def _only(lines: Lines, is_kept: Callable[[Point], bool]) -> Lines:
    return {name: kept for name, line in lines.items() if (kept := list(filter(is_kept, line)))}


def as_points(runs: list[Run]) -> list[Point]:
    by_case = defaultdict(list)
    for run in runs:
        by_case[identity(run.parameters)].append(run)
    return [
        Point(
            repeats,
            median_interval([run.seconds.fit for run in repeats]),
            any(run.is_oversubscribed for run in repeats),
        )
        for repeats in by_case.values()
    ]


def groups_along(points: list[Point], key: str) -> list[Group]:
    """Group the points into lines along one key of their parameters, such as "ranks"."""

    def fixed(point: Point) -> Parameters:
        return {k: v for k, v in point.first.parameters.items() if k not in (key, "algorithm")}

    points = [point for point in points if key in point.first.parameters]
    in_the_name = {"rows", "rows_per_rank", *varying_keys(list(map(fixed, points)))}
    groups: dict[str, Group] = {}
    for point in points:
        name = describe({k: v for k, v in fixed(point).items() if k in in_the_name})
        is_weak = "rows_per_rank" in point.first.parameters
        new = Group(name or f"rows = {point.first.rows:,}", {}, is_weak)
        group = groups.setdefault(identity(fixed(point)), new)
        line = group.lines.setdefault(point.first.algorithm, [])
        line.append(point)
        line.sort(key=lambda each: each.first.parameters[key])
    return list(groups.values())
