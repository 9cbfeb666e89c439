"""The SQL of DuckDB. reading.py explains a `Cell` and its steps.

DuckDB's tables reach `predict` through Arrow, so a category must be written as Arrow writes it. A
column has one type, and DuckDB drops the branches of a CASE that are for other types.
"""

import datetime
import decimal
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest

from partree.data.schema import Column
from partree.export.sql.literals import case, constant, name
from partree.export.sql.outputs import Output, lookup_for_each
from partree.export.sql.reading import END_OF_DAY, SPACES, Cell, ReadingDialect

_ZONED = "TIMESTAMP WITH TIME ZONE"
_SECONDS = "%Y-%m-%d %H:%M:%S"
# By type: the type to give strftime, and the fraction of a second that Arrow writes.
_TIMESTAMPS = {
    "TIMESTAMP_S": ("TIMESTAMP", ""),
    "TIMESTAMP_MS": ("TIMESTAMP", ".%g"),
    "TIMESTAMP": ("TIMESTAMP", ".%f"),
    "TIMESTAMP_NS": ("TIMESTAMP_NS", ".%n"),
}
_HAS_ZONE = "'(?i):[0-9.]+ ?(z|utc|[+-][0-9:]+)$'"


class _DuckdbCell(Cell):
    def let(self, label: str, expression: str) -> str:
        """Name a step after its column too, since all columns' steps stand in one SELECT."""
        return super().let(_helper_name(self.column, label), expression)

    def text(self) -> str:
        return self.let("text", f'CAST({self.raw} AS VARCHAR) COLLATE "binary"')

    def word(self) -> str:
        raw, text = self.raw, self.text()
        branches = [
            (self._has_type(kind), f"strftime(CAST({raw} AS {cast}), '{_SECONDS}{fraction}')")
            for kind, (cast, fraction) in _TIMESTAMPS.items()
        ]
        in_utc = f"make_timestamp(epoch_us(CAST({raw} AS TIMESTAMPTZ)))"
        whole = f"left({text}, 8) || '.'"
        digits = f"regexp_extract({text}, '[.]([0-9]+)', 1)"
        branches += [
            (self._has_type(_ZONED), f"coalesce(strftime({in_utc}, '{_SECONDS}.%fZ'), {text})"),
            (self._has_type("TIME( WITH TIME ZONE)?"), f"{whole} || rpad({digits}, 6, '0')"),
            (self._has_type("TIME_NS"), f"{whole} || rpad({digits}, 9, '0')"),
            (self._has_type("DECIMAL.*"), rf"regexp_replace({text}, '^(-?)[.]', '\10.')"),
        ]
        own = self.let("written", case(branches, text))
        renamed = ((_as_duckdb_writes(each), each) for each in self.column.categories)
        pairs = [(constant(form), constant(each)) for form, each in renamed if form != each]
        is_typed = self._has_type("TIME.*|DATE|DECIMAL.*")
        return case([(is_typed, case(pairs, own, of=own))], own) if pairs else own

    def number(self) -> str:
        """Read a decimal through its text, since its cast may be off in the last place."""
        branches = [
            (
                self._has_type("FLOAT|DOUBLE|U?(TINY|SMALL|BIG)INT|U?INTEGER"),
                f"nullif(CAST({self.raw} AS DOUBLE), 'NaN')",
            ),
            (self._has_type("DECIMAL.*|U?HUGEINT"), f"CAST({self.text()} AS DOUBLE)"),
        ]
        return self.let("number", case(branches))

    def is_float(self) -> str:
        """Count a decimal as a float too, if no category has its spelling.

        pandas makes floats of decimals, so a model trained through it has 12.5 for 12.50.
        """
        is_float = self._has_type("FLOAT|DOUBLE")
        if not any(re.fullmatch(r"-?\d+\.\d*[1-9]", each) for each in self.column.categories):
            return is_float
        is_known = self.one_of(self.word(), self.column.categories)
        return f"{is_float} OR {self._has_type('DECIMAL.*')} AND NOT ({is_known})"

    def is_boolean(self) -> str:
        return self._has_type("BOOLEAN")

    def is_float32(self) -> str:
        return self._has_type("FLOAT")

    def parsed_number(self, text: str) -> str:
        return f"CAST({text} AS DOUBLE)"

    def microseconds(self, text: str) -> str:
        if self.column.kind == "time":
            clock = f"regexp_replace({text}, '[+-][0-9:]+$', '')"
            return _from_nanoseconds(f"'1970-01-01 ' || {clock}")
        is_text = self._has_type("VARCHAR|ENUM.*")
        branches = [
            (f"{text} = 'infinity'", "9e999"),
            (f"{text} = '-infinity'", "-9e999"),
            (self._has_type("TIMESTAMP_NS"), _from_nanoseconds(self.raw)),
            (self._has_type(_ZONED), f"epoch_us(CAST({self.raw} AS TIMESTAMPTZ))"),
            (f"NOT {is_text}", f"epoch_us(CAST({self.raw} AS TIMESTAMP))"),
            (
                f"NOT regexp_matches({text}, '^[0-9]{{4}}')",
                f"error({self.complaint('ISO date', text)})",
            ),
            (f"regexp_matches({text}, {_HAS_ZONE})", f"epoch_us(CAST({text} AS TIMESTAMPTZ))"),
        ]
        return case(branches, f"epoch_us(CAST({text} AS TIMESTAMP))")

    def trimmed(self, text: str) -> str:
        return f"trim({text}, {' || '.join(f'chr({space})' for space in SPACES)})"

    def loosened(self, text: str) -> str:
        return rf"regexp_replace(lower({self.trimmed(text)}), '([0-9])[.]0+$', '\1')"

    def _has_type(self, pattern: str) -> str:
        """Return the condition that the name of the column's type matches a regular expression."""
        if re.fullmatch(r"[\w ]+", pattern):
            return f"typeof({self.raw}) = '{pattern}'"
        return f"regexp_full_match(typeof({self.raw}), '{pattern}')"


