"""Load a rank's share for training: survey the columns, agree on their kinds, then encode them.

The agreeing goes through rank 0, in three rounds. They are also the handshake between a coordinator
and its sites, so a site's messages hold names and counts, but no number or date from a row.
"""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data import categories, checks
from partree.data.chunks import Chunks, read_chunks, survey_share
from partree.data.kinds import Reading, holds_plain_numbers, infer_readings
from partree.data.ordered import refuse_merges
from partree.data.schema import Column, LabelType, Schema, Target
from partree.data.shard import Shard
from partree.data.shares import Share, check_row_count, open_share
from partree.data.spellings import DECIMAL_COMMA
from partree.data.survey import Survey
from partree.errors import InputError, warn
from partree.options import Options


class _Verdict(msgspec.Struct):
    readings: dict[str, Reading]
    labels_are_numbers: bool


class _Inventory(msgspec.Struct):
    rows: int
    unlabelled: int
    words: dict[str, list[str]]  # sorted, so that they tell nothing of the rows' order
    label_types: set[LabelType | None]
    need_float64: set[str]
    have_wide_integers: set[str]


class _Agreement(msgspec.Struct):
    schema: Schema
    need_float64: set[str]
    have_wide_integers: list[str]


def load_shard(data: object, options: Options, comm: Communicator) -> Shard:
    """Collective. Rank 0 gives the warnings."""
    share = open_share(data, options, comm)

    def survey() -> dict[str, Survey]:
        surveys = survey_share(share)
        return {k: v.without_cells(comm.site) for k, v in surveys.items()} if comm.site else surveys

    kinds = (dict[str, Survey], _Verdict)
    verdict = comm.agree("kinds", survey, lambda surveys: _judge(surveys, share, comm), kinds)
    chunks: Chunks = Chunks({}, {}, {})

    def read() -> _Inventory:
        nonlocal chunks
        chunks = read_chunks(share, verdict.readings, verdict.labels_are_numbers)
        pa.default_memory_pool().release_unused()
        for name, parts in chunks.wide_integers.items():
            if comm.site and parts:  # sites cannot compare values with each other
                refuse_merges(name, parts, Communicator())
        inventory = _take_inventory(chunks)
        if comm.site:  # before the numbers are sent as the names of classes
            checks.refuse_measured_target(share.target, inventory.words[share.target])
        return inventory

    rows_by_rank: list[int] = []

    def merge(inventories: list[_Inventory]) -> _Agreement:
        rows_by_rank.extend(each.rows for each in inventories)
        return _merge(inventories, verdict.readings, share)

    agreement = comm.agree("dictionaries", read, merge, (_Inventory, _Agreement))
    for name in () if comm.site else agreement.have_wide_integers:
        refuse_merges(name, chunks.wide_integers[name], comm)
    *columns, labels = _encode(chunks, agreement)
    if comm.site:  # which is not told how many rows the others have
        first_rows = np.array([0, sum(rows_by_rank) or chunks.rows])
        return Shard(agreement.schema, columns, labels, first_rows, 0)
    first_rows = comm.broadcast(starts_of(rows_by_rank))
    return Shard(agreement.schema, columns, labels, first_rows, comm.rank)


def _judge(by_rank: list[dict[str, Survey]], share: Share, comm: Communicator) -> _Verdict:
    surveys = by_rank[0]
    for later in by_rank[1:]:
        for name, survey in later.items():
            surveys[name].absorb(survey)
    labels_are_numbers = holds_plain_numbers(surveys.pop(share.target))
    readings = dict.fromkeys(share.attributes, Reading("categorical"))
    readings |= infer_readings(
        {name: survey for name, survey in surveys.items() if name not in share.marked_categorical},
        at_sites=comm.site is not None,
    )
    return _Verdict(readings, labels_are_numbers)


def _take_inventory(chunks: Chunks) -> _Inventory:
    return _Inventory(
        chunks.rows,
        chunks.unlabelled,
        {name: sorted(categories.words_in_use(parts)) for name, parts in chunks.words.items()},
        chunks.label_types,
        {name for name, parts in chunks.values.items() if any(p.itemsize == 8 for p in parts)},
        {name for name, parts in chunks.wide_integers.items() if parts},
    )


def _merge(inventories: list[_Inventory], readings: dict[str, Reading], share: Share) -> _Agreement:
    rows = sum(each.rows for each in inventories)
    unlabelled = sum(each.unlabelled for each in inventories)
    check_row_count(rows)
    if not rows:
        raise InputError(f"the data has no rows{' with a label' if unlabelled else ''}")
    vocabularies = {
        name: categories.in_sorted_order({w for each in inventories for w in each.words[name]})
        for name in inventories[0].words
    }
    declared = {kind for each in inventories for kind in each.label_types}
    columns = tuple(
        Column(name, reading.kind, vocabularies.get(name, ())) for name, reading in readings.items()
    )
    decimal_comma = any(reading.spelling == DECIMAL_COMMA.name for reading in readings.values())
    target = _target(share.target, vocabularies[share.target], declared)
    schema = Schema(columns, target, decimal_comma)
    checks.refuse_past_limits(schema, rows)
    doubts = [reading.doubt for reading in readings.values() if reading.doubt]
    for doubt in [*doubts, *checks.doubts(schema, rows, unlabelled, share.marked_categorical)]:
        warn(doubt)
    return _Agreement(
        schema,
        {name for each in inventories for name in each.need_float64},
        sorted({name for each in inventories for name in each.have_wide_integers}),
    )


def _target(name: str, classes: tuple[str, ...], declared: set[LabelType | None]) -> Target:
    if "boolean" in declared and declared & {"integer", "float"}:
        raise InputError(f"the target {name!r} is boolean in part of the data, and numeric in part")
    if declared <= {None, "integer"}:
        return Target(name, classes, "integer" if categories.are_integers(classes) else "text")
    if declared <= {"integer", "float"}:
        return Target(name, classes, "float")
    return Target(name, classes, "boolean" if declared == {"boolean"} else "text")


def _encode(chunks: Chunks, agreement: _Agreement) -> list[NDArray[Any]]:
    """The columns, then the labels. Chunks are let go one column at a time."""
    target = agreement.schema.target
    arrays = []
    for column in [*agreement.schema.columns, Column(target.name, "categorical", target.classes)]:
        if column.is_categorical:
            codebook = categories.Codebook(column.categories)
            arrays.append(
                _join(list(map(codebook.encode, chunks.words.pop(column.name))), np.int32)
            )
        else:
            width = np.float64 if column.name in agreement.need_float64 else np.float32
            arrays.append(_join(chunks.values.pop(column.name), width))
    return arrays


def _join(parts: list[NDArray[Any]], dtype: type[np.generic]) -> NDArray[Any]:
    if len(parts) == 1:
        return np.ascontiguousarray(parts[0], dtype)
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)
