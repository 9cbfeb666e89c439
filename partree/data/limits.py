"""Refuse tables with too many rows, classes or categories.

A *dictionary* is a column's list of categories. Each `categories` argument maps a column's name to
the number that it has.
"""

from collections.abc import Mapping, Sequence

from partree.data.inference.categories import are_measurements, are_numbers
from partree.data.inference.survey import FEW_VALUES
from partree.data.schema import Target
from partree.errors import InputError
from partree.options import MAX_ROWS
from partree.storage.store import Store

MAX_COLUMNS = 100_000
MAX_CLASSES = 2**14
MAX_TABLE_CELLS = 2**28  # categories x classes, in one column's count table

_WIDEST_SUMS = 10  # int64s in the sums of a numeric target
_WORD_BYTES = 400  # for a category: its copies in the readers, the messages and the schema
_SMALL_DICTIONARIES = 50 * 10**6  # bytes that are not charged to the budget


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"the data has {rows:,} rows, and the limit is {MAX_ROWS:,}")


def refuse_measured_target(name: str, classes: Sequence[str]) -> None:
    """Refuse a target with many numeric classes, if any of them has a fraction."""
    if len(classes) > FEW_VALUES and are_measurements(classes):
        raise InputError(
            f"the target {name!r} has {len(classes):,} different numbers, so it is a measurement "
            "and not a set of classes. Pass --task regression, or cut it into ranges first"
        )


def refuse_names_of_rows(categories: Mapping[str, int], rows: int) -> None:
    """Refuse a column with a category for nearly every row, before a site sends its categories."""
    for name, count in categories.items():
        if count > FEW_VALUES and count >= 0.9 * rows:
            raise InputError(
                f"column {name!r} has {count:,} different values in {rows:,} rows, and all would "
                "be sent. Have the coordinator pass it to --ignore, or to --categorical to confirm "
                "that"
            )


def most_count_cells(target: Target, classes: int) -> int:
    """Return a bound on the 4-byte cells that one category's counts or sums take."""
    if target.is_numeric:
        return 2 * _WIDEST_SUMS
    return 2 * (1 + classes) if target.weight else classes


def dictionary_bytes(categories: Mapping[str, int], classes: int) -> int:
    """Return what the budget is charged for dictionaries and two count tables of the largest.

    Small dictionaries are free, so the result may be negative.
    """
    count_tables = 8 * max(categories.values(), default=0) * classes
    return _WORD_BYTES * sum(categories.values()) + count_tables - _SMALL_DICTIONARIES


def refuse_past_budget(categories: Mapping[str, int], classes: int, store: Store) -> None:
    """Refuse dictionaries that do not fit the budget. `categories` may hold upper bounds."""
    if categories:
        name = max(categories, key=categories.__getitem__)
        what = f"a dictionary of up to {categories[name]:,} categories for column {name!r}"
        size = dictionary_bytes(categories, classes)
        store.require(size, what, "If it names rows, pass it to --ignore")


def refuse_bad_target(name: str, classes: Sequence[str]) -> None:
    """Refuse a target that is a measurement, or has too many classes."""
    refuse_measured_target(name, classes)
    if len(classes) > MAX_CLASSES:
        hint = ". If it is a measurement, pass --task regression" if are_numbers(classes) else ""
        raise InputError(
            f"the target {name!r} has {len(classes):,} classes or more, and the limit is "
            f"{MAX_CLASSES:,}{hint}"
        )


def refuse_large_count_tables(
    categories: Mapping[str, int], target: Target, classes: int, rows: int
) -> None:
    """Refuse a column whose count table would be too large. `categories` may hold lower bounds."""
    cells = most_count_cells(target, classes)
    setting = "in a regression" if target.is_numeric else f"with {classes:,} classes"
    for name, count in categories.items():
        if (count + 1) * cells > MAX_TABLE_CELLS:  # missing is one more value
            raise InputError(
                f"column {name!r} has {count:,} categories or more in {rows:,} rows, and "
                f"{setting} the limit is {MAX_TABLE_CELLS // cells - 1:,}. Leave it out with "
                "--ignore"
            )
