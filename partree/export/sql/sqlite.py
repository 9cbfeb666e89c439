"""The SQL of SQLite. reading.py explains a `Cell` and its steps.

Here each cell has a type of its own, empty text is missing, and dates are ISO text.
"""

from partree.export.sql.literals import case
from partree.export.sql.reading import SPACES, Cell, ReadingDialect

_DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


class _SqliteCell(Cell):
    def text(self) -> str:
        return f"CAST({self._cell()} AS TEXT) COLLATE BINARY"

    def word(self) -> str:
        return self.text()

    def number(self) -> str:
        cell = self._cell()
        return case([(f"typeof({cell}) IN ('integer', 'real')", f"CAST({cell} AS REAL)")])

    def is_float(self) -> str:
        """Count a wide integer as a float too, if its column has any real.

        The reader then makes floats of the whole column, which changes how wide integers are
        written.
        """
        cell = self._cell()
        is_wide = f"typeof({cell}) = 'integer' AND abs(CAST({cell} AS REAL)) >= 1e10"
        has_reals = f"EXISTS (SELECT 1 FROM {self.table} AS t WHERE typeof({self.raw}) = 'real')"
        return f"typeof({cell}) = 'real' OR {is_wide} AND {has_reals}"

    def is_boolean(self) -> str:
        return "0"

    def is_float32(self) -> None:
        return None

    def parsed_number(self, text: str) -> str:
        """Check text by comparing it with its cast, since a cast alone never fails."""
        branches = [
            (f"{text} = CAST({text} AS NUMERIC)", f"CAST({text} AS REAL)"),
            (f"lower({text}) IN ('inf', '+inf', 'infinity', '+infinity')", "9e999"),
            (f"lower({text}) IN ('-inf', '-infinity')", "-9e999"),
        ]
        return case(branches, self._failure("plain number", text))

    def microseconds(self, text: str) -> str:
        """Parse the text in parts: SQLite rounds to milliseconds, and knows fewer offsets."""
        is_time = self.column.kind == "time"
        day = "'1970-01-01'" if is_time else f"substr({text}, 1, 10)"
        after_day = text if is_time else f"ltrim(substr({text}, 11), ', Tt')"
        after_day = case([(f"{after_day} GLOB '[0-9]:*'", f"'0' || {after_day}")], after_day)
        rest = self.let("rest", after_day)
        after_clock = f"ltrim({rest}, '0123456789:.')"
        clock = self.let("clock", f"substr({rest}, 1, length({rest}) - length({after_clock}))")
        zone = self.let("zone", f"replace(upper(trim({after_clock})), ':', '')")
        offset = case(
            [
                (f"{zone} IN ('', 'Z', 'UTC')", "0"),
                (
                    f"{zone} GLOB '[+-][0-9][0-9]' OR {zone} GLOB '[+-][0-9][0-9][0-9][0-9]'",
                    f"(substr({zone}, 1, 1) || '1') * "
                    f"(substr({zone}, 2, 2) * 3600 + substr({zone}, 4, 2) * 60)",
                ),
            ]
        )
        local = f"strftime('%s', {day} || ' ' || substr({clock}, 1, 8))"
        seconds = self.let("seconds", f"{local} - {offset}")
        nanoseconds = f"substr(substr({clock}, 10) || '000000000', 1, 9)"
        value = f"CAST({seconds} * 1000000 AS REAL) + {nanoseconds} / 1000.0"
        is_read = f"{seconds} IS NOT NULL AND {day} GLOB '{_DAY}'"
        return case([(is_read, value)], self._failure("ISO date or time", text))

    def trimmed(self, text: str) -> str:
        return f"trim({text}, char{SPACES})"

    def loosened(self, text: str) -> str:
        bare = self.let("bare", f"lower({self.trimmed(text)})")
        has_zeros = f"{bare} GLOB '*0' AND rtrim({bare}, '0') GLOB '*[0-9].'"
        return case([(has_zeros, f"rtrim(rtrim({bare}, '0'), '.')")], bare)

    def _cell(self) -> str:
        return self.let("cell", f"nullif({self.raw}, '')")

    def _failure(self, wanted: str, text: str) -> str:
        """Make the query fail with a message, by using the message as a bad JSON path.

        Outside a trigger, SQLite has no function that raises an error.
        """
        return f"json_extract('0', {self.complaint(wanted, text)})"


class Sqlite(ReadingDialect):
    cell_type = _SqliteCell
    fence = "LIMIT 1 OFFSET 0"
    lateral = "CROSS JOIN json_each(({})) AS n"  # only a table function may read the row beside it
