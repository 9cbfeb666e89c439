"""The tree as a CASE. A dialect says how its tests are put, and how the SELECT gets its cells."""

from collections.abc import Iterator
from functools import cache
from typing import Protocol

from partree.data.schema import Schema
from partree.export.logic import Among, Choice, Compare, Joined, Missing, Test, logic_of
from partree.export.marks import Marks
from partree.export.sql.duckdb import Duckdb
from partree.export.sql.literals import table_name
from partree.export.sql.portable import Portable
from partree.export.sql.postgresql import Postgresql
from partree.export.sql.sqlite import Sqlite
from partree.tree.tree import Tree

DIALECTS = {"sqlite": Sqlite, "duckdb": Duckdb, "postgresql": Postgresql}


class SqlDialect(Protocol):
    def constant(self, value: object) -> str: ...

    def condition(self, test: Compare | Among | Missing) -> str:
        """One that can stand beside AND and OR with no more brackets."""

    def select(self, outputs: dict[str, str]) -> Iterator[str]:
        """The lines that give the table's own columns, and then these expressions, by name."""


def sql_lines(
    tree: Tree, schema: Schema, table: str, dialect: str | None, marks: Marks
) -> Iterator[str]:
    logic = logic_of(tree, schema, "sql")
    tested = [schema.columns[index] for index in tree.tested]
    sql: SqlDialect = (DIALECTS[dialect] if dialect else Portable)(table_name(table), tested, marks)
    predictions = list(map(cache(sql.constant), logic.predictions.to_pylist()))
    prediction = _expression(logic.choice, predictions, sql, "")
    if tree.numbers:  # PostgreSQL would take the constants for decimals
        prediction = f"CAST({prediction} AS DOUBLE PRECISION)"
    return sql.select({"prediction": prediction})


def _expression(choice: Choice, outcomes: list[str], sql: SqlDialect, indent: str) -> str:
    """`outcomes` has a constant for each of `Logic.predictions`."""
    if not choice.cases:
        return outcomes[choice.otherwise]
    inner = f"{indent}  "
    cases = [
        f"{inner}WHEN {_condition(test, sql)} THEN {_expression(then, outcomes, sql, inner)}"
        for test, then in choice.cases
    ]
    return "\n".join(["CASE", *cases, f"{inner}ELSE {outcomes[choice.otherwise]}", f"{indent}END"])


def _condition(test: Test, sql: SqlDialect, is_inner: bool = False) -> str:
    if not isinstance(test, Joined):
        return sql.condition(test)
    parts = (_condition(each, sql, True) for each in test.tests)
    joined = f" {test.operator.upper()} ".join(parts) or "1 = 0"
    return f"({joined})" if is_inner else joined
