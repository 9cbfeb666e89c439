"""SQL that SQLite, DuckDB and PostgreSQL all run.

It cannot ask for a cell's type, so it leaves comparing to the database, and warns where that may
part from `predict`.
"""

import math
import re
import sys
from collections.abc import Iterator

from partree.data.inference.categories import are_integers
from partree.data.schema import Column
from partree.errors import InputError, warn
from partree.export.logic import Among, Compare, Missing
from partree.export.marks import Marks
from partree.export.sql.literals import constant, iso_text, listed, name
from partree.export.sql.outputs import Output, TreeCase, case_for_each, leaf_case

_BOOLEANS = {"true": ["True", "TRUE", "1"], "false": ["False", "FALSE", "0"]}
_SHORTEST_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]*[1-9])?")
_EXACT_INTEGERS = 2**53
_MOST_CASES = 4  # enough for a leaf, a prediction and two classes
# Empty text is missing in SQLite alone, which is also alone in writing true as 1.
_EMPTY_IN_SQLITE = "CASE CAST(1 = 1 AS TEXT) WHEN '1' THEN '' END"


class Portable:
    """The `SqlDialect` for when none is named. `columns` are those that the model tests."""

    def __init__(self, table: str, columns: list[Column], marks: Marks) -> None:
        self._table, self._columns, self._marks = table, columns, marks
        self._words = {each.name: _as_word(each) for each in columns if each.is_categorical}
        self._categories = {each.name: set(each.categories) for each in columns}

    def constant(self, value: object) -> str:
        if isinstance(value, float) and math.isinf(value):
            raise InputError(f"portable SQL cannot write the number {value}. Pass --dialect")
        return constant(value)

    def select(self, outputs: list[Output], tree: TreeCase) -> Iterator[str]:
        """Yield the SELECT. With a few outputs, each has its own copy of the tree's CASE.

        More share one through a join with a table of leaves, though a join may reorder the rows.
        """
        self._warn_of_differences()
        if len(outputs) <= _MOST_CASES:
            yield f"SELECT t.*, {case_for_each(outputs, tree)}"
            yield f"FROM {self._table} AS t"
            return
        # By place, since two classes' names may differ only in letter case.
        columns = {f"c{place}": each for place, each in enumerate(outputs)}
        yield f"WITH partree_leaves (leaf, {', '.join(columns)}) AS (VALUES"
        yield ",\n".join(
            f"  {listed([str(leaf), *(each.constants[leaf] for each in outputs)])}"
            for leaf in outputs[0].constants
        )
        yield ")\nSELECT t.*,"
        yield ",\n".join(f"  {each.typed(f'l.{c}')} AS {each.name}" for c, each in columns.items())
        yield f"FROM {self._table} AS t"
        yield f"LEFT JOIN partree_leaves AS l ON l.leaf = {leaf_case(outputs, tree)}"

    def condition(self, test: Compare | Among | Missing) -> str:
        column = test.column
        if isinstance(test, Missing):
            if not test.is_missing:
                return self._is_present(column)
            return f"({self._is_present(column)}) IS NOT TRUE"
        if isinstance(test, Among):
            forms = [form for word in test.words for form in self._forms(word, column)]
            operator = "IN" if test.is_inside else "NOT IN"
            own = f"{self._words[column.name]} {operator} {listed(map(constant, forms))}"
            passes_missing = not test.is_inside or "" in forms
        elif column.kind == "numeric":
            own = self._compare_number(test)
            passes_missing = test.operator in (">", ">=")  # NaN and text sort above all numbers
        else:
            own, passes_missing = _compare_moment(test), True
        return f"({own} AND {self._is_present(column)})" if passes_missing or self._marks else own

    def _is_present(self, column: Column) -> str:
        """Write the condition that a cell is not missing. For a NULL it is false or unknown."""
        cell, marks = _cell(column), self._marks
        if not column.is_categorical:
            text = f"LOWER(CAST({cell} AS TEXT))"
            # NaN and text sort above all numbers. A list of the words for missing would do too, but
            # DuckDB turns each long list into a join.
            is_finite = f"{text} LIKE '%:%'" if column.kind == "time" else f"{text} LIKE '%_-_%'"
            if column.kind == "numeric":
                is_finite = f"{cell} <= {self._double(sys.float_info.max)}"
            tests = [f"({is_finite} OR {text} LIKE '%inf%')"]
            if words := sorted({word.lower() for word in marks.words}):
                tests.append(f"{text} NOT IN {listed(map(constant, words))}")
            if column.kind == "numeric" and marks.numbers:
                tests.append(f"{cell} NOT IN {listed(map(self._double, marks.numbers))}")
            return f"({' AND '.join(tests)})" if len(tests) > 1 else tests[0]
        word = f"NULLIF({self._words[column.name]}, {_EMPTY_IN_SQLITE})"
        categories = self._categories[column.name]
        if words := [each for each in marks.words if each not in categories]:
            return f"TRIM({word}) NOT IN {listed(map(constant, words))}"
        return f"{word} IS NOT NULL"

    def _compare_number(self, test: Compare) -> str:
        cell = _cell(test.column)
        if abs(test.value) < _EXACT_INTEGERS:
            return f"{cell} {test.operator} {self._double(test.value)}"
        # SQLite would compare a wide integer exactly, where the model rounds it first.
        rounded = f"CAST({cell} AS DOUBLE PRECISION) {test.operator} {self._double(test.value)}"
        return f"({rounded} AND {self._is_present(test.column)})"

    def _double(self, value: float) -> str:
        """Write a constant with a cast, which makes a cell that meets it a double too.

        That holds even in a SQLite column that is declared TEXT.
        """
        return f"CAST({self.constant(value)} AS DOUBLE PRECISION)"

    def _forms(self, word: str, column: Column) -> list[str]:
        """Return the texts that a database may give for a cell that training read as this word."""
        categories = self._categories[column.name]
        if categories <= _BOOLEANS.keys():
            return [word, *_BOOLEANS[word]]
        is_code = are_integers([word]) and f"{word}.0" not in categories
        return [word, f"{word}.0"] if is_code else [word]

    def _warn_of_differences(self) -> None:
        causes = []
        if words := [each.name for each in self._columns if each.is_categorical]:
            causes.append(f"a category of a column such as {words[0]!r} is spelt in another way")
        if times := [each.name for each in self._columns if each.kind in ("datetime", "time")]:
            causes.append(
                f"a column such as {times[0]!r} has nanoseconds, or text with a T or an offset"
            )
        if self._marks and self._columns:
            causes.append("a mark of --na is spelt in another way")
        if causes:
            warn(
                f"portable SQL differs from predict where {', or '.join(causes)}. To get the "
                "same rows, pass --dialect sqlite, duckdb or postgresql"
            )