class Duckdb(ReadingDialect):
    """Adds the cells to the table's columns, and drops them again at the end.

    A subquery for each row would become a join, which changes the order of the rows.
    """

    cell_type = _DuckdbCell

    def _reference(self, column: Column) -> str:
        return f"v.{_helper_name(column, 'value')}"

    def _select_by_leaf(self, leaf: str, outputs: list[Output]) -> Iterator[str]:
        helper = name("partree's leaf")
        yield f"SELECT n.* EXCLUDE ({helper}),\n{lookup_for_each(outputs, f'n.{helper}')}"
        yield "FROM ("
        yield from self._select_with_cells(leaf, helper)
        yield ") AS n"

    def _select_with_cells(self, expression: str, label: str) -> Iterator[str]:
        for cell in self._cells:
            cell.let("value", cell.value(self._marks))
        helpers = [helper for cell in self._cells for helper in cell.steps]
        yield f"SELECT v.* EXCLUDE ({', '.join(helpers)}),"
        yield f"{expression} AS {label}"
        # The n-th subquery has every column's n-th step. In one SELECT, each use would copy a step.
        layers = list(zip_longest(*(cell.steps.items() for cell in self._cells)))
        for layer in reversed(layers):
            yield "FROM (SELECT"
            yield from (f"  {step} AS {helper}," for helper, step in filter(None, layer))
            yield "  t.*"
        yield f"FROM {self._table}{' AS t)' * len(layers)} AS v"


def _helper_name(column: Column, label: str) -> str:
    return name(f"{column.name} (partree's {label})")


def _from_nanoseconds(moment: str) -> str:
    """Return the SQL for a timestamp's microseconds since 1970, with nanoseconds as a fraction."""
    ticks = f"epoch_ns(CAST({moment} AS TIMESTAMP_NS))"
    return f"CAST({ticks} // 1000 AS DOUBLE) + {ticks} % 1000 / 1000"


def _as_duckdb_writes(category: str) -> str:
    """Return DuckDB's text for the typed cell that Arrow wrote as this category.

    The two differ only for a few timestamps, times and decimals.
    """
    if re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}[+-]\d{4}", category):
        with suppress(ValueError, OverflowError):  # in the zone of the connection that trained it
            moment = datetime.datetime.fromisoformat(category).astimezone(datetime.UTC)
            return moment.isoformat(" ", "microseconds").replace("+00:00", "Z")
    if re.fullmatch(r"-?\d(\.\d+)?E-\d\d?", category):
        return format(decimal.Decimal(category), "f")
    if category == END_OF_DAY:
        return "24:00:00.000000"
    if found := re.fullmatch(
        r"<value out of range: (-?)(2147483647|9223372036854775807)>", category
    ):
        return f"{found[1]}infinity"
    # With a zone, Arrow's text for the infinities overflows into one of two years.
    if found := re.fullmatch(
        r"(?:32103|-28164)-.*[.](?:(775807|224191)|775809|224193)\D.*", category
    ):
        return "infinity" if found[1] else "-infinity"
    return category
