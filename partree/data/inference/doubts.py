"""Signs that a table was not read as its owner meant."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from partree.data.inference.categories import are_numbers, loose_form
from partree.data.inference.survey import FEW_VALUES
from partree.data.schema import Schema

_NUMBER_WITH_UNIT = re.compile(r"[-+(]?[^\w\s]? ?-?[\d.,]+ ?(%|[^\d\s]{0,3})\)?")
_ZERO_PADDED = re.compile(r"0\d")
_MOST_SERIAL_CLASSES = 1000
_MOST_CODED_CLASSES = 100
_LEAST_ROWS_PER_CLASS = 10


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
    if _look_measured(target.classes, rows):
        yield (
            f"the target {target.name!r} has {len(target.classes):,} different numbers in {rows:,} "
            "rows, so it looks like a measurement. Each number is taken as a class of its own. "
            "Unless that is meant, pass --task regression"
        )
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


def _look_measured(classes: Sequence[str], rows: int) -> bool:
    """Whether classes that are numbers are too many to be the names of classes.

    - Zero-padded codes, such as 01234, never are.
    - Serial numbers, from 0 or 1 with few gaps, are if there are over 1,000.
    - Others are if there are over 100, or over 32 with under 10 rows each on average.
    """
    count = len(classes)
    if count <= FEW_VALUES or any(map(_ZERO_PADDED.match, classes)):
        return False
    if not are_numbers(classes):
        if not _look_numeric(classes):
            return False
    elif all(0 <= float(word) <= 1.25 * count for word in classes):
        return count > _MOST_SERIAL_CLASSES
    return count > _MOST_CODED_CLASSES or rows < _LEAST_ROWS_PER_CLASS * count


def _look_numeric(words: Sequence[str]) -> bool:
    return all(_NUMBER_WITH_UNIT.fullmatch(word) for word in words)


def _twins(name: str, words: Sequence[str]) -> Iterator[str]:
    for folded, count in Counter(loose_form(word, words) for word in words).most_common(1):
        if count > 1:
            twins = " and ".join(repr(word) for word in words if loose_form(word, words) == folded)
            yield f"column {name!r} has {twins}, which look like one value but are kept apart"
