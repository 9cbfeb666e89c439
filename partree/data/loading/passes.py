"""Make the passes over this rank's share of the rows: `survey`, and then `read`.

How a column of text is read (the *verdict*) depends on all its cells, on all ranks. But the first
batch usually suggests the same verdict. So the survey also converts the cells by that guess,
and `read` makes a second pass only if the guess was wrong.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.inference.ordered import is_spelt
from partree.data.inference.pieces import Piece
from partree.data.inference.spellings import PLAIN, parse_if_all_plain
from partree.data.inference.survey import Survey, survey_cells, survey_types
from partree.data.inference.words import as_words, is_present, without_missing_marks
from partree.data.loading.chunks import Chunks, Converter, Verdict, kept_rows
from partree.data.loading.shares import Share
from partree.data.source import Batch
from partree.errors import InputError
from partree.storage.store import Store
from partree.threads import Workers

Surveys = dict[str, Survey]


class ShareReader:
    def __init__(self, share: Share, store: Store, workers: Workers) -> None:
        self.share, self._store, self._workers = share, store, workers
        self._early: Converter | None = None  # converts by the guess, during the survey

    def survey(self, guess: Callable[[Surveys], Verdict]) -> Surveys:
        """Survey each column. `guess` turns the surveys of the first batch into a verdict."""
        share = self.share
        surveys = {name: Survey(is_parsed=name in share.parsed) for name in share.columns}
        may_guess = all(piece.source.is_text for piece in share.pieces)
        for piece in share.pieces:
            if not piece.source.is_text:
                self._survey_typed(piece, surveys)
                continue
            for batch in self._text_batches(piece):
                self._survey_text(batch, surveys, piece.source.name)
                may_guess = may_guess and self._convert_early(piece, batch, lambda: guess(surveys))
        return surveys

    def _convert_early(self, piece: Piece, batch: Batch, guess: Callable[[], Verdict]) -> bool:
        """Convert a batch by the guess, and return whether that worked.

        If not, drop all such work.
        """
        with suppress(InputError):  # if the verdict agrees, the second pass raises it again
            self._early = self._early or Converter(self.share, guess(), self._store)
            if _has_text_of_categories(batch, self.share, self._early.verdict):
                self._early.add(piece, batch)
                return True
        self._early = None
        return False

    def read(self, verdict: Verdict) -> Chunks:
        """Return the share's chunks. Those of the survey serve if its guess matches the verdict."""
        early, self._early = self._early, None
        if early and early.verdict.converts_as(verdict):
            return early.chunks
        del early  # its rows, before they are read again
        converter = Converter(self.share, verdict, self._store)
        numbers = [name for name, each in verdict.readings.items() if each.kind == "numeric"]
        for piece in self.share.pieces:
            piece.expect(numbers, self._workers)
            for batch in piece.batches(self.share.columns):
                converter.add(piece, batch)
        return converter.chunks

    def _survey_typed(self, piece: Piece, surveys: Surveys) -> None:
        """Note a typed source's kinds. Only columns whose text must be parsed are read."""
        share = self.share
        untyped = piece.without_types(share.attributes_and_numbers, share.parsed)
        survey_types(piece, [name for name in surveys if name not in untyped], surveys)
        names = [name for name in untyped if name not in share.marked_categorical]
        survey_cells(piece.batches(names), [surveys[name] for name in names], piece.source.name)

    def _text_batches(self, piece: Piece) -> Iterator[Batch]:
        """Yield a text source's batches.

        Words are hashed here, once for the survey and the chunk.
        """
        share = self.share
        numbers = set(share.attributes_and_numbers) - share.marked_categorical
        piece.expect(numbers, self._workers)
        for batch in piece.batches(share.columns):
            yield [
                cells.dictionary_encode()
                if is_spelt(cells.type) and (name not in numbers or not self._is_plain(name))
                else cells
                for name, cells in zip(share.columns, batch, strict=True)
            ]

    def _is_plain(self, name: str) -> bool:
        """Whether the column is guessed to hold plain numbers. Before any guess, all are."""
        if self._early is None:
            return True
        reading = self._early.verdict.readings[name]
        return (reading.kind, reading.spelling) == ("numeric", PLAIN.name)

    def _survey_text(self, batch: Batch, surveys: Surveys, source: str) -> None:
        """Add a batch to the surveys, without its rows that have no target."""
        share, target = self.share, self.share.target
        targets = batch[share.columns.index(target.name)]
        if not (has_target := _are_filled(targets, target.is_numeric)).all():
            batch = kept_rows(batch, has_target)
        for name, cells in zip(share.columns, batch, strict=True):
            if name in (target.name, share.group) or name not in share.marked_categorical:
                surveys[name].add_cells(cells, source)


def _has_text_of_categories(batch: Batch, share: Share, verdict: Verdict) -> bool:
    """Return whether every attribute that the verdict does not call numeric came as text.

    Cells that came as numbers cannot be categories, since 007 and 7 would be one.
    """
    pairs = zip(share.attributes, batch, strict=False)
    return all(is_spelt(c.type) or verdict.readings[n].kind == "numeric" for n, c in pairs)


def _are_filled(cells: pa.Array, are_numbers: bool) -> NDArray[np.bool_]:
    """Return which cells are not missing. If they `are_numbers`, NA and its like are missing."""
    if pa.types.is_struct(cells.type):
        numbers, text = cells.flatten()
        return is_present(numbers) | _are_filled(text, are_numbers)
    if not is_spelt(cells.type):
        return is_present(cells)
    if are_numbers and (plain := parse_if_all_plain(cells)) is not None:
        return is_present(plain)
    words = as_words(cells, is_text=True)
    words = without_missing_marks(words) if are_numbers else words
    filled: NDArray[np.bool_] = is_present(words.distinct)[words.indices]
    return filled
