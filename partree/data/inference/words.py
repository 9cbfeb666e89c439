"""Hold a column as its distinct *words* (cells as text) and an index for each row.

So each word is cleaned, parsed or looked up once, however many rows have it.
"""

import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# In a text file, BLANKS are missing in any column, and MISSING_MARKS only among numbers or dates.
BLANKS = ["", "?"]
MISSING_MARKS = ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "\\n"]
_SMALL_CODES = 1024


class Words(NamedTuple):
    """Row i holds `distinct[indices[i]]`, where null is missing. A word may stand twice."""

    distinct: pa.Array
    indices: NDArray[Any]

    def counts(self) -> NDArray[np.int64]:
        """Return how many rows have each entry of `distinct`."""
        return np.bincount(self.indices, minlength=len(self.distinct))

    def in_use(self) -> NDArray[np.bool_]:
        """Return which entries of `distinct` some row has. A frame's dictionary may list others."""
        if len(self.distinct) > 256:
            return self.counts() > 0
        cells = self.indices.astype(np.uint8).tobytes()  # a search stops at the first it finds
        return np.array([index in cells for index in range(len(self.distinct))], bool)

    def of_rows(self, keep: NDArray[np.bool_]) -> "Words":
        return Words(self.distinct, self.indices[keep])

    def without(self, missing: pa.Array) -> "Words":
        """Make missing the entries of `distinct` that the mask selects."""
        return Words(pc.if_else(missing, None, self.distinct), self.indices)


def workable(array: pa.Array) -> pa.Array:
    """Cast string views, small decimals and float16, which Arrow cannot filter or hash."""
    arrow_type = array.type
    if pa.types.is_string_view(arrow_type):  # which Polars gives
        return array.cast(pa.large_string())
    if pa.types.is_decimal(arrow_type) and arrow_type.bit_width < 128:
        return array.cast(pa.decimal128(arrow_type.precision, arrow_type.scale))
    return array.cast(pa.float32()) if pa.types.is_float16(arrow_type) else array


def as_words(array: pa.Array, is_text: bool) -> Words:
    """Convert a column of any type to words.

    If it is from a text source, words are trimmed and put in NFC, and BLANKS become missing.
    """
    if not pa.types.is_dictionary(array.type):
        is_void = pa.types.is_null(array.type)
        array = _with_dictionary(array.cast(pa.large_string()) if is_void else workable(array))
    values, indices = workable(array.dictionary), array.indices
    if pa.types.is_floating(values.type):  # adding zero merges -0.0 with 0.0
        values = pc.if_else(pc.is_nan(values), None, pc.add(values, pa.scalar(0, values.type)))
    distinct = values.cast(pa.large_string())
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(distinct))
        distinct = pa.concat_arrays([distinct, pa.nulls(1, distinct.type)])
    if not is_text:
        return Words(distinct, indices.to_numpy())
    words = Words(_composed(pc.utf8_trim_whitespace(distinct)), indices.to_numpy())
    return words.without(pc.is_in(words.distinct, pa.array(BLANKS)))


def _with_dictionary(array: pa.Array) -> pa.Array:
    """Dictionary-encode the array. Small integers serve as their own indices, with no hashing."""
    if pa.types.is_integer(array.type) and len(array) > _SMALL_CODES and not array.null_count:
        codes = array.to_numpy()
        if codes.min() >= 0 and (top := int(codes.max())) < _SMALL_CODES:
            return pa.DictionaryArray.from_arrays(
                codes.astype(np.int32, copy=False), np.arange(top + 1), safe=False
            )
    return array.dictionary_encode()


def without_missing_marks(words: Words) -> Words:
    """Make NA and its like missing, as they are among numbers and dates."""
    marks = pa.array(MISSING_MARKS)
    return words.without(pc.is_in(pc.ascii_lower(words.distinct), marks))


def in_lower_case(words: Words) -> Words:
    return Words(pc.ascii_lower(words.distinct), words.indices)


def is_present(array: pa.Array) -> NDArray[np.bool_]:
    present: NDArray[np.bool_] = array.is_valid().to_numpy(zero_copy_only=False)
    return present


def _composed(words: pa.Array) -> pa.Array:
    """Put words in NFC.

    An accent may be part of its letter or, from macOS, a character of its own.
    """
    if not pc.string_is_ascii(words).false_count:
        return words
    composed = [word and unicodedata.normalize("NFC", word) for word in words.to_pylist()]
    return pa.array(composed, words.type)
