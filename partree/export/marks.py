"""The cells that are missing without being null, listed in full for SQL, PMML, ONNX and HTML.

A *mark* is a value of `--na`, such as -999. partree's readers also take other spellings of it.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from partree.data.inference.pieces import marked_numbers
from partree.data.inference.spellings import SPELLINGS
from partree.data.inference.words import BLANKS, MISSING_MARKS
from partree.data.schema import Column

# In lower case, among numbers, dates and times. DuckDB writes a NaN with its sign.
MISSING_AMONG_NUMBERS = (*BLANKS, *MISSING_MARKS, "-nan")

_ZERO_FRACTIONS = [".0", ".00", ",0", ",00"]
_MIDNIGHTS = [
    f"{mark}00:00:00{fraction}{zone}"
    for mark in " T"
    for fraction in ("", ".0", ".000", ".000000", ".000000000")
    for zone in ("", "Z")
]


class Marks:
    """A model's marks. The object is false if there are none."""

    def __init__(self, na: Sequence[str]) -> None:
        self._marks = [mark.strip() for mark in na]

    def __bool__(self) -> bool:
        return bool(self._marks)

    @cached_property
    def words(self) -> list[str]:
        """The trimmed texts that are missing. -999 also marks -999.0, and a date its midnight."""
        words = set()
        for mark in self._marks:
            bare = re.sub(r"(?<=\d)([.,]00?|[ T]00:00:00(\.0+)?Z?)$", "", mark)
            words |= {mark, bare}
            if re.search(r"\d$", bare):
                is_date = re.fullmatch(r"\d+[-/.]\w+[-/.]\d+", bare)
                words |= {bare + end for end in (_MIDNIGHTS if is_date else _ZERO_FRACTIONS)}
        return sorted(words)

    @cached_property
    def numbers(self) -> list[float]:
        """The marks that are numbers, for comparing with cells of a numeric type."""
        return marked_numbers(self._marks)

    def values(self, column: Column) -> list[float]:
        """Return the marks as doubles, for a column of numbers, dates or times."""
        if column.kind == "numeric":
            return self.numbers
        return self._values_as("times of day" if column.kind == "time" else "year-month-day dates")

    def _values_as(self, spelling: str) -> list[float]:
        parse = next(each.parse for each in SPELLINGS if each.name == spelling)
        return sorted(set(parse(pa.array(self._marks, pa.string())).drop_null().to_pylist()))
