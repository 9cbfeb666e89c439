"""The passes over a rank's share: one to survey text, and one to read the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data import limits
from partree.data.distinct import DistinctCount
from partree.data.inference import categories
from partree.data.inference.kinds import Reading
from partree.data.inference.ordered import narrowed, ordered_values, wide_integers
from partree.data.inference.pieces import Piece
from partree.data.inference.survey import Survey, survey_cells, survey_types
from partree.data.inference.words import (
    Words,
    as_words,
    in_lower_case,
    is_present,
    without_missing_marks,
    workable,
)
from partree.data.observations import usable_rows
from partree.data.schema import LabelType
from partree.data.shares import Share
from partree.data.source import Batch
from partree.storage.store import Block, Store

_LEAST_GROWTH = 3  # training in memory takes more than this many times the table


class Chunk(NamedTuple):
    """A batch as it was read, before the ranks have agreed on any numbering."""

    # Each attribute, the target, and any weight and exposure: values, or places in a dictionary.
    block: Block
    dictionaries: dict[int, pa.Array]  # by place in the block


@dataclass
class Chunks:
    batches: list[Chunk] = field(default_factory=list)
    words: dict[str, set[str]] = field(default_factory=dict)
    need_float64: set[str] = field(default_factory=set)
    wide_integers: dict[str, list[NDArray[Any]]] = field(default_factory=dict)
    label_types: set[LabelType | None] = field(default_factory=set)  # None: from a text file
    rows: int = 0
    unlabelled: int = 0
    weightless: int = 0
    # Once the dictionaries outgrow the budget, their words are only counted, and no rows are kept.
    counted: dict[str, DistinctCount] = field(default_factory=dict)


def survey_share(share: Share) -> dict[str, Survey]:
    surveys = {name: Survey() for name in [*share.columns, share.target.name]}
    for piece in share.pieces:
        _survey(piece, share, surveys)
    return surveys


def _survey(piece: Piece, share: Share, surveys: dict[str, Survey]) -> None:
    source, untyped, target = piece.source, piece.without_types(share.columns), share.target
    names = [name for name in untyped if name not in share.marked_categorical]
    if not source.is_text:
        survey_types(piece, [name for name in surveys if name not in untyped], surveys)
        survey_cells(piece.batches(names), [surveys[name] for name in names], source.name)
        return
    names = [name for name in names if name != target.name]
    for arrays, labels, _ in _labelled_batches(piece, names, target.name, target.is_numeric):
        surveys[target.name].add_words(labels, source.name)
        survey_cells([arrays], [surveys[name] for name in names], source.name)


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
            arrays, labels = _kept(arrays, keep), Words(labels.distinct, labels.indices[keep])
        yield arrays, labels, len(label_array) - len(labels.indices)


def _kept(arrays: Batch, keep: NDArray[np.bool_]) -> Batch:
    return [workable(array).filter(keep) for array in arrays]


def _training_batches(
    piece: Piece,
    share: Share,
    readings: dict[str, Reading],
    labels_are_numbers: bool,
    chunks: Chunks,
) -> Iterator[tuple[Batch, list[Words | NDArray[Any]]]]:
    """Of the rows that have a target and weigh anything: the attributes, and what follows them.

    That is the target, and then any weights and exposures.
    """
    target, width = share.target, len(share.attributes)
    batches: Iterable[tuple[Batch, Words | None, int]]
    if target.is_numeric:
        batches = ((arrays, None, 0) for arrays in piece.batches(share.columns))
    else:
        batches = _labelled_batches(piece, share.columns, target.name, labels_are_numbers)
    for arrays, labels, unlabelled in batches:
        spelt = zip(target.numeric_columns, arrays[width:], strict=True)
        numbers = {name: ordered_values(cells, readings[name].spelling) for name, cells in spelt}
        observed, keep, without_target = usable_rows(target, numbers)
        chunks.unlabelled += unlabelled + without_target
        arrays = arrays[:width]
        if keep is not None:
            chunks.weightless += len(keep) - int(keep.sum()) - without_target
            arrays = _kept(arrays, keep)
            labels = labels and Words(labels.distinct, labels.indices[keep])
        if len(arrays[0]):
            yield arrays, [each for each in (labels, *observed) if each is not None]


def read_chunks(
    share: Share, readings: dict[str, Reading], labels_are_numbers: bool, store: Store
) -> Chunks:
    target, names = share.target.name, [*share.attributes, share.target.name]
    ordered = [name for name in share.attributes if readings[name].kind != "categorical"]
    chunks = Chunks(
        words={name: set() for name in sorted(set(names).difference(ordered))},
        wide_integers={name: [] for name in ordered},
    )
    held_bytes = 0
    for piece in share.pieces:
        is_text = piece.source.is_text
        for arrays, rest in _training_batches(piece, share, readings, labels_are_numbers, chunks):
            chunks.rows += len(arrays[0])
            chunks.label_types.add(
                None if is_text else categories.label_type(piece.type_of(target))
            )
            cells = [
                read_cells(name, array, readings[name], is_text, chunks)
                for name, array in zip(share.attributes, arrays, strict=True)
            ]
            cells += rest
            coded = {i: each for i, each in enumerate(cells) if isinstance(each, Words)}
            for place, words in coded.items():
                chunks.words[names[place]] |= categories.words_in_use(words)
            sizes = {name: len(words) for name, words in chunks.words.items()}
            if (classes := sizes.pop(target)) > limits.MAX_CLASSES:
                limits.refuse_bad_target(target, sorted(chunks.words[target]))
            table_cells = limits.most_count_cells(share.target, classes)
            if chunks.counted or not store.can_hold(limits.dictionary_bytes(sizes, table_cells)):
                _count_and_drop_words(chunks, sizes)
                continue
            kept = [each.indices if isinstance(each, Words) else each for each in cells]
            held_bytes += sum(array.nbytes for array in kept)
            if held_bytes > store.budget / _LEAST_GROWTH:
                store.spill()
            dictionaries = {place: words.distinct for place, words in coded.items()}
            chunks.batches.append(Chunk(store.keep(*kept), dictionaries))
    return chunks


def _count_and_drop_words(chunks: Chunks, names: Iterable[str]) -> None:
    """The run will be refused. Reading goes on only to learn what budget it would need."""
    chunks.batches.clear()
    for name in names:
        chunks.counted.setdefault(name, DistinctCount()).add(chunks.words[name])
        chunks.words[name].clear()


def read_cells(
    name: str, array: pa.Array, reading: Reading, is_text: bool, chunks: Chunks
) -> Words | NDArray[Any]:
    if reading.kind == "categorical":
        words = as_words(array, is_text)
        return in_lower_case(words) if is_text and reading.is_boolean else words
    values = ordered_values(array, reading.spelling)
    if (wide := wide_integers(array, values)).size:
        chunks.wide_integers[name].append(wide)
    values = narrowed(values)
    if values.itemsize == 8:
        chunks.need_float64.add(name)
    return values
