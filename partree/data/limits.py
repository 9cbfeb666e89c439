"""Limits that a table must keep to."""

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
    if len(classes) > FEW_VALUES and are_measurements(classes):
        raise InputError(
            f"the target {name!r} has {len(classes):,} different numbers, so it is a measurement "
            "and not a set of classes. Pass --task regression, or cut it into ranges first"
        )


def refuse_names_of_rows(categories: Mapping[str, int], rows: int) -> None:
    """At a site, before it sends its categories."""
    for name, count in categories.items():
        if count > FEW_VALUES and count >= 0.9 * rows:
            raise InputError(
                f"column {name!r} has {count:,} different values in {rows:,} rows, and all would "
                "be sent. Have the coordinator pass it to --ignore, or to --categorical to confirm "
                "that"
            )


def most_count_cells(target: Target, classes: int) -> int:
    """The 4-byte cells that one category's counts or sums may take, before that is known."""
    if target.is_numeric:
        return 2 * _WIDEST_SUMS
    return 2 * (1 + classes) if target.weight else classes


def dictionary_bytes(categories: Mapping[str, int], classes: int) -> int:
    """Against the budget: the dictionaries, and two count tables of the largest."""
    count_tables = 8 * max(categories.values(), default=0) * classes
    return _WORD_BYTES * sum(categories.values()) + count_tables - _SMALL_DICTIONARIES


def refuse_past_budget(categories: Mapping[str, int], classes: int, store: Store) -> None:
    """`categories` has each column's number in the whole table, or a bound above it."""
    if categories:
        name = max(categories, key=categories.__getitem__)
        what = f"a dictionary of up to {categories[name]:,} categories for column {name!r}"
        size = dictionary_bytes(categories, classes)
        store.require(size, what, "If it names rows, pass it to --ignore")


def refuse_bad_target(name: str, classes: Sequence[str]) -> None:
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
    """`categories` has each column's number, or a bound below it."""
    cells = most_count_cells(target, classes)
    setting = "in a regression" if target.is_numeric else f"with {classes:,} classes"
    for name, count in categories.items():
        if (count + 1) * cells > MAX_TABLE_CELLS:  # missing is one more value
            raise InputError(
                f"column {name!r} has {count:,} categories or more in {rows:,} rows, and "
                f"{setting} the limit is {MAX_TABLE_CELLS // cells - 1:,}. Leave it out with "
                "--ignore"
            )
