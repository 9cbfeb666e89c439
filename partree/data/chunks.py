"""The passes over a rank's share: one to survey text, and one to read the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from partree.data import categories
from partree.data.kinds import Reading
from partree.data.ordered import narrowed, ordered_values, wide_integers
from partree.data.schema import LabelType
from partree.data.shares import Share
from partree.data.source import Batch, Piece
from partree.data.survey import Survey, declared_kind
from partree.data.words import Words, as_words, in_lower_case, is_present, without_missing_marks


@dataclass
class Chunks:
    """The share as it was read, by column, before the ranks have agreed on any numbering."""

    words: dict[str, list[Words]]
    values: dict[str, list[NDArray[Any]]]
    wide_integers: dict[str, list[NDArray[Any]]]
    label_types: set[LabelType | None] = field(default_factory=set)  # None: from a text file
    rows: int = 0
    unlabelled: int = 0


def survey_share(share: Share) -> dict[str, Survey]:
    surveys = {name: Survey() for name in [*share.attributes, share.target]}
    for piece in share.pieces:
        _survey(piece, share, surveys)
    return surveys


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


def read_chunks(share: Share, readings: dict[str, Reading], labels_are_numbers: bool) -> Chunks:
    ordered = [name for name, reading in readings.items() if reading.kind != "categorical"]
    chunks = Chunks(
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
