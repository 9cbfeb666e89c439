"""The tree as a CASE. A dialect says how its tests are put, and how the SELECT gets its cells."""

from collections.abc import Iterator
from typing import Protocol

from partree.data.schema import Schema
from partree.export.logic import Among, Choice, Compare, Joined, Missing, Test, logic_of
from partree.export.marks import Marks
from partree.export.settings import ExportSettings
from partree.export.sql.duckdb import Duckdb
from partree.export.sql.literals import table_name
from partree.export.sql.outputs import Output, TreeCase, outputs_of
from partree.export.sql.portable import Portable
from partree.export.sql.postgresql import Postgresql
from partree.export.sql.sqlite import Sqlite
from partree.tree.tree import Tree

DIALECTS = {"sqlite": Sqlite, "duckdb": Duckdb, "postgresql": Postgresql}


class SqlDialect(Protocol):
    def constant(self, value: object) -> str: ...

    def condition(self, test: Compare | Among | Missing) -> str:
        """Write a test so that it can stand beside AND and OR with no more brackets."""

    def select(self, outputs: list[Output], tree: TreeCase) -> Iterator[str]:
        """Yield the lines of a SELECT of the table's own columns, and then the outputs."""


def sql_lines(tree: Tree, schema: Schema, settings: ExportSettings, marks: Marks) -> Iterator[str]:
    logic = logic_of(tree, schema, "sql")
    table, tested = table_name(settings.table or "data"), [schema.columns[i] for i in tree.tested]
    dialect = DIALECTS[settings.dialect] if settings.dialect else Portable
    sql: SqlDialect = dialect(table, tested, marks)
    outputs = outputs_of(tree, schema.target, logic, settings, sql.constant)
    return sql.select(outputs, lambda constants: _expression(logic.choice, constants, sql, ""))


def _expression(choice: Choice, outcomes: dict[int, str], sql: SqlDialect, indent: str) -> str:
    """Write a choice as nested CASEs. `outcomes` has the constant that each outcome gives."""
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
    parts = (_condition(each, sql, is_inner=True) for each in test.tests)
    joined = f" {test.operator.upper()} ".join(parts) or "1 = 0"
    return f"({joined})" if is_inner else joined
