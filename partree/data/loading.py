"""Load a rank's share for training: survey the columns, agree on their kinds, then encode them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data import categories, checks
from partree.data.kinds import Reading, holds_plain_numbers, infer_readings
from partree.data.ordered import narrowed, ordered_values, refuse_merges, wide_integers
from partree.data.schema import Column, LabelType, Schema, Target
from partree.data.shard import Shard
from partree.data.shares import Share, check_row_count, open_share
from partree.data.source import Batch, Piece
from partree.data.spellings import DECIMAL_COMMA
from partree.data.survey import Survey, declared_kind
from partree.data.words import Words, as_words, in_lower_case, is_present, without_missing_marks
from partree.errors import InputError, warn
from partree.options import Options


@dataclass
class _Chunks:
    """The share as it was read, by column, before the ranks have agreed on any numbering."""

    words: dict[str, list[Words]]
    values: dict[str, list[NDArray[Any]]]
    wide_integers: dict[str, list[NDArray[Any]]]
    label_types: set[LabelType | None] = field(default_factory=set)  # None: from a text file
    rows: int = 0
    unlabelled: int = 0


def load_shard(data: object, options: Options, comm: Communicator) -> Shard:
    """Collective. Rank 0 gives the warnings."""
    share = open_share(data, options, comm)
    surveys = _agree_on_surveys(share, comm)
    labels_are_numbers = holds_plain_numbers(surveys.pop(share.target))
    readings = dict.fromkeys(share.attributes, Reading("categorical"))
    readings |= infer_readings(
        {name: survey for name, survey in surveys.items() if name not in share.marked_categorical}
    )
    with comm.sharing_input_errors():
        chunks = _read_chunks(share, readings, labels_are_numbers)
    pa.default_memory_pool().release_unused()

    tallies, _ = comm.allgather(np.array([[chunks.rows, chunks.unlabelled]]))
    rows, unlabelled = tallies.sum(axis=0).tolist()
    check_row_count(rows)
    if not rows:
        raise InputError(f"the data has no rows{' with a label' if unlabelled else ''}")
    vocabularies = _agree_on_vocabularies(chunks, comm)
    target = _agree_on_target(share.target, vocabularies[share.target], chunks, comm)
    columns = tuple(
        Column(name, reading.kind, vocabularies.get(name, ())) for name, reading in readings.items()
    )
    decimal_comma = any(reading.spelling is DECIMAL_COMMA for reading in readings.values())
    schema = Schema(columns, target, decimal_comma)
    checks.refuse_past_limits(schema, rows)

    arrays = _join_values(chunks, comm)
    for name, vocabulary in vocabularies.items():
        codebook = categories.Codebook(vocabulary)
        arrays[name] = _join([codebook.encode(part) for part in chunks.words.pop(name)], np.int32)
    if comm.rank == 0:
        doubts = [reading.doubt for reading in readings.values() if reading.doubt]
        for doubt in [*doubts, *checks.doubts(schema, rows, unlabelled, share.marked_categorical)]:
            warn(doubt)
    ordered = [arrays[column.name] for column in columns]
    return Shard(schema, ordered, arrays[target.name], starts_of(tallies[:, 0]), comm.rank)


def _agree_on_surveys(share: Share, comm: Communicator) -> dict[str, Survey]:
    surveys = {name: Survey() for name in [*share.attributes, share.target]}
    with comm.sharing_input_errors():
        for piece in share.pieces:
            _survey(piece, share, surveys)
    gathered = comm.gather_messages(surveys, dict[str, Survey])
    for later in gathered[1:]:
        for name, survey in later.items():
            surveys[name].absorb(survey)
    return comm.broadcast_message(surveys, dict[str, Survey])


def _survey(piece: Piece, share: Share, surveys: dict[str, Survey]) -> None:
    source = piece.source
    if not source.is_text:
        for name, survey in surveys.items():
            if kind := declared_kind(piece.type_of(name), name, source.name):
                survey.declared.setdefault(kind, source.name)
        return
    names = [name for name in share.attributes if name not in share.marked_categorical]
    for arrays, labels, _ in _labelled_batches(piece, names, share.target, False):
        surveys[share.target].add_words(labels, source.name)
        for name, array in zip(names, arrays, strict=True):
            surveys[name].add_cells(array, source.name)


def _labelled_batches(
    piece: Piece, names: list[str], target: str, labels_are_numbers: bool
) -> Iterator[tuple[Batch, Words, int]]:
    """The rows that have a label, their labels, and the number of rows that were left out."""
    for *arrays, label_array in piece.batches([*names, target]):
        labels = as_words(label_array, piece.source.is_text)
        if labels_are_numbers:
            labels = without_missing_marks(labels)
        if labels.distinct.null_count:
            keep = is_present(labels.distinct)[labels.indices]
            arrays = [_without_views(array).filter(keep) for array in arrays]
            labels = Words(labels.distinct, labels.indices[keep])
        yield arrays, labels, len(label_array) - len(labels.indices)


def _without_views(array: pa.Array) -> pa.Array:
    """Arrow cannot filter string views, which Polars gives."""
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array


def _read_chunks(share: Share, readings: dict[str, Reading], labels_are_numbers: bool) -> _Chunks:
    ordered = [name for name, reading in readings.items() if reading.kind != "categorical"]
    chunks = _Chunks(
        words={name: [] for name in sorted({*readings, share.target}.difference(ordered))},
        values={name: [] for name in ordered},
        wide_integers={name: [] for name in ordered},
    )
    for piece in share.pieces:
        is_text = piece.source.is_text
        batches = _labelled_batches(piece, share.attributes, share.target, labels_are_numbers)
        for arrays, labels, unlabelled in batches:
            chunks.unlabelled += unlabelled
            if not labels.indices.size:
                continue
            chunks.rows += labels.indices.size
            chunks.words[share.target].append(labels)
            declared = None if is_text else categories.label_type(piece.type_of(share.target))
            chunks.label_types.add(declared)
            for name, array in zip(share.attributes, arrays, strict=True):
                if name in chunks.words:
                    words = as_words(array, is_text)
                    is_boolean = is_text and readings[name].is_boolean
                    chunks.words[name].append(in_lower_case(words) if is_boolean else words)
                    continue
                values = ordered_values(array, readings[name].spelling)
                chunks.values[name].append(narrowed(values))
                if (wide := wide_integers(array, values)).size:
                    chunks.wide_integers[name].append(wide)
    return chunks


def _agree_on_vocabularies(chunks: _Chunks, comm: Communicator) -> dict[str, tuple[str, ...]]:
    local = {name: categories.words_in_use(parts) for name, parts in chunks.words.items()}
    gathered = comm.gather_messages(local, dict[str, set[str]])
    merged = {
        name: categories.in_sorted_order(set().union(*(rank[name] for rank in gathered)))
        for name in local
    }
    return comm.broadcast_message(merged, dict[str, tuple[str, ...]])


def _agree_on_target(
    name: str, classes: tuple[str, ...], chunks: _Chunks, comm: Communicator
) -> Target:
    by_rank = comm.allgather_messages(chunks.label_types, set[LabelType | None])
    declared = {kind for kinds in by_rank for kind in kinds}
    if "boolean" in declared and declared & {"integer", "float"}:
        raise InputError(f"the target {name!r} is boolean in part of the data, and numeric in part")
    if declared <= {None, "integer"}:
        return Target(name, classes, "integer" if categories.are_integers(classes) else "text")
    if declared <= {"integer", "float"}:
        return Target(name, classes, "float")
    return Target(name, classes, "boolean" if declared == {"boolean"} else "text")


def _join_values(chunks: _Chunks, comm: Communicator) -> dict[str, NDArray[Any]]:
    """The ordered columns, each as float32 if that is exact on every rank."""
    flags = [
        (any(part.itemsize == 8 for part in parts), bool(chunks.wide_integers[name]))
        for name, parts in chunks.values.items()
    ]
    agreed = comm.allreduce(np.array(flags, np.int32).reshape(-1, 2), "max")
    arrays = {}
    for name, (is_wide, may_merge) in zip(list(chunks.values), agreed, strict=True):
        if may_merge:
            refuse_merges(name, chunks.wide_integers[name], comm)
        arrays[name] = _join(chunks.values.pop(name), np.float64 if is_wide else np.float32)
    return arrays


def _join(parts: list[NDArray[Any]], dtype: type[np.generic]) -> NDArray[Any]:
    if len(parts) == 1:
        return np.ascontiguousarray(parts[0], dtype)
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)
