"""Read the column that decides each row's fold in cross-validation, as 64-bit keys."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partree.data.inference.ordered import ordered_values
from partree.data.inference.words import as_words, is_present, without_missing_marks
from partree.data.keys import Keys, keys_of
from partree.data.loading.distinct import hashes_of
from partree.errors import InputError


class FoldColumn(NamedTuple):
    """A column whose groups must each stay in one fold, or whose times order the folds."""

    role: Literal["group", "time"]
    name: str


def group_keys(name: str, cells: pa.Array, is_text: bool, are_numbers: bool) -> Keys:
    """Hash each row's group, so that no dictionary grows. Two that collide only share a fold."""
    words = as_words(cells, is_text)
    words = without_missing_marks(words) if are_numbers else words
    used, places = np.unique(words.indices, return_inverse=True)
    distinct = words.distinct.take(used)
    if not is_present(distinct).all():
        raise _missing(FoldColumn("group", name))
    plain = pc.replace_substring_regex(distinct, r"^(-?\d+)\.0+$", r"\1")  # 7.0 is 7
    return np.frombuffer(hashes_of(plain.to_pylist()), "<i8").take(places)


def time_keys(name: str, cells: pa.Array, spelling: str) -> Keys:
    """Return keys that sort as the rows' times do."""
    values = ordered_values(cells, spelling)
    if np.isnan(values).any():
        raise _missing(FoldColumn("time", name))
    return keys_of(values)


def _missing(column: FoldColumn) -> InputError:
    return InputError(
        f"the {column.role} column {column.name!r} has a missing value, so that row has no fold. "
        "Fill it in, or leave the row out"
    )
