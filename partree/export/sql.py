"""One SELECT that SQLite, DuckDB and PostgreSQL all run."""

import csv
import datetime
import math
from collections.abc import Iterator
from contextlib import suppress

from partree.data.categories import are_integers, typed_classes
from partree.data.schema import Column, Schema
from partree.errors import InputError
from partree.export.logic import Among, Choice, Compare, Missing, Test, logic_of
from partree.tree.tree import Tree, likeliest

_BOOLEANS = {"true": ["True", "TRUE", "1"], "false": ["False", "FALSE", "0"]}


def sql_lines(tree: Tree, schema: Schema, table: str) -> Iterator[str]:
    source = ".".join(map(_name, _parts_of(table)))
    logic = logic_of(tree, schema, "sql")
    labels = list(map(_constant, typed_classes(schema.target).to_pylist()))
    outcomes: list[str] = [labels[label] for label in likeliest(logic.counts)]

    def expression(choice: Choice, indent: str) -> str:
        if not choice.cases:
            return outcomes[choice.otherwise]
        inner = f"{indent}  "
        cases = [
            f"{inner}WHEN {_test(test)} THEN {expression(then, inner)}"
            for test, then in choice.cases
        ]
        return "\n".join(
            ["CASE", *cases, f"{inner}ELSE {outcomes[choice.otherwise]}", f"{indent}END"]
        )

    yield f"SELECT t.*, {expression(logic.choice, '')} AS prediction"
    yield f"FROM {source} AS t"


def _parts_of(table: str) -> list[str]:
    """A dot parts the schema from the table, except inside double quotes."""
    with suppress(csv.Error):
        if all(parts := next(csv.reader([table], delimiter="."))):
            return parts
    raise InputError(f"bad --table {table!r}: put its name in double quotes")


def _test(test: Test, is_inner: bool = False) -> str:
    if isinstance(test, Compare):
        return f"{_cell(test.column)} {test.operator} {_limit(test)}"
    if isinstance(test, Missing):
        return f"{_cell(test.column)} IS {'NULL' if test.is_missing else 'NOT NULL'}"
    if isinstance(test, Among):
        words = [form for word in test.words for form in _forms(word, test.column)]
        listed = ", ".join(map(_constant, words))
        return (
            f"CAST({_cell(test.column)} AS TEXT) {'IN' if test.is_inside else 'NOT IN'} ({listed})"
        )
    joined = f" {test.operator.upper()} ".join(_test(each, True) for each in test.tests) or "1 = 0"
    return f"({joined})" if is_inner else joined


def _forms(word: str, column: Column) -> list[str]:
    """The texts that a database may give for a cell that training read as this word."""
    if len(column.categories) <= 2 and set(column.categories) <= set(_BOOLEANS):
        return [word, *_BOOLEANS[word]]
    is_code = are_integers([word]) and f"{word}.0" not in column.categories
    return [word, f"{word}.0"] if is_code else [word]


def _cell(column: Column) -> str:
    """With its table, since SQLite takes a lone quoted name that it lacks for text."""
    return f"t.{_name(column.name)}"


def _limit(test: Compare) -> str:
    if test.column.kind == "numeric":
        return _constant(test.value)
    ticks = math.floor(test.value) if test.operator in ("<=", ">") else math.ceil(test.value)
    try:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=ticks)
    except OverflowError:
        raise InputError(f"SQL has no date for a cut in column {test.column.name!r}") from None
    text = moment.isoformat(" ", "microseconds")
    return _constant(text.split()[1] if test.column.kind == "time" else text)


def _constant(value: object) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, float):  # the exponent makes DuckDB read a double, and not a decimal
        return repr(value) if "e" in repr(value) else f"{repr(value).removesuffix('.0')}e0"
    return str(value).upper()


def _name(text: str) -> str:
    return _quoted(text, '"')


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark
