"""Names and constants as SQL writes them."""

import csv
import datetime
import math
from collections.abc import Iterable
from contextlib import suppress

from partree.errors import InputError


def table_name(table: str) -> str:
    """Quote a table's name. A dot parts the schema from the table, except inside double quotes."""
    with suppress(csv.Error):
        if all(parts := next(csv.reader([table], delimiter="."))):
            return ".".join(map(name, parts))
    raise InputError(f"bad --table {table!r}: put its name in double quotes")


def name(text: str) -> str:
    return _quoted(text, '"')


def constant(value: object) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, float):  # the exponent makes DuckDB read a double, and not a decimal
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        return repr(value) if "e" in repr(value) else f"{repr(value).removesuffix('.0')}e0"
    return str(value).upper()


def listed(constants: Iterable[str]) -> str:
    return f"({', '.join(constants)})"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL", of: str = "") -> str:
    """Write a CASE on one line. With `of`, a branch starts with a value, and not a condition."""
    whens = " ".join(f"WHEN {when} THEN {then}" for when, then in branches)
    opening = f"CASE {of}" if of else "CASE"
    return f"{opening} {whens} ELSE {otherwise} END" if whens else otherwise


def iso_text(microseconds: int, kind: str) -> str | None:
    """Write a datetime in UTC, or a time of day. Return None outside the years 1 to 9999."""
    try:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=microseconds)
    except OverflowError:
        return None
    text = moment.isoformat(" ", "microseconds")
    return text.split()[1] if kind == "time" else text


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark
