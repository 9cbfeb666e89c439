"""What each rank did at each moment of a traced run."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.traces import Event
from partree.errors import InputError, warn
from partree.lab import traces
from partree.lab.report.exhibits import TRANSFER, WAITING, Exhibit, TimelinePanel
from partree.lab.report.labels import PHASES, bar_name, row_of
from partree.lab.report.study import Group, Point

# A trace is sampled, so that the figure's size is bounded and each state keeps its share of it.
INSTANTS = 1000
MOST_ROWS = 128
_STATES = (*PHASES, "other", WAITING, TRANSFER)


class _Period(NamedTuple):
    """The microseconds that one rank spent in one state."""

    start: int
    end: int
    state: int  # an index of _STATES


def timeline(folder: Path, groups: list[Group]) -> Exhibit:
    caption = (
        "One traced fit of each algorithm, with a row for each rank and a time axis of its own. "
        "A rank waits in a call until the last rank makes it, and the rest is transfer. Sampled "
        f"at {INSTANTS:,} instants: open the trace in Perfetto to see every call."
    )
    exhibit = Exhibit("timeline", "Timeline", caption)
    for group, point in _points_to_draw(groups):
        if (name := _typical_trace(folder, point)) is None:
            continue
        try:
            slices = traces.slices_of_fit(traces.load_trace(folder, name))
        except InputError as error:
            warn(f"the timeline leaves out a run: {error}")
            continue
        by_rank = [sorted(_periods(own)) for own in slices]
        if not any(by_rank):
            continue
        microseconds: Counter[int] = Counter()
        for period in (period for own in by_rank for period in own):
            microseconds[period.state] += period.end - period.start
        states = sorted(microseconds)
        exhibit.panels.append(_panel(_title(group, point), by_rank, states))
        exhibit.traces.append(name)
        exhibit.table += [
            row_of(group, point)
            | {"state": _STATES[state], "mean_seconds": microseconds[state] / 1e6 / len(by_rank)}
            | {"more_ranks_than_cores": point.is_oversubscribed, "trace": name}
            for state in states
        ]
    return exhibit


def _points_to_draw(groups: list[Group]) -> list[tuple[Group, Point]]:
    """Choose each algorithm's traced point with most ranks, and of equals that with most rows.

    Points with several ranks that each had a core come before all others. A single rank comes last,
    since it neither waits nor sends.
    """

    def merit(pair: tuple[Group, Point]) -> tuple[bool, int, int]:
        point = pair[1]
        return point.ranks > 1 and not point.is_oversubscribed, point.ranks, point.first.rows

    traced: dict[str, list[tuple[Group, Point]]] = {}
    for group in groups:
        for point in group.points:
            if any(run.trace for run in point.runs):
                traced.setdefault(point.first.algorithm, []).append((group, point))
    return [max(pairs, key=merit) for pairs in traced.values()]


def _typical_trace(folder: Path, point: Point) -> str | None:
    """Name the trace of the repeat nearest to the median time, among those still on disk."""
    runs = sorted(point.runs, key=lambda run: abs(run.seconds.fit - point.seconds.median))
    names = (run.trace for run in runs if run.trace)
    return next((name for name in names if (folder / traces.FOLDER / name).exists()), None)


def _title(group: Group, point: Point) -> str:
    turns = " taking turns on fewer cores" if point.is_oversubscribed else ""
    sampled = f"; {MOST_ROWS} evenly spaced ranks are shown" if point.ranks > MOST_ROWS else ""
    return f"{bar_name(point)}{turns}; {group.name}{sampled}"


def _periods(slices: list[Event]) -> Iterator[_Period]:
    """Turn a rank's slices into periods. A call becomes its waiting, and then its transfer."""
    for each in slices:
        start, length = each.ts or 0, each.dur or 0
        if each.cat == "call":
            waiting = min(each.args.waiting or 0, length)
            lengths = {WAITING: waiting, TRANSFER: length - waiting}
        else:
            lengths = {each.name if each.name in PHASES else "other": length}
        for state, duration in lengths.items():
            if duration:
                yield _Period(start, start + duration, _STATES.index(state))
                start += duration


def _panel(title: str, by_rank: list[list[_Period]], states: list[int]) -> TimelinePanel:
    start = min(own[0].start for own in by_rank if own)
    length = max(own[-1].end for own in by_rank if own) - start
    instants = start + (np.arange(INSTANTS) + 0.5) * (length / INSTANTS)
    shown = np.linspace(0, len(by_rank) - 1, min(len(by_rank), MOST_ROWS)).round().astype(int)
    cells = np.array([_sampled(by_rank[rank], instants, states) for rank in shown])
    names = [_STATES[state] for state in states]
    return TimelinePanel(title, length / 1e6, len(by_rank), names, cells)


def _sampled(
    periods: list[_Period], instants: NDArray[np.float64], states: list[int]
) -> NDArray[np.int64]:
    """Return the rank's state at each instant, as an index of `states`, or -1 if it has none."""
    if not periods:
        return np.full(len(instants), -1)
    starts, ends, state = np.array(periods, float).T
    latest = np.searchsorted(starts, instants, "right") - 1
    is_inside = (latest >= 0) & (instants < ends[latest])
    return np.where(is_inside, np.searchsorted(states, state[latest]), -1)
