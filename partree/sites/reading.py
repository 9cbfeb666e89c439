"""Read a site's rows as the agreement describes them. No other column is converted or kept."""

from functools import partial

import numpy as np

from partree.data.dialect import dialect_of
from partree.data.given import Paths
from partree.data.inference.categories import UNSEEN, Codebook, are_numbers
from partree.data.inference.kinds import Locator, Reading, in_source, readings_as, settle
from partree.data.inference.ordered import refuse_inexact_integers
from partree.data.inference.pieces import Piece
from partree.data.limits import check_row_count
from partree.data.loading.chunks import Chunks, Verdict
from partree.data.loading.encoding import joined_as_read
from partree.data.loading.locating import place_of_cell
from partree.data.loading.passes import ShareReader, Surveys
from partree.data.loading.shares import Share
from partree.data.readers.files import find_files, open_file
from partree.data.readers.snapshots import one_snapshot
from partree.data.schema import Kind, Schema, fold, match_names
from partree.errors import InputError, suggest, warn
from partree.options import Options
from partree.sites.agreement import Agreement
from partree.sites.holdings import Holdings
from partree.sites.notation import notation_of, warn_of_mixed_zones
from partree.storage.store import Store
from partree.threads import Workers

_MOST_WORDS_SHOWN = 50


@one_snapshot()
def read_holdings(data: Paths, agreement: Agreement, options: Options) -> Holdings:
    """Read and check a site's files. `options` are the agreement's, with its own reading flags."""
    schema = agreement.schema
    reader = ShareReader(_share_of(data, schema, options), Store(), Workers())
    judge = partial(_judge, schema, options)
    locate = partial(place_of_cell, schema.header, dialect_of(options))
    surveys = reader.survey(partial(judge, in_source))
    chunks = reader.read(verdict := judge(locate, surveys))
    check_row_count(chunks.rows)
    _check_categories(chunks, schema)
    for name, parts in chunks.wide_integers.items():
        refuse_inexact_integers(name, parts)
    for column in schema.columns:
        if column.kind == "datetime" and len(surveys[column.name].zones) > 1:
            warn_of_mixed_zones(column.name)
    if count := chunks.unlabelled:
        warn(f"left out {count:,} row{'s' * (count > 1)} with no {schema.target.name!r}")
    columns, observed = joined_as_read(chunks.batches, schema)
    # Where bins are agreed, a value becomes its bin's upper edge, so no question can reveal more.
    for place, edges in agreement.edges.items():
        values, upper_edges = columns[place], np.array([*edges, np.inf])
        in_bins = upper_edges.take(np.searchsorted(edges, values))
        columns[place] = np.where(np.isnan(values), np.nan, in_bins)
    notation = notation_of(schema, surveys, verdict.readings, chunks.have_bare_na)
    return Holdings(schema, columns, observed, notation)


def _share_of(data: Paths, schema: Schema, options: Options) -> Share:
    """Open the files, and match their columns to the agreement's."""
    names, dialect, pieces = schema.header, dialect_of(options), []
    for file in find_files(data.names):
        source = open_file(file, names, dialect)
        own_names = match_names(names, source.columns, source.name)
        if source.weight_column not in (None, *own_names):
            raise InputError(f"{source.name} has row weights, which the agreement does not name")
        pieces.append(Piece(source, dict(zip(names, own_names, strict=True)), na=options.na))
    attributes = [column.name for column in schema.columns]
    marked = {column.name for column in schema.columns if column.is_categorical}
    parsed = set(filter(dialect.parses, names))
    return Share(pieces, attributes, schema.target, marked, parsed, list(names))


def _judge(schema: Schema, options: Options, locate: Locator, surveys: Surveys) -> Verdict:
    """Decide how each column's cells are read. Its kind is the agreement's, and is not inferred."""
    kinds: dict[str, Kind] = {c.name: c.kind for c in schema.columns if not c.is_categorical}
    kinds |= dict.fromkeys(schema.target.numeric_columns, "numeric")
    surveys = {name: surveys[name] for name in kinds}
    settle(surveys, dialect_of(options))
    readings = {column.name: Reading("categorical") for column in schema.columns}
    # Another site's rows may have decimal commas, so 1.234 alone is in doubt.
    readings |= readings_as(
        kinds, surveys, decimal_comma=True, locate=locate, decider="the agreement"
    )
    return Verdict(readings, are_numbers(schema.target.classes))


def _check_categories(chunks: Chunks, schema: Schema) -> None:
    """Refuse categories and classes that are not agreed, and warn of those that are respelt.

    One refusal names them all, since every party must take each edit of the agreement.
    """
    agreed = {column.name: column.categories for column in schema.columns}
    agreed[schema.target.name] = schema.target.classes
    faults = []
    for name, words in chunks.words.items():
        listed, codebook = agreed[name], Codebook(agreed[name])
        codes = {word: codebook.code(word) for word in sorted(words.difference(listed))}
        if others := [word for word, code in codes.items() if code == UNSEEN]:
            fault = f"column {name!r} has {_listing(others)}, which the agreement does not list."
            faults.append(f"{fault} {suggest(others[0], listed)}" if len(others) == 1 else fault)
        elif respelt := [word for word in codes if not _is_number_or_boolean(word)]:
            warn(
                f"column {name!r} has {_listing(respelt)}, which is counted as the agreement's "
                f"{_listing([listed[codes[word]] for word in respelt])}"
            )
    if faults:
        advice = (
            "Correct the data, pass --na if it means missing, or have all parties add it to the "
            "agreement. Nothing was sent"
        )
        raise InputError("\n".join([*faults, advice]))


def _is_number_or_boolean(word: str) -> bool:
    return are_numbers([word]) or fold(word) in ("true", "false")


def _listing(words: list[str]) -> str:
    shown, more = ", ".join(map(repr, words[:_MOST_WORDS_SHOWN])), len(words) - _MOST_WORDS_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
