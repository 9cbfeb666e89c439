"""Number categories and classes alike on all ranks, and find those numbers again in new data."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.inference.spellings import PLAIN
from partree.data.inference.words import Words
from partree.data.schema import LabelType, Target, fold

UNSEEN = -1

_NUMBER = re.compile(PLAIN.pattern, re.IGNORECASE | re.ASCII)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_POINT_ZERO = re.compile(r"(?<=\d)\.0+$")
_BITS = {"false": "0", "true": "1"}
_ARROW_TYPES = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}


def words_in_use(words: Words) -> set[str]:
    """Return the words that some row has, leaving out missing."""
    return set(words.distinct.filter(words.in_use()).drop_null().to_pylist())


def in_sorted_order(words: Iterable[str]) -> tuple[str, ...]:
    """Sort words by value if all are numbers, so that text and typed files agree.

    Other words are sorted by code point.
    """
    ordered = sorted(words)
    if are_numbers(ordered):
        ordered.sort(key=float)
    return tuple(ordered)


class Codebook:
    """Maps words to category codes. Missing gets the code after the last category.

    A word that is no category may still be one as another program writes it: TRUE or 1 for true, or
    1.0 for 1. It gets that category's code if there is just one such category, and else UNSEEN.
    """

    def __init__(self, categories: Sequence[str]) -> None:
        self._codes: dict[str | None, int] = {word: code for code, word in enumerate(categories)}
        self._codes[None] = len(categories)
        self._categories = categories
        self._by_loose_form: dict[str, int] | None = None

    def encode(self, words: Words) -> NDArray[np.int32]:
        """Return the code of each row."""
        distinct = words.distinct.to_pylist()
        codes = np.array([self._codes.get(word, UNSEEN) for word in distinct], np.int32)
        if (is_other := codes == UNSEEN).any():
            for place in np.flatnonzero(is_other & words.in_use()):
                codes[place] = self.code(distinct[place])
        if np.array_equal(codes, np.arange(len(codes))):  # as in most frames
            return words.indices.astype(np.int32)
        return codes.take(words.indices)

    def code(self, word: str | None) -> int:
        if word is None or word in self._codes:
            return self._codes[word]
        if self._by_loose_form is None:
            codes: dict[str, int] = {}
            for code, category in enumerate(self._categories):
                form = loose_form(category, self._categories)
                codes[form] = UNSEEN if form in codes else code
            self._by_loose_form = codes  # only when whole, since another thread may be reading it
        return self._by_loose_form.get(loose_form(word, self._categories), UNSEEN)


def label_type(arrow_type: pa.DataType) -> LabelType:
    """Return the type that predictions have if the target's column has this Arrow type."""
    if pa.types.is_dictionary(arrow_type):
        return label_type(arrow_type.value_type)
    if pa.types.is_boolean(arrow_type):
        return "boolean"
    if pa.types.is_floating(arrow_type):
        return "float"
    return "integer" if pa.types.is_integer(arrow_type) else "text"


def are_integers(words: Iterable[str]) -> bool:
    """Whether every word is an integer that would be written back the same."""
    return all(_INTEGER.fullmatch(word) for word in words)


def are_numbers(words: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(word) for word in words)


def are_measurements(words: Sequence[str]) -> bool:
    """Return whether all the words are numbers, and some have a fraction."""
    return are_numbers(words) and not all(float(word).is_integer() for word in words)


def typed_classes(target: Target) -> pa.Array:
    """Return the classes in the type that the target had in training."""
    classes = pa.array(target.classes, pa.string())
    return classes.cast(_ARROW_TYPES.get(target.type, pa.string()))


def loose_form(word: str, among: Sequence[str]) -> str:
    """Return a word without what programs write differently: letter case, and a final ".0".

    If all the categories in `among` are booleans or bits, true becomes 1, as SQLite stores it.
    """
    form = _plain(word)
    are_bits = form in _BITS and all(_plain(each) in ("0", "1", *_BITS) for each in among)
    return _BITS[form] if are_bits else form


def _plain(word: str) -> str:
    return _POINT_ZERO.sub("", fold(word))
