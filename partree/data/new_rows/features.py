"""Read new rows with a model's types, in batches, on one process or on many ranks."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.dialect import Dialect
from partree.data.given import Data, Paths, open_sources
from partree.data.inference.categories import UNSEEN, Codebook
from partree.data.inference.ordered import ordered_values
from partree.data.inference.pieces import Piece, own_names
from partree.data.inference.words import Words, as_words, is_present, without_missing_marks
from partree.data.loading.copies import PREDICTION_ADVICE
from partree.data.loading.dealing import Run, deal_files, deal_rows
from partree.data.new_rows.kept import agree_on_kept, as_kept, names_of_copies
from partree.data.new_rows.readings import choose_readings
from partree.data.readers.files import open_file
from partree.data.schema import Column, Schema, Target, fold
from partree.data.source import Batch, Source, batch_rows
from partree.data.targets.observations import usable_rows
from partree.errors import warn
from partree.threads import Workers

_Unseen = dict[str, tuple[int, str]]  # by column: the rows with a new category, and the first such


class Features(NamedTuple):
    """A batch of new rows, ready for a predictor. Only `values` is set unless labels are wanted."""

    values: NDArray[np.float64]  # (columns, rows), with categories as their codes
    labels: Words | None = None
    numbers: NDArray[np.float64] | None = None  # a regression's targets, or with exposure its rates
    weights: NDArray[np.float64] | None = None  # times any exposure
    left_out: int = 0  # rows with no target, unless they are still here with a missing label


class FeatureReader:
    """Reads this rank's share of new rows. Making one is collective, and `batches` is local.

    Only `columns` must be in the data, and the target if labels are wanted. Labels come with the
    weights and exposure that the model was trained with, if any. All ranks pass the same data.
    `keep` names columns to copy from every row, so it is not for use with labels.
    """

    def __init__(
        self,
        data: Data | list[Source],
        schema: Schema,
        columns: Sequence[Column],
        dialect: Dialect,
        comm: Communicator,
        workers: Workers,
        with_labels: bool = False,
        keep: Sequence[str] = (),
    ) -> None:
        self._columns, self._comm, self._workers = columns, comm, workers
        attributes = [column.name for column in schema.columns]
        runs = _own_runs(data, [schema.target.name, *attributes], dialect, comm)
        optional = {schema.target.name: "target"} | schema.target.numeric_columns
        needed = [*attributes, schema.target.name] if with_labels else attributes
        with comm.sharing_input_errors():
            for run in runs:
                run.source.name_columns(schema.header, optional, needed)
        self.kept = agree_on_kept(keep, [run.source for run in runs], comm)
        target = _with_weights_at_hand(schema.target, runs, comm) if with_labels else None
        numeric = [Column(name, "numeric") for name in (target.numeric_columns if target else ())]
        names = [column.name for column in (*columns, *numeric)]
        names += [target.name] if target and not target.is_numeric else []
        with comm.sharing_input_errors():
            self._pieces = [_piece(run, names, schema, dialect) for run in runs]
        ordered = [column for column in (*columns, *numeric) if not column.is_categorical]
        for piece in self._pieces:
            piece.expect([c.name for c in ordered if c.kind == "numeric"], workers)
        self._readings = choose_readings(self._pieces, ordered, schema, dialect, comm)
        self._books = {c.name: Codebook(c.categories) for c in columns if c.is_categorical}
        # If training saw NA only as a category, then R's bare NA is that category too.
        self._na_is_a_word = {c.name for c in columns if "NA" in c.categories}
        self._na_is_a_word -= set(schema.bare_na or ())
        self._target = target
        self._unseen: _Unseen = {}

    def batches(self) -> Iterator[Features]:
        """Yield this rank's rows. It may raise an InputError on this rank alone."""
        return (features for features, _ in self.batches_with_kept())

    def batches_with_kept(self) -> Iterator[tuple[Features, Batch]]:
        """Yield what `batches` does, each with its rows' cells of the columns in `kept`."""
        cells = ((p, arrays) for p in self._pieces for arrays in _small_batches(p, self.kept.names))
        for features, kept, unseen in self._workers.stream(lambda own: self._read(*own), cells):
            _add_unseen(self._unseen, unseen)
            yield features, kept

    def warn_of_unseen(self) -> None:
        """Collective, after `batches`. Rank 0 warns of all ranks' new categories."""
        total: _Unseen = {}
        for unseen in self._comm.gather_messages(self._unseen, _Unseen):
            _add_unseen(total, unseen)
        for name in filter(total.__contains__, self._books):
            count, example = total[name]
            rows = "1 row" if count == 1 else f"{count:,} rows"
            warn(
                f"column {name!r} has categories that the model never saw, such as {example!r}, in "
                f"{rows}"
            )

    def _read(self, piece: Piece, arrays: Batch) -> tuple[Features, Batch, _Unseen]:
        read, copied = arrays[: len(piece.names)], arrays[len(piece.names) :]
        features, unseen = self._convert(piece.source.is_text, read)
        return features, as_kept(copied, self.kept, piece.source), unseen

    def _convert(self, is_text: bool, arrays: Batch) -> tuple[Features, _Unseen]:
        """Convert a batch, and count its rows with categories that the model never saw."""
        columns, target, readings = self._columns, self._target, self._readings
        values, unseen = np.empty((len(columns), len(arrays[0]))), {}
        for column, array, row in zip(columns, arrays, values, strict=False):
            if not column.is_categorical:
                row[:] = ordered_values(array, readings[column.name].spelling)
                continue
            is_word = is_text and column.name in self._na_is_a_word
            words = as_words(array.fill_null("NA") if is_word else array, is_text)
            row[:] = self._books[column.name].encode(words)
            if (new := np.flatnonzero(row == UNSEEN)).size:
                example = words.distinct[int(words.indices[new[0]])].as_py()
                unseen[column.name] = (new.size, example)
        if target is None:
            return Features(values), unseen
        labels = None if target.is_numeric else as_words(arrays[-1], is_text)
        if labels is not None and target.type != "text":
            labels = without_missing_marks(labels)
        if not target.numeric_columns:
            return Features(values, labels), unseen
        spelt = zip(target.numeric_columns, arrays[len(columns) :], strict=False)
        numbers = {name: ordered_values(cells, readings[name].spelling) for name, cells in spelt}
        return _observed(values, labels, target, numbers), unseen