def _cell(column: Column) -> str:
    """Name a column with its table, since SQLite takes an unknown quoted name alone for text."""
    return f"t.{name(column.name)}"


def _as_word(column: Column) -> str:
    """Write a categorical cell as the text that is compared with its categories."""
    text = f"CAST({_cell(column)} AS TEXT)"
    if not all(map(_SHORTEST_DECIMAL.fullmatch, column.categories)):
        return text
    # A decimal type pads 12.5 to 12.50.
    return f"CASE WHEN {text} LIKE '%.%0' THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END"


def _compare_moment(test: Compare) -> str:
    """Write the comparison of a date or a time with a cut.

    The database turns the constant into the cell's own type, which may be coarser. A date drops the
    hours, which is right for <= and >. DuckDB's TIMESTAMP_S and TIMESTAMP_MS round, so where they
    would round up, the next tick gets a test of its own.
    """
    cell, is_above = _cell(test.column), test.operator in (">", ">=")
    is_cut = test.operator in ("<=", ">")
    last_below = math.floor(test.value) if is_cut else math.ceil(test.value) - 1

    def moment(microseconds: int) -> str:
        if (text := iso_text(microseconds, test.column.kind)) is None:
            raise InputError(
                f"portable SQL has no date for a cut in column {test.column.name!r}. Pass --dialect"
            )
        return constant(text if test.column.kind == "time" else f"{text}+00:00")

    condition = f"{cell} {'>' if is_above else '<='} {moment(last_below)}"
    for tick in (10**6, 10**3) if test.column.kind == "datetime" else ():
        floor = last_below - last_below % tick
        if 2 * (last_below - floor) >= tick and iso_text(floor + tick, "datetime"):
            low, high = moment(floor), moment(floor + tick)
            if is_above:
                condition = f"({condition} OR {cell} >= {high} AND {cell} > {low})"
            else:
                condition = f"({condition} AND ({cell} < {high} OR {cell} <= {low}))"
    return condition
