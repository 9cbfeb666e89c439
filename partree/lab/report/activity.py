"""Where the ranks' time went in traced runs: computing, waiting or transfer."""

import statistics

from partree.lab.report.exhibits import TRANSFER, WAITING, BarPanel, Exhibit
from partree.lab.report.labels import row_of, timed_bar_name
from partree.lab.report.study import Group, Point

_LABELS = {
    "computing": "computing",
    "waiting": WAITING,
    "transfer": TRANSFER,
}  # by Activity's field


def activity(groups: list[Group]) -> Exhibit:
    caption = (
        "The mean over ranks. A rank waits from its start of a call until the last rank makes the "
        "same call, and the rest of the call is transfer. * marks more ranks than cores, where "
        "each part includes waiting for a core."
    )
    exhibit = Exhibit("activity", "Computing, waiting and transfer", caption)
    for group in groups:
        points = [point for point in group.points if any(run.activity for run in point.runs)]
        if not points:
            continue
        seconds = [{part: _mean_seconds(point, part) for part in _LABELS} for point in points]
        parts = {label: [each[part] for each in seconds] for part, label in _LABELS.items()}
        notes = [
            f"{each['computing'] / (sum(each.values()) or 1):.0%} computing" for each in seconds
        ]
        bars = list(map(timed_bar_name, points))
        exhibit.panels.append(BarPanel(group.name, "Measured seconds", bars, parts, notes))
        exhibit.table += [
            row_of(group, point)
            | {f"{part}_seconds": value for part, value in each.items()}
            | {"more_ranks_than_cores": point.is_oversubscribed}
            for point, each in zip(points, seconds, strict=True)
        ]
    return exhibit


def _mean_seconds(point: Point, part: str) -> float:
    """Return one part's seconds: the mean over ranks, and the median of that over repeats."""
    return statistics.median(
        statistics.fmean(getattr(rank, part) for rank in run.activity)
        for run in point.runs
        if run.activity
    )
