"""Convert a rank's batches of cells to *chunks*, once each column's reading is chosen.

A chunk holds floats for the ordered columns. For a categorical column it holds indices into that
batch's own *dictionary* of words, since the ranks have not yet agreed on codes.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data import limits
from partree.data.inference import categories
from partree.data.inference.kinds import Reading
from partree.data.inference.ordered import narrowed, ordered_values, wide_integers
from partree.data.inference.pieces import Piece
from partree.data.inference.words import (
    Words,
    as_words,
    in_lower_case,
    is_present,
    without_missing_marks,
    workable,
)
from partree.data.keys import Keys
from partree.data.loading.distinct import DistinctCount
from partree.data.loading.fold_columns import group_keys, time_keys
from partree.data.loading.shares import Share
from partree.data.schema import LabelType
from partree.data.source import Batch
from partree.data.targets.observations import usable_rows
from partree.storage.store import Block, Store

_LEAST_GROWTH = 3  # training in memory takes more than this many times the table


class Verdict(msgspec.Struct, omit_defaults=True):
    """How each column is read, which all ranks agree on."""

    readings: dict[str, Reading]
    labels_are_numbers: bool  # so that NA and its like mean no label
    groups_are_numbers: bool = False  # so that NA and its like mean no group

    def converts_as(self, other: "Verdict") -> bool:
        """Return whether both verdicts would make the same chunks."""
        ours, theirs = ((v.labels_are_numbers, v.groups_are_numbers) for v in (self, other))
        return ours == theirs and all(
            reading.converts_as(other.readings[name]) for name, reading in self.readings.items()
        )


class Chunk(NamedTuple):
    """A batch as it was read, before the ranks have agreed on any numbering."""

    # Each attribute, the target, and any weight and exposure: values, or places in a dictionary.
    block: Block
    dictionaries: dict[int, pa.Array]  # by place in the block

    def without(self, places: Collection[int], store: Store) -> "Chunk":
        """Return the chunk without the columns at these places in its block."""
        kept = [place for place in range(len(self.block.lengths)) if place not in places]
        words = self.dictionaries
        renumbered = {new: words[old] for new, old in enumerate(kept) if old in words}
        return Chunk(store.keep(*map(self.block.read, kept)), renumbered)


@dataclass
class Chunks:
    """All of one rank's chunks, and what it noticed while it made them."""

    batches: list[Chunk] = field(default_factory=list)
    fold_keys: list[Block] = field(default_factory=list)  # by batch, if there is a fold column
    words: dict[str, set[str]] = field(default_factory=dict)  # categories and classes, by column
    need_float64: set[str] = field(default_factory=set)
    have_bare_na: set[str] = field(default_factory=set)  # columns with R's unquoted NA
    wide_integers: dict[str, list[NDArray[Any]]] = field(default_factory=dict)
    label_types: set[LabelType | None] = field(default_factory=set)  # None: from a text file
    rows: int = 0  # that will be trained on
    unlabelled: int = 0  # rows left out for having no target
    weightless: int = 0  # rows left out for having no weight
    # Once the dictionaries outgrow the budget, their words are only counted, and no rows are kept.
    counted: dict[str, DistinctCount] = field(default_factory=dict)


