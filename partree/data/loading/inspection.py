"""Report how each column of some files would be read, for `partree inspect`."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from partree.data.dialect import dialect_of
from partree.data.inference.doubts import names_rows
from partree.data.inference.kinds import Reading, holds_plain_numbers, infer_readings, settle
from partree.data.inference.ordered import ordered_values
from partree.data.inference.pieces import Piece, own_names
from partree.data.inference.survey import Survey, survey_cells, survey_types
from partree.data.inference.words import Words, without_missing_marks
from partree.data.loading.chunks import words_of_categories
from partree.data.loading.locating import place_of_cell
from partree.data.loading.roles import named_columns, source_columns, target_among, weighing_among
from partree.data.readers.files import find_files, open_file
from partree.data.schema import Column
from partree.errors import InputError
from partree.options import Options
from partree.threads import Workers

_MOST_COUNTED = 100_000  # categories of one column


class Summary(NamedTuple):
    column: Column
    role: str  # target, weight, exposure, ignored, refused, or the kind
    note: str = ""  # its spelling, a doubt, or why it is refused
    missing: int = 0
    words: Counter[str] | None = None  # the rows of each category
    span: tuple[float, float] | None = None  # the least and the greatest value


def inspect_columns(paths: list[str], options: Options) -> tuple[int, list[Summary]]:
    """Return the number of rows, and a summary of each column. The target may be empty."""
    dialect = dialect_of(options)
    sources = [open_file(file, [options.target], dialect) for file in find_files(paths)]
    names, where = sources[0].columns, sources[0].name
    pieces = [Piece(source, own_names(source, names), na=dialect.na) for source in sources]
    target = target_among(options, names, where) if options.target else None
    ignored, marked, parsed = named_columns(options, names, where)
    header = source_columns(sources[0])
    roles = {name: role for role, name in weighing_among(options, header, ignored).items()}
    row_labels = set(header.row_labels).difference(marked, parsed, roles, [target])
    surveys = {
        n: Survey(is_parsed=n in parsed) for n in names if n not in ignored and n not in row_labels
    }
    refusals = _survey(pieces, surveys)
    settle(surveys, dialect)
    is_regression = options.is_regression or bool(options.exposure)
    numeric_roles = roles | ({target: "target"} if target and is_regression else {})
    roles |= {target: "target"} if target else {}
    as_words = (name for name in (*marked, target) if name and name not in numeric_roles)
    readings = dict.fromkeys(as_words, Reading("categorical"))
    readings |= infer_readings(
        {n: surveys[n] for n in surveys if n not in readings},
        refusals=refusals,
        numeric_roles=numeric_roles,
        locate=partial(place_of_cell, [options.target], dialect),
    )
    readings = {n: each for n, each in readings.items() if n in surveys and n not in refusals}
    numeric_target = target if target in surveys and holds_plain_numbers(surveys[target]) else None
    summaries = _summarise(pieces, readings, numeric_target)
    rows = sum(source.count_rows() for source in sources)
    for name in names:
        if name not in readings:
            role = "refused" if name in refusals else "ignored"
            note = "it is a frame's index" if name in row_labels else refusals.get(name, "")
            summaries[name] = Summary(Column(name, "categorical"), role, note)
        elif name in roles:
            summaries[name] = summaries[name]._replace(role=roles[name])
        elif name not in marked and names_rows(len(summaries[name].words or ()), rows):
            summaries[name] = summaries[name]._replace(role="ignored", note="it names the rows")
    return rows, [summaries[name] for name in names]


def _survey(pieces: list[Piece], surveys: dict[str, Survey]) -> dict[str, str]:
    """Fill in the surveys, and return the error of each column whose type is refused."""
    refusals = {}
    for piece in pieces:
        untyped, parsed = [], [name for name, survey in surveys.items() if survey.is_parsed]
        piece.expect(surveys, Workers())
        for name in surveys:
            try:
                if piece.without_types([name], parsed):
                    untyped.append(name)
                else:
                    survey_types(piece, [name], surveys)
            except InputError as error:
                refusals[name] = str(error)
        survey_cells(piece.batches(untyped), [surveys[n] for n in untyped], piece.source.name)
    return refusals


def _count_words(cells: Words, counts: Counter[str]) -> int:
    """Add the cells to `counts`, and return how many are missing. A full counter gains no word."""
    missing = 0
    for word, count in zip(cells.distinct.to_pylist(), cells.counts(), strict=True):
        if word is None:
            missing += int(count)
        elif count and (word in counts or len(counts) < _MOST_COUNTED):
            counts[word] += int(count)
    return missing


def _summarise(
    pieces: list[Piece], readings: dict[str, Reading], numeric_target: str | None
) -> dict[str, Summary]:
    """Read the columns again, and count their missing cells and their categories or range.

    `numeric_target` names a target whose classes are numbers, so that NA there means missing.
    """
    missing, spans = Counter[str](), dict[str, tuple[float, float]]()
    words = {name: Counter[str]() for name, each in readings.items() if each.kind == "categorical"}
    for piece in pieces if readings else ():
        piece.expect([n for n, each in readings.items() if each.kind == "numeric"], Workers())
        for arrays in piece.batches(list(readings)):
            for (name, reading), array in zip(readings.items(), arrays, strict=True):
                if reading.kind == "categorical":
                    cells = words_of_categories(array, reading, piece.source.is_text)
                    if name == numeric_target:
                        cells = without_missing_marks(cells)
                    missing[name] += _count_words(cells, words[name])
                    continue
                values = ordered_values(array, reading.spelling)
                present = np.append(values[~np.isnan(values)], spans.get(name, ()))
                missing[name] += int(np.isnan(values).sum())
                if len(present):
                    spans[name] = float(present.min()), float(present.max())
    return {
        name: Summary(
            Column(name, each.kind),
            each.kind,
            each.remark,
            missing[name],
            words.get(name),
            spans.get(name),
        )
        for name, each in readings.items()
    }
