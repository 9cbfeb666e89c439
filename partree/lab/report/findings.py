"""Findings in words. A section has them for every group, and the page opens with a few.

A *verdict* is a sentence about one `Group` (study.py). A *headline* is one that opens the page.
"""

from partree.export.captions import counted
from partree.lab.records import Record, Run
from partree.lab.report.exhibits import Curve, Exhibit, Headline
from partree.lab.report.labels import number
from partree.lab.report.ratios import Values
from partree.lab.report.study import Group, on_most_ranks

_MOST_LINES = 3  # of a headline


def conclude(exhibit: Exhibit, topic: str, verdicts: list[tuple[Group, str]]) -> None:
    """Add every verdict to the exhibit, and make those of the group with most rows its headline.

    A group may have several verdicts. An empty one is dropped.
    """
    verdicts = [(group, text) for group, text in verdicts if text]
    if not verdicts:
        return
    exhibit.findings += [f"With {group.name}: {text}" for group, text in verdicts]
    largest, _ = max(verdicts, key=lambda pair: max(p.first.rows for p in pair[0].points))
    lines = [text for group, text in verdicts if group is largest]
    scope = f"With {largest.name}."
    if others := len({id(group) for group, _ in verdicts}) - 1:
        scope += f" The section has {counted(others, 'more case')}."
    exhibit.headline = Headline(topic, first_lines(lines), scope)


def first_lines(lines: list[str], most: int = _MOST_LINES) -> list[str]:
    """Cut a list to `most` lines, of which the last says how many were left out."""
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], f"And {len(lines) - most + 1:,} more like these."]


def checks(current: list[Record], conflicts: list[str], gaps: list[str]) -> list[Headline]:
    """Return the headlines on failed runs, on trees that differ, and on runs not simulated."""
    problems = {}
    if conflicts:
        problems["Hash conflicts"] = [
            f"Runs that must grow the same tree did not, in {counted(len(conflicts), 'case')}."
        ]
    if failed := sum(not isinstance(record, Run) for record in current):
        problems["Failed runs"] = [f"{failed:,} of {counted(len(current), 'run')} did not finish."]
    headlines = [Headline(topic, lines, is_problem=True) for topic, lines in problems.items()]
    if not headlines:
        whole = f"{counted(len(current), 'run')} finished, with no failure and no hash conflict."
        headlines.append(Headline("Runs", [whole]))
    if gaps:
        headlines.append(Headline("Not simulated", first_lines(gaps, 2)))
    return headlines


def fastest(group: Group) -> str:
    """Say which algorithm is fastest on the most ranks that had a core each."""
    points = sorted(on_most_ranks(group.within_cores()), key=lambda point: point.seconds)
    if not points:
        return "Every run had more ranks than cores, so no measured time shows which is fastest."
    best = points[0]
    text = f"{best.first.algorithm} takes {number(best.seconds.median)} s"
    text += f" on {counted(best.ranks, 'rank')}"
    if any(point.ranks > best.ranks for point in group.points):
        text += ", the most that had a core each"
    if len(points) > 1:
        second = points[1]
        text += f". Next is {second.first.algorithm}, with {number(second.seconds.median)} s"
        if second.seconds.low <= best.seconds.high:
            text += ", and their repeats overlap"
    overall = min((p for p in group.points if not p.is_oversubscribed), key=lambda p: p.seconds)
    if not group.is_weak and overall.seconds.median < best.seconds.median:
        text += f". But {overall.first.algorithm} takes only {number(overall.seconds.median)} s"
        text += f" on {counted(overall.ranks, 'rank')}"
    return f"{text}."


def sends_least(group: Group) -> str:
    """Say which algorithm sends least on the most ranks, or return "" if that is one rank."""
    points = on_most_ranks(group.lines)
    if points[0].ranks == 1:
        return ""
    sent = sorted(
        (point.first.communication.bytes / 1e6, point.first.algorithm) for point in points
    )
    text = f"{sent[0][1]} sends {number(sent[0][0])} MB in all on {points[0].ranks:,} ranks."
    return text + "".join(f" Next is {name}, with {number(size)} MB." for size, name in sent[1:2])


def highest_ratio(values: Values, measure: str, ideal: Curve) -> str:
    """Say which algorithm has the best speed-up or scale-up on the most ranks."""
    ranks, ratio, name = max((*line[-1], name) for name, line in values.items())
    if ranks == ideal.x[0]:
        return ""
    return (
        f"{name} has the best {measure} on {ranks:,.0f} ranks: {ratio.median:.2f}, "
        f"where {ideal.y[ideal.x.index(ranks)]:g} is ideal."
    )