def read_features(
    data: Data | list[Source],
    schema: Schema,
    columns: Sequence[Column],
    dialect: Dialect,
    with_labels: bool = False,
    workers: Workers | None = None,
) -> Iterator[Features]:
    """Read all the rows on one process, and then warn of unseen categories."""
    workers = workers or Workers()
    reader = FeatureReader(data, schema, columns, dialect, Communicator(), workers, with_labels)
    yield from reader.batches()
    reader.warn_of_unseen()


def _add_unseen(total: _Unseen, later: _Unseen) -> None:
    for name, (count, example) in later.items():
        earlier, example = total.get(name, (0, example))
        total[name] = (earlier + count, example)


def _own_runs(
    data: Data | list[Source], expected: list[str], dialect: Dialect, comm: Communicator
) -> list[Run]:
    """Collective. Return this rank's runs of rows. A lone process need not measure the files."""
    if comm.size == 1:
        return [Run(source) for source in open_sources(data, expected, dialect)]
    if isinstance(data, Paths):
        return deal_files(
            data,
            lambda file, stamp: open_file(file, expected, dialect, stamp),
            comm,
            PREDICTION_ADVICE,
        )
    with comm.sharing_input_errors():
        return deal_rows(open_sources(data, expected, dialect), comm)


def _with_weights_at_hand(target: Target, runs: list[Run], comm: Communicator) -> Target:
    """Collective. Return the target, without its weight if no file of the new rows has one."""
    if target.weight is None:
        return target
    has_weights = any(fold(name) == fold(target.weight) for r in runs for name in r.source.columns)
    if comm.allreduce(np.array([has_weights], np.int32), "max")[0]:
        return target
    if comm.rank == 0:
        warn(f"the model's weight {target.weight!r} is not in the data, so all rows weigh the same")
    return msgspec.structs.replace(target, weight=None)


def _observed(
    values: NDArray[np.float64], labels: Words | None, target: Target, numbers: dict[str, Any]
) -> Features:
    """Make the features of the rows that have a target and some weight."""
    has_label = None if labels is None else is_present(labels.distinct)[labels.indices]
    observed, keep, left_out = usable_rows(target, numbers, has_label)
    if keep is not None:
        values = values.compress(keep, axis=1)
        labels = labels and labels.of_rows(keep)
    rates = observed.rates if target.is_numeric else None
    return Features(values, labels, rates, observed.weights_of_rates, left_out)


def _piece(run: Run, names: list[str], schema: Schema, dialect: Dialect) -> Piece:
    """Match the model's column names with those of a run's source."""
    source, start, stop = run
    if not names:  # a lone leaf tests nothing, so any of its columns serves to count the rows
        own = set(map(fold, source.columns))
        names = [c.name for c in schema.columns if fold(c.name) in own or c is schema.columns[-1]]
        names = names[:1]
    return Piece(source, own_names(source, names), start, stop, dialect.na)


def _small_batches(piece: Piece, kept: list[str]) -> Iterator[Batch]:
    """Yield the piece in batches of bounded size. A whole frame would be large as float64."""
    step = batch_rows(len(piece.names) + len(kept))
    for arrays in piece.batches(list(piece.names), names_of_copies(piece.source, kept)):
        for start in range(0, len(arrays[0]), step):
            yield [pa.Array.slice(array, start, step) for array in arrays]
