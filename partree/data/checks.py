"""Limits that a table must keep to, and signs that it was not read as its owner meant."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from partree.data.categories import are_measurements, loose_form
from partree.data.schema import Schema
from partree.data.survey import FEW_VALUES
from partree.errors import InputError
from partree.storage.store import Store

MAX_CLASSES = 2**14
MAX_TABLE_CELLS = 2**28  # categories x classes, in one column's count table

_WORD_BYTES = 400  # for a category: its copies in the readers, the messages and the schema
_SMALL_DICTIONARIES = 50 * 10**6  # bytes, which count with Python's own
_NUMBER_WITH_UNIT = re.compile(r"[-+(]?[^\w\s]? ?-?[\d.,]+ ?(%|[^\d\s]{0,3})\)?")


def refuse_measured_target(name: str, classes: Sequence[str]) -> None:
    if len(classes) > FEW_VALUES and are_measurements(classes):
        raise InputError(
            f"the target {name!r} has {len(classes):,} different numbers, so it is a measurement "
            "and not a set of classes. Cut it into ranges first"
        )


def refuse_past_budget(categories: Mapping[str, int], classes: int, store: Store) -> None:
    """The dictionaries stay in memory, and so do two count tables of the largest."""
    if categories:
        name = max(categories, key=categories.__getitem__)
        size = _WORD_BYTES * sum(categories.values()) + 8 * categories[name] * classes
        what = f"a dictionary of {categories[name]:,} categories or more for column {name!r}"
        store.require(size - _SMALL_DICTIONARIES, what, "If it names rows, pass it to --ignore")


def refuse_bad_target(name: str, classes: Sequence[str]) -> None:
    refuse_measured_target(name, classes)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"the target {name!r} has {len(classes):,} classes or more, and the limit is "
            f"{MAX_CLASSES:,}"
        )


def refuse_past_limits(schema: Schema, rows: int) -> None:
    classes = schema.target.classes
    refuse_bad_target(schema.target.name, classes)
    for column in schema.columns:
        if column.n_codes * len(classes) > MAX_TABLE_CELLS:
            raise InputError(
                f"column {column.name!r} has {len(column.categories):,} categories in {rows:,} "
                f"rows, and with {len(classes):,} classes the limit is "
                f"{MAX_TABLE_CELLS // len(classes) - 1:,}. Leave it out with --ignore"
            )


def doubts(schema: Schema, rows: int, unlabelled: int, marked: set[str]) -> Iterator[str]:
    target = schema.target
    if unlabelled:
        yield f"left out {unlabelled:,} row{'s' * (unlabelled > 1)} with no {target.name!r}"
    if target.name in target.classes and all(c.name in c.categories for c in schema.columns):
        yield (
            "each column has its own name among its values. Is the header repeated in the rows? If "
            "there is none, pass --no-header"
        )
    elif _looks_like_a_row(schema):
        yield f"the header starts with {schema.header[0]!r}. If that is a row, pass --no-header"
    yield from _twins(target.name, target.classes)
    for column in schema.columns:
        words = column.categories
        yield from _twins(column.name, words)
        if len(words) >= max(0.9 * rows, 5):
            yield (
                f"column {column.name!r} has {len(words):,} different values in {rows:,} rows, so "
                "a tree will memorise it. Leave it out with --ignore"
            )
        elif column.name not in marked and len(words) > FEW_VALUES and _look_numeric(words):
            yield (
                f"column {column.name!r} is text, such as {words[-1]!r}, so it is read as "
                "categories. Store plain numbers in it, or pass --categorical to confirm that"
            )


def _looks_like_a_row(schema: Schema) -> bool:
    names, target = list(schema.header), schema.target
    is_numbered = any(names == [str(first + i) for i in range(len(names))] for first in (0, 1))
    has_numbers = any(map(str.isdecimal, names)) and not is_numbered
    return has_numbers and (target.name in target.classes or target.name.isdecimal())


def _look_numeric(words: Sequence[str]) -> bool:
    return all(_NUMBER_WITH_UNIT.fullmatch(word) for word in words)


def _twins(name: str, words: Sequence[str]) -> Iterator[str]:
    for folded, count in Counter(map(loose_form, words)).most_common(1):
        if count > 1:
            twins = " and ".join(repr(word) for word in words if loose_form(word) == folded)
            yield f"column {name!r} has {twins}, which look like one value but are kept apart"
