"""How every exhibit names its runs and orders its phases."""

from partree.lab.report.exhibits import Row
from partree.lab.report.study import Group, Point

PHASES = ("setup", "sample", "scan", "find", "lookup", "apply", "subtrees", "prune")


def row_of(group: Group, point: Point) -> Row:
    return {"case": group.name, "algorithm": point.first.algorithm, "ranks": point.ranks}


def bar_name(point: Point) -> str:
    return f"{point.first.algorithm}, {point.ranks}"
