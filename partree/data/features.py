"""Read new rows with a model's types, in batches, on one process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.dialect import Dialect
from partree.data.given import Data, Paths, Table
from partree.data.inference.categories import UNSEEN, Codebook
from partree.data.inference.kinds import Reading, is_ambiguous, readings_as, settle
from partree.data.inference.ordered import is_spelt, ordered_values
from partree.data.inference.pieces import Piece
from partree.data.inference.survey import Survey, survey_cells, survey_types
from partree.data.inference.words import Words, as_words, is_present, without_missing_marks
from partree.data.observations import usable_rows
from partree.data.readers.files import find_files, open_file
from partree.data.readers.frames import Frame
from partree.data.schema import Column, Schema, Target, fold, match_names
from partree.data.source import Batch, Source, batch_rows
from partree.errors import warn
from partree.threads import Workers

_Unseen = dict[str, tuple[int, str]]  # by column: the rows with a new category, and the first such


class Features(NamedTuple):
    values: NDArray[np.float64]  # (columns, rows), with categories as their codes
    labels: Words | None = None
    numbers: NDArray[np.float64] | None = None  # a regression's targets, or with exposure its rates
    weights: NDArray[np.float64] | None = None  # times any exposure
    left_out: int = 0  # rows with no target, unless they are still here with a missing label


def read_features(
    data: Data | list[Source],
    schema: Schema,
    columns: Sequence[Column],
    dialect: Dialect,
    with_labels: bool = False,
    workers: Workers | None = None,
) -> Iterator[Features]:
    """Only `columns` must be in the data, and the target if labels are wanted.

    Labels come with the weights and exposure that the model was trained with, if any.
    """
    sources = open_sources(
        data, [schema.target.name, *(column.name for column in schema.columns)], dialect
    )
    optional = {schema.target.name: "target"} | schema.target.numeric_columns
    needed = [column.name for column in schema.columns] + [schema.target.name] * with_labels
    for source in sources:
        source.name_columns(schema.header, optional, needed)
    target = _with_weights_at_hand(schema.target, sources) if with_labels else None
    numeric = [Column(name, "numeric") for name in (target.numeric_columns if target else ())]
    names = [column.name for column in (*columns, *numeric)]
    names += [target.name] if target and not target.is_numeric else []
    pieces = [replace(_piece(source, names, schema), na=dialect.na) for source in sources]
    ordered = [column for column in (*columns, *numeric) if not column.is_categorical]
    readings = _choose_readings(pieces, ordered, schema, dialect)
    books = {c.name: Codebook(c.categories) for c in columns if c.is_categorical}

    def convert(is_text: bool, arrays: Batch) -> tuple[Features, _Unseen]:
        values, own_unseen = np.empty((len(columns), len(arrays[0]))), {}
        for column, array, row in zip(columns, arrays, values, strict=False):
            if not column.is_categorical:
                row[:] = ordered_values(array, readings[column.name].spelling)
                continue
            words = as_words(array, is_text)
            row[:] = books[column.name].encode(words)
            if (new := np.flatnonzero(row == UNSEEN)).size:
                example = words.distinct[int(words.indices[new[0]])].as_py()
                own_unseen[column.name] = (new.size, example)
        labels = as_words(arrays[-1], is_text) if target and not target.is_numeric else None
        if labels is not None and schema.target.type != "text":
            labels = without_missing_marks(labels)
        if not (target and numeric):
            return Features(values, labels), own_unseen
        spelt = zip(target.numeric_columns, arrays[len(columns) :], strict=False)
        numbers = {name: ordered_values(cells, readings[name].spelling) for name, cells in spelt}
        return _observed(values, labels, target, numbers), own_unseen

    unseen: _Unseen = {}
    batches = ((each.source.is_text, arrays) for each in pieces for arrays in _small_batches(each))
    for features, own_unseen in (workers or Workers()).stream(lambda b: convert(*b), batches):
        for name, (count, example) in own_unseen.items():
            earlier, example = unseen.get(name, (0, example))
            unseen[name] = (earlier + count, example)
        yield features

    for name, (count, example) in unseen.items():
        warn(
            f"column {name!r} has categories that the model never saw, such as {example!r}, in "
            f"{count:,} row{'s' * (count > 1)}"
        )


def _with_weights_at_hand(target: Target, sources: list[Source]) -> Target:
    """New rows need no weights, as long as none of their files has any."""
    names = {fold(name) for source in sources for name in source.columns}
    if target.weight is None or fold(target.weight) in names:
        return target
    warn(f"the model's weight {target.weight!r} is not in the data, so all rows weigh the same")
    return msgspec.structs.replace(target, weight=None)


def _observed(
    values: NDArray[np.float64], labels: Words | None, target: Target, numbers: dict[str, Any]
) -> Features:
    """Without the rows that have no target, or weigh nothing."""
    has_label = None if labels is None else is_present(labels.distinct)[labels.indices]
    observed, keep, left_out = usable_rows(target, numbers, has_label)
    if keep is not None:
        values = values.compress(keep, axis=1)
        labels = labels and Words(labels.distinct, labels.indices[keep])
    rates = observed.rates if target.is_numeric else None
    return Features(values, labels, rates, observed.weights_of_rates, left_out)


def open_sources(data: Data | list[Source], expected: list[str], dialect: Dialect) -> list[Source]:
    """`expected` is as for `open_file`."""
    if isinstance(data, Paths):
        return [open_file(file, expected, dialect) for file in find_files(data.names)]
    if isinstance(data, Table):
        return [Frame(data.content)]
    return [data] if isinstance(data, Source) else data


def _piece(source: Source, names: list[str], schema: Schema) -> Piece:
    if not names:  # a lone leaf tests nothing, so any of its columns serves to count the rows
        own = set(map(fold, source.columns))
        names = [c.name for c in schema.columns if fold(c.name) in own or c is schema.columns[-1]]
        names = names[:1]
    own_names = match_names(names, source.columns, source.name)
    return Piece(source, dict(zip(names, own_names, strict=True)))


def _choose_readings(
    pieces: list[Piece], columns: list[Column], schema: Schema, dialect: Dialect
) -> dict[str, Reading]:
    """Costs a pass over text, which finds any bad cell before a prediction is written."""
    surveys = {column.name: Survey() for column in columns}
    for piece in pieces:
        spelt = [name for name in surveys if is_spelt(piece.type_of(name))]
        survey_types(piece, piece.names.keys() - spelt, surveys)
        survey_cells(piece.batches(spelt), [surveys[name] for name in spelt], piece.source.name)
    settle(surveys, dialect)
    if any(map(is_ambiguous, surveys.values())):
        others = {fold(c.name) for c in schema.columns if not (c.is_categorical or c in columns)}
        surveys = _survey_text(pieces, others) | surveys
    kinds = {column.name: column.kind for column in columns}
    return readings_as(kinds, surveys, schema.decimal_comma)


def _survey_text(pieces: list[Piece], folded_names: set[str]) -> dict[str, Survey]:
    """Columns that the tree does not test may tell what 1.234 means, as they did in training."""
    surveys: dict[str, Survey] = {}
    for source in (piece.source for piece in pieces if piece.source.is_text):
        names = [name for name in source.columns if fold(name) in folded_names]
        own = [surveys.setdefault(fold(name), Survey()) for name in names]
        survey_cells(source.batches(names, 0, None), own, source.name)
    return surveys


def _small_batches(piece: Piece) -> Iterator[Batch]:
    """A frame comes as one batch, which would be large as float64."""
    step = batch_rows(len(piece.names))
    for arrays in piece.batches(list(piece.names)):
        for start in range(0, len(arrays[0]), step):
            yield [pa.Array.slice(array, start, step) for array in arrays]