class Converter:
    """Turns batches into chunks, which gather in `chunks`."""

    def __init__(self, share: Share, verdict: Verdict, store: Store) -> None:
        self.verdict = verdict
        self._share, self._store = share, store
        self._held_bytes = 0
        self._names = [*share.attributes, share.target.name]  # by place in a chunk
        ordered = [n for n in share.attributes if verdict.readings[n].kind != "categorical"]
        self.chunks = Chunks(
            words={name: set() for name in sorted(set(self._names).difference(ordered))},
            wide_integers={name: [] for name in ordered},
        )

    def add(self, piece: Piece, batch: Batch) -> None:
        """Convert and keep a batch, which has the share's `columns`."""
        share, chunks, is_text = self._share, self.chunks, piece.source.is_text
        arrays, rest = self._training_rows(batch, is_text)
        if not len(arrays[0]):
            return
        chunks.rows += len(arrays[0])
        target_type = piece.type_of(share.target.name)
        chunks.label_types.add(None if is_text else categories.label_type(target_type))
        cells = [
            self._read_attribute(name, array, is_text)
            for name, array in zip(share.attributes, arrays, strict=False)
        ]
        if share.fold_column:
            name = share.fold_column.name
            keys = self._fold_keys(name, arrays[share.leading.index(name)], is_text)
            self._held_bytes += keys.nbytes
            chunks.fold_keys.append(self._store.keep(keys))
        self._keep([*cells, *rest])

    def _read_attribute(self, name: str, cells: pa.Array, is_text: bool) -> Words | NDArray[Any]:
        """Convert one attribute's cells, and note in `chunks` what the schema must allow for."""
        reading, chunks = self.verdict.readings[name], self.chunks
        if reading.kind == "categorical":
            if is_text and cells.null_count:
                chunks.have_bare_na.add(name)
            return words_of_categories(cells, reading, is_text)
        values = ordered_values(cells, reading.spelling)
        if (wide := wide_integers(cells, values)).size:
            chunks.wide_integers[name].append(wide)
        values = narrowed(values)
        if values.dtype == np.float64:
            chunks.need_float64.add(name)
        return values

    def _fold_keys(self, name: str, cells: pa.Array, is_text: bool) -> Keys:
        if name == self._share.group:
            return group_keys(name, cells, is_text, self.verdict.groups_are_numbers)
        return time_keys(name, cells, self.verdict.readings[name].spelling)

    def _training_rows(
        self, batch: Batch, is_text: bool
    ) -> tuple[Batch, list[Words | NDArray[Any]]]:
        """Drop the rows that have no target or no weight, and count them.

        Return the cells of the share's `leading` columns, and a list of the converted target and
        any weights and exposures.
        """
        target, width, chunks = self._share.target, len(self._share.leading), self.chunks
        labels = None
        if not target.is_numeric:
            *batch, label_array = batch
            labels = as_words(label_array, is_text)
            if self.verdict.labels_are_numbers:
                labels = without_missing_marks(labels)
            if labels.distinct.null_count:
                has_label = is_present(labels.distinct)[labels.indices]
                batch, labels = kept_rows(batch, has_label), labels.of_rows(has_label)
            chunks.unlabelled += len(label_array) - len(labels.indices)
        spelt = zip(target.numeric_columns, batch[width:], strict=True)
        readings = self.verdict.readings
        numbers = {name: ordered_values(cells, readings[name].spelling) for name, cells in spelt}
        observed, keep, without_target = usable_rows(target, numbers)
        chunks.unlabelled += without_target
        arrays = batch[:width]
        if keep is not None:
            chunks.weightless += len(keep) - int(keep.sum()) - without_target
            arrays, labels = kept_rows(arrays, keep), labels and labels.of_rows(keep)
        return arrays, [each for each in (labels, *observed) if each is not None]

    def _keep(self, cells: list[Words | NDArray[Any]]) -> None:
        """Note a batch's words, and store it as a chunk unless the words outgrow the budget."""
        target, chunks, store = self._share.target, self.chunks, self._store
        coded = {place: each for place, each in enumerate(cells) if isinstance(each, Words)}
        for place, words in coded.items():
            chunks.words[self._names[place]] |= categories.words_in_use(words)
        sizes = {name: len(words) for name, words in chunks.words.items()}
        if (classes := sizes.pop(target.name)) > limits.MAX_CLASSES:
            limits.refuse_bad_target(target.name, sorted(chunks.words[target.name]))
        table_cells = limits.most_count_cells(target, classes)
        if chunks.counted or not store.can_hold(limits.dictionary_bytes(sizes, table_cells)):
            _count_and_drop_words(chunks, sizes)
            return
        kept = [each.indices if isinstance(each, Words) else each for each in cells]
        self._held_bytes += sum(array.nbytes for array in kept)
        if self._held_bytes > store.budget / _LEAST_GROWTH:
            store.spill()
        dictionaries = {place: words.distinct for place, words in coded.items()}
        chunks.batches.append(Chunk(store.keep(*kept), dictionaries))


def kept_rows(arrays: Batch, keep: NDArray[np.bool_]) -> Batch:
    return [workable(array).filter(keep) for array in arrays]


def _count_and_drop_words(chunks: Chunks, names: Iterable[str]) -> None:
    """Drop the rows so far, and replace these columns' words by estimates of their number.

    Reading goes on only to learn which columns to leave out, or what budget the run needs.
    """
    chunks.batches.clear()
    chunks.fold_keys.clear()
    for name in names:
        chunks.counted.setdefault(name, DistinctCount()).add(chunks.words[name])
        chunks.words[name].clear()


def words_of_categories(cells: pa.Array, reading: Reading, is_text: bool) -> Words:
    """Read a categorical column's cells. Booleans in text are put in lower case."""
    words = as_words(cells, is_text)
    return in_lower_case(words) if is_text and reading.is_boolean else words
