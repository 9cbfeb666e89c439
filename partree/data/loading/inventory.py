"""Make the schema on rank 0, from each rank's *inventory* of the rows and categories it read."""

import msgspec
from msgspec import UNSET

from partree.data import limits
from partree.data.inference import categories
from partree.data.inference.doubts import doubts, left_out, names_rows
from partree.data.inference.kinds import Reading
from partree.data.loading.chunks import Chunks
from partree.data.loading.distinct import DistinctCount
from partree.data.loading.shares import Share
from partree.data.schema import Column, LabelType, Schema, Target
from partree.errors import InputError, warn
from partree.storage.store import Store


class Inventory(msgspec.Struct, omit_defaults=True):
    """What a rank tells rank 0 of its `Chunks` (chunks.py), where the fields are explained."""

    rows: int
    unlabelled: int
    words: dict[str, list[str]]  # sorted, so that they tell nothing of the rows' order
    label_types: set[LabelType | None]
    need_float64: set[str]
    have_wide_integers: set[str]
    counted: dict[str, DistinctCount] = {}  # in place of words that outgrew the budget
    weightless: int = 0
    have_bare_na: set[str] = set()


class AgreedSchema(msgspec.Struct, omit_defaults=True):
    """Rank 0's answer to the inventories: the schema, and what encoding must allow for."""

    schema: Schema | None  # None: the rows must be read again, without the columns left out
    need_float64: set[str] = set()
    have_wide_integers: list[str] = []
    left_out: list[str] = []


def take_inventory(chunks: Chunks) -> Inventory:
    return Inventory(
        chunks.rows,
        chunks.unlabelled,
        {name: sorted(words) for name, words in chunks.words.items()},
        chunks.label_types,
        chunks.need_float64,
        {name for name, parts in chunks.wide_integers.items() if parts},
        chunks.counted,
        chunks.weightless,
        chunks.have_bare_na,
    )


def merge_inventories(
    inventories: list[Inventory],
    readings: dict[str, Reading],
    share: Share,
    store: Store,
) -> AgreedSchema:
    """Make the schema, check the table against the limits, and warn of any doubts.

    A text column that only names the rows is left out, unless the share has it as marked
    categorical or as required.
    """
    rows = sum(each.rows for each in inventories)
    unlabelled = sum(each.unlabelled for each in inventories)
    limits.check_row_count(rows)
    if not rows and any(each.weightless for each in inventories):
        named = " or ".join(
            repr(name) for name in (share.target.weight, share.target.exposure) if name
        )
        raise InputError(f"every row has a weight of zero, in {named}")
    if not rows:
        wanted = "number" if share.target.is_numeric else "label"
        lacking = f" with a {wanted} in {share.target.name!r}" if unlabelled else ""
        raise InputError(f"the data has no rows{lacking}")
    vocabularies = {
        name: categories.in_sorted_order({w for each in inventories for w in each.words[name]})
        for name in inventories[0].words
    }
    classes = vocabularies[share.target.name]
    limits.refuse_bad_target(share.target.name, classes)
    bounds = _count_categories(inventories, vocabularies, share.target)
    may_go = bounds.keys() - share.marked_categorical - set(share.required)
    unused = [n for n in share.attributes if n in may_go and names_rows(bounds[n][0], rows)]
    if len(unused) == len(share.attributes):  # there would be nothing to learn from
        unused = []
    for name in unused:
        warn(left_out(Column(name, "categorical", vocabularies[name]), bounds.pop(name)[0], rows))
    has_dropped_rows = any(each.counted for each in inventories)
    if unused and has_dropped_rows:
        return AgreedSchema(None, left_out=unused)
    _refuse_too_many_categories(bounds, rows, len(classes), share.target, store)
    assert not has_dropped_rows, "a rank dropped its rows, so the budget cannot be enough"
    attributes = [name for name in share.attributes if name not in unused]
    declared = {kind for each in inventories for kind in each.label_types}
    columns = tuple(
        Column(name, readings[name].kind, vocabularies.get(name, ())) for name in attributes
    )
    decimal_comma = any(reading.has_decimal_commas for reading in readings.values())
    target = share.target
    if not target.is_numeric:
        label_type = _label_type(target.name, classes, declared)
        target = msgspec.structs.replace(target, classes=classes, type=label_type)
    zoned = tuple(name for name in attributes if readings[name].has_zone)
    have_bare_na = {name for each in inventories for name in each.have_bare_na}
    bare_na = tuple(c.name for c in columns if c.name in have_bare_na and "NA" in c.categories)
    header = tuple(share.header)
    schema = Schema(columns, target, decimal_comma, header, {}, zoned or UNSET, bare_na or UNSET)
    for doubt in doubts(schema, readings, rows, unlabelled, share.marked_categorical):
        warn(doubt)
    return AgreedSchema(
        schema,
        {name for each in inventories for name in each.need_float64},
        sorted({name for each in inventories for name in each.have_wide_integers}),
        unused,
    )


def _count_categories(
    inventories: list[Inventory], words: dict[str, tuple[str, ...]], target: Target
) -> dict[str, tuple[int, int]]:
    """Return a lower and an upper bound on each column's categories, over all ranks."""
    bounds = {name: (len(own), len(own)) for name, own in words.items() if name != target.name}
    if outgrown := [each.counted for each in inventories if each.counted]:
        for name in bounds:
            total = DistinctCount()
            total.add(words[name])
            for counted in outgrown:
                total.absorb(counted[name])
            bounds[name] = total.bounds()
    return bounds


def _refuse_too_many_categories(
    bounds: dict[str, tuple[int, int]], rows: int, classes: int, target: Target, store: Store
) -> None:
    least = {name: low for name, (low, _) in bounds.items()}
    limits.refuse_large_count_tables(least, target, classes, rows)  # first, as no budget helps
    most = {name: min(high, rows) for name, (_, high) in bounds.items()}
    limits.refuse_past_budget(most, limits.most_count_cells(target, classes), store)


def _label_type(name: str, classes: tuple[str, ...], declared: set[LabelType | None]) -> LabelType:
    """Choose the predictions' type from the target's in each source. A text file's is None."""
    if "boolean" in declared and declared & {"integer", "float"}:
        raise InputError(f"the target {name!r} is boolean in part of the data, and numeric in part")
    if declared <= {None, "integer"}:
        return "integer" if categories.are_integers(classes) else "text"
    if declared <= {"integer", "float"}:
        return "float"
    return "boolean" if declared == {"boolean"} else "text"
