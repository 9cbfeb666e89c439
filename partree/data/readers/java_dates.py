"""Dates that are written by a pattern of Java's SimpleDateFormat, as in an ARFF file."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

_PIECE = re.compile(r"'(?P<quoted>(?:[^']|'')+)'|''|(?P<letter>[A-Za-z])(?P=letter)*|.")
# By a whole run of letters, or else by its letter. Runs of over four count as four.
_DIRECTIVES = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "EEEE": "%A",
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "SSS": "%f",
    "SSSS": "%f",
    "Z": "%z",
    "X": "%z",
    "z": "%z",
}


def date_parser(pattern: str | None) -> Callable[[str], datetime]:
    """Return a parser that gives naive datetimes in UTC. With no pattern, dates are ISO.

    A bad pattern raises ValueError here, and a bad date raises it in the parser.
    """
    if pattern is None:
        return lambda word: _in_utc(datetime.fromisoformat(word))
    form = _PIECE.sub(_directive, pattern)
    directives = [each for each in re.findall("%.", form) if each != "%%"]
    if len(set(directives)) < len(directives):
        raise ValueError(f"the date pattern {pattern!r} has a field twice. M is month, m minute")
    # Where a pattern has no year, Java takes 1970, and Python 1900.
    year_form, year = ("", "") if {"%y", "%Y"} & set(directives) else ("%Y ", "1970 ")

    def parse(word: str) -> datetime:
        if "%z" in directives:
            word = re.sub("GMT|UTC", "Z", re.sub("(GMT|UTC)(?=[+-])", "", word))
        return _in_utc(datetime.strptime(year + word, year_form + form))

    return parse


def _directive(piece: re.Match[str]) -> str:
    """Translate one piece of a Java pattern for `strptime`."""
    if not piece["letter"]:
        return (piece["quoted"] or piece[0]).replace("''", "'").replace("%", "%%")
    if directive := _DIRECTIVES.get(piece[0][:4]) or _DIRECTIVES.get(piece["letter"]):
        return directive
    raise ValueError(f"{piece[0]!r} in the date pattern {piece.string!r} is not supported")


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
