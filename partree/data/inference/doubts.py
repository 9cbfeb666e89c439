"""Signs that a table was not read as its owner meant."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile

import pyarrow as pa

from partree.data.inference.categories import are_numbers, loose_form
from partree.data.inference.kinds import Reading, spelling_of
from partree.data.inference.survey import FEW_VALUES, Survey
from partree.data.schema import Column, Schema

_NUMBER_WITH_UNIT = re.compile(r"[-+(]?[^\w\s]? ?-?[\d.,]+ ?(%|[^\d\s]{0,3})\)?")
_ZERO_PADDED = re.compile(r"0\d")
_DIGIT = re.compile(r"\d")
_FULL_STOP = re.compile(r"(?<=\w)\.$")
_MOST_WORDS_TRIED = 1000
_LEAST_ROWS_PER_CATEGORY = 2
_MOST_SERIAL_CLASSES = 1000
_MOST_CODED_CLASSES = 100
_LEAST_ROWS_PER_CLASS = 10


def doubts(
    schema: Schema, readings: Mapping[str, Reading], rows: int, unlabelled: int, marked: set[str]
) -> Iterator[str]:
    """Yield warnings about a table that has been loaded.

    `unlabelled` counts the rows left out for having no target. `marked` has the columns of
    --categorical.
    """
    target = schema.target
    if unlabelled:
        left = "1 row" if unlabelled == 1 else f"{unlabelled:,} rows"
        yield f"left out {left} with no {target.name!r}"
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
        advice = None if column.name in marked else _parse_advice(column)
        if not advice and (doubt := readings[column.name].doubt):
            yield doubt
        if len(words) >= max(0.9 * rows, 5) and not advice:
            yield (
                f"column {column.name!r} has {len(words):,} different values in {rows:,} rows, so "
                "a tree will memorise it. Leave it out with --ignore"
            )
        elif advice:
            yield (
                f"column {column.name!r} is text, such as {words[-1]!r}, so it is read as "
                f"categories. {advice}, or pass --categorical to confirm that"
            )


def names_rows(categories: int, rows: int) -> bool:
    """Whether a column has so few rows in each category that a tree could only memorise it."""
    return categories > FEW_VALUES and rows < _LEAST_ROWS_PER_CATEGORY * categories


def left_out(column: Column, categories: int, rows: int) -> str:
    """Word the warning for a column that names the rows. `column` may lack some categories."""
    advice = _parse_advice(column)
    return (
        f"column {column.name!r} is left out: it is text with {categories:,} different values in "
        f"{rows:,} rows, which a tree would memorise. "
        + (f"{advice}, or pass" if advice else "Pass")
        + " --categorical to keep it, or --ignore to confirm"
    )


def _parse_advice(column: Column) -> str | None:
    """Say how to read the column as numbers or times, if its categories look like those."""
    words = column.categories[:: len(column.categories) // _MOST_WORDS_TRIED + 1]
    if not any(map(_DIGIT.search, words)):
        return None
    if len(words) <= FEW_VALUES and are_numbers(words):  # which are likely to be codes
        return None
    survey = Survey(is_parsed=True)
    survey.add_cells(pa.array(words, pa.string()), "")
    if spelling := spelling_of(survey):
        what = {"numeric": "numbers", "datetime": "dates", "time": "times"}[spelling.kind]
        return f"Pass it to --parse to read it as {what}"
    if len(words) > FEW_VALUES and _look_numeric(words):
        return "Store plain numbers in it"
    return None


def _looks_like_a_row(schema: Schema) -> bool:
    """Return whether the header seems to be a row of data. Names such as 1, 2, 3 do not."""
    names, target = list(schema.header), schema.target
    own = list(dropwhile(lambda name: not name.isdecimal(), names))  # after a folder's keys
    is_numbered = own == [str(1 + i) for i in range(len(own))] and len(own) > 1
    is_numbered |= any(names == [str(first + i) for i in range(len(names))] for first in (0, 1))
    has_numbers = any(map(str.isdecimal, names)) and not is_numbered
    return has_numbers and (target.name in target.classes or target.name.isdecimal())


def _look_measured(classes: Sequence[str], rows: int) -> bool:
    """Return whether numeric classes are so many that the target is likely to be a measurement.

    - Zero-padded codes, such as 01234, are always classes.
    - Serial numbers, from 0 or 1 with few gaps, are measurements if there are over 1,000.
    - Other numbers are if there are over 100, or over 32 with under 10 rows each on average.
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
    """Yield a warning if categories differ only in form, as "Yes" and "yes." do."""

    def form_of(word: str) -> str:
        plain = unicodedata.normalize("NFKC", word)  # which has no full-width letters
        return loose_form(_FULL_STOP.sub("", plain), words)

    for folded, count in Counter(map(form_of, words)).most_common(1):
        if count > 1:
            twins = " and ".join(repr(word) for word in words if form_of(word) == folded)
            yield f"column {name!r} has {twins}, which look like one value but are kept apart"
