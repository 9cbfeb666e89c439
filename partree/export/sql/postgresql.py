"""The SQL of PostgreSQL. reading.py explains a `Cell` and its steps.

PostgreSQL checks the types in every branch of a CASE, so every cell is read through its text.
"""

import math

from partree.export.sql.literals import case, constant
from partree.export.sql.reading import END_OF_DAY, SPACES, Cell, ReadingDialect

_INTEGERS = "int2, int4, int8, oid"
_FLOATS = "float4, float8, numeric, money, interval"  # as partree reads them
_DATES = "date, timestamp, timestamptz"
_HAS_ZONE = "':[0-9.]+ ?(z|utc|[+-][0-9:]+)( bc)?$'"


class _PostgresqlCell(Cell):
    @staticmethod
    def constant(value: object) -> str:
        if isinstance(value, float) and math.isinf(value):
            return f"'{value}'::float8"
        if isinstance(value, str) and "\\" in value:  # whatever standard_conforming_strings says
            return "E" + constant(value.replace("\\", "\\\\"))
        return constant(value)

    def text(self) -> str:
        """Write dates through JSON, which ignores DateStyle, and override the collation."""
        as_json = f"to_json({self.raw}) #>> '{{}}'"
        text = case([(self._has_type(_DATES), as_json)], f"{self.raw}::text")
        return self.let("cell", f'{text} COLLATE "C"')

    def word(self) -> str:
        text = self.text()
        moment, day, clock = self._in_utc(text), "YYYY-MM-DD", "HH24:MI:SS.US"
        branches = [
            (self._has_type("date"), f"to_char({moment}, '{day}')"),
            (self._has_type("timestamp"), f"to_char({moment}, '{day} {clock}')"),
            (self._has_type("timestamptz"), f"to_char({moment}, '{day} {clock}') || 'Z'"),
            (f"{self._has_type('time')} AND {text} = '24:00:00'", constant(END_OF_DAY)),
            (self._has_type("time"), f"to_char({text}::interval, '{clock}')"),
        ]
        return case(branches, text)

    def number(self) -> str:
        text = self.text()
        is_float = self._has_type("float4, float8")
        branches = [
            (
                f"{is_float} AND current_setting('extra_float_digits')::int < 1",
                f"('SET extra_float_digits = 1, or floats are rounded: ' || {text})::float8",
            ),
            (self.is_float32(), f"nullif({text}::float4, 'NaN')::float8"),
            (self._has_type("money"), f"{text}::money::numeric::float8"),
            (self._has_type("interval"), f"extract(epoch FROM {text}::interval)::float8"),
            (self._has_type(f"{_INTEGERS}, {_FLOATS}"), f"nullif({text}::float8, 'NaN')"),
        ]
        return self.let("number", case(branches))

    def is_float(self) -> str:
        return self._has_type(_FLOATS)

    def is_boolean(self) -> str:
        return self._has_type("bool")

    def is_float32(self) -> str:
        return self._has_type("float4")

    def parsed_number(self, text: str) -> str:
        return f"{text}::float8"

    def microseconds(self, text: str) -> str:
        if self.column.kind == "time":
            return f"round(extract(epoch FROM {text}::time) * 1000000)::float8"
        value = f"round(extract(epoch FROM {self._in_utc(text)}) * 1000000)::float8"
        is_iso = f"{text} ~ '^([0-9]{{4}}|-?infinity)'"
        return case([(is_iso, value)], f"({self.complaint('ISO date', text)})::float8")

    def trimmed(self, text: str) -> str:
        return f"btrim({text}, {' || '.join(f'chr({space})' for space in SPACES)})"

    def loosened(self, text: str) -> str:
        return f"regexp_replace(lower({self.trimmed(text)}), '(?<=[0-9])[.]0+$', '')"

    def _has_type(self, names: str) -> str:
        """Return the condition that the column has one of these types, or a domain over one."""
        # coalesce turns a domain into its base type.
        own = self.let("kind", f"pg_typeof(coalesce({self.raw}, NULL))")
        return f"{own} = ANY ('{{{names}}}'::regtype[])"

    def _in_utc(self, text: str) -> str:
        """Return the SQL that reads text as a timestamp in UTC. An infinity becomes a far date."""
        branches = [
            (f"{text} = 'infinity'", "'9999-12-31'"),
            (f"{text} = '-infinity'", "'0001-01-01'"),
            (f"{text} ~* {_HAS_ZONE}", f"{text}::timestamptz AT TIME ZONE 'UTC'"),
        ]
        return case(branches, f"{text}::timestamp")


class Postgresql(ReadingDialect):
    cell_type = _PostgresqlCell
    fence = "OFFSET 0"
    lateral = "CROSS JOIN LATERAL ({} OFFSET 0) AS n (value)"
