"""Choose how to read the columns of new rows, whose kinds a model has decided."""

from functools import partial
from typing import Any

from partree.comm.communicator import Communicator
from partree.data.dialect import Dialect
from partree.data.inference.kinds import Reading, is_ambiguous, readings_as, settle
from partree.data.inference.ordered import is_spelt
from partree.data.inference.pieces import Piece
from partree.data.inference.survey import Survey, merge_surveys, survey_cells, survey_types
from partree.data.loading.locating import place_of_cell
from partree.data.schema import Column, Schema, fold
from partree.errors import warn

_Surveys = dict[str, Survey]  # by column
_Readings = dict[str, Reading]  # by column


def choose_readings(
    pieces: list[Piece], columns: list[Column], schema: Schema, dialect: Dialect, comm: Communicator
) -> _Readings:
    """Collective. Choose the spelling of each ordered column, or refuse a cell that fits none.

    It costs a pass over text, which finds any bad cell before a row is predicted. Rank 0 chooses
    from the surveys of all rows, so a cell means the same on any number of ranks. If a column could
    be read in two ways, a second pass surveys the model's other ordered columns.
    """
    kinds = {column.name: column.kind for column in columns}
    surveys: _Surveys = {}  # of all ranks' rows, on rank 0
    locate = partial(place_of_cell, [column.name for column in schema.columns], dialect)

    def choose_unless_ambiguous(by_rank: list[_Surveys]) -> _Readings | None:
        surveys.update(merge_surveys(by_rank))
        settle(surveys, dialect)
        for name in schema.zoned or ():
            if name in surveys and False in surveys[name].zones:
                warn(f"column {name!r} had a zone in training. Times with none are taken as UTC")
        if any(map(is_ambiguous, surveys.values())):
            return None
        return readings_as(kinds, surveys, schema.decimal_comma, locate)

    def choose_with_others(by_rank: list[_Surveys]) -> _Readings:
        return readings_as(kinds, merge_surveys(by_rank) | surveys, schema.decimal_comma, locate)

    types: tuple[type[_Surveys], Any] = (_Surveys, _Readings | None)
    readings: _Readings | None = comm.agree(
        "kinds", lambda: _survey(pieces, columns, dialect), choose_unless_ambiguous, types
    )
    if readings is not None:
        return readings
    others = {fold(c.name) for c in schema.columns if not (c.is_categorical or c in columns)}
    return comm.agree(
        "kinds", lambda: _survey_text(pieces, others), choose_with_others, (_Surveys, _Readings)
    )


def _survey(pieces: list[Piece], columns: list[Column], dialect: Dialect) -> _Surveys:
    """Survey these columns.

    Text is parsed even in a typed source, since the model knows its kind.
    """
    surveys = {column.name: Survey(is_parsed=dialect.parses(column.name)) for column in columns}
    for piece in pieces:
        spelt = [name for name in surveys if is_spelt(piece.type_of(name))]
        survey_types(piece, piece.names.keys() - spelt, surveys)
        survey_cells(piece.batches(spelt), [surveys[name] for name in spelt], piece.source.name)
    return surveys


def _survey_text(pieces: list[Piece], folded_names: set[str]) -> _Surveys:
    """Survey columns that the tree does not test.

    They may tell what 1.234 means, as in training.
    """
    surveys: _Surveys = {}
    for piece in pieces:
        if (source := piece.source).is_text:
            names = [name for name in source.columns if fold(name) in folded_names]
            own = [surveys.setdefault(fold(name), Survey()) for name in names]
            survey_cells(source.batches(names, piece.start, piece.stop), own, source.name)
    return surveys
