"""Gather a *survey* of each column: the evidence from which kinds.py chooses how to read it.

For text, that is how many cells fit each spelling (spellings.py). For a typed source, it is the
declared type. Surveys add up over batches, files and ranks.
"""

import functools
from collections.abc import Iterable, Sequence
from itertools import combinations

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from partree.data.inference.pieces import Piece
from partree.data.inference.spellings import (
    DECIMAL_COMMA,
    PLAIN,
    SPELLINGS,
    Spelling,
    parse_if_all_plain,
)
from partree.data.inference.units import ALL_SPELLINGS, BARE, units_in
from partree.data.inference.words import Words, as_words, is_present, without_missing_marks
from partree.data.schema import Kind
from partree.data.source import Batch
from partree.errors import InputError

FEW_VALUES = 32  # a column with no more distinct numbers than this may well hold codes
FEW_WORDS = 8  # more distinct words than this, among numbers, are not all marks or slips
_WITHHELD = "(a withheld cell)"
_ZONE = r":\d\d(\.\d+)?( ?[ap]m)?( ?z| utc| ?[+-]\d\d(:?\d\d)?)$"


class Survey(msgspec.Struct, omit_defaults=True):
    """The evidence about one column. `fits` and `misfits` are keyed by the name of a spelling."""

    is_parsed: bool = False  # --parse names the column
    declared: dict[Kind, str] = {}  # the kinds that typed sources give it, and the first of each
    cells: int = 0  # of text, not counting those that are missing or marked as missing
    marked_missing: int = 0  # cells such as NA, which are missing only among numbers or times
    booleans: int = 0  # cells that say true or false, in any letter case
    fits: dict[str, int] = {}  # the cells that are spelt that way
    misfits: dict[str, tuple[str, str]] = {}  # the first word not spelt that way, and its source
    conflicts: dict[str, str] = {}  # by `pair`: a word that means different things in the two
    values: set[float | str] = set()  # a few of the distinct cells that fit some spelling
    words: set[str] = set()  # and a few of those that fit none
    units: set[str] = set()  # currency signs and %, under --parse
    zones: set[bool] = set()  # True if some times have a zone, and False if some have none

    @property
    def spellings(self) -> tuple[Spelling, ...]:
        return ALL_SPELLINGS if self.is_parsed else SPELLINGS

    def add_cells(self, cells: pa.Array, source: str) -> None:
        """Count a batch of text, or of the numbers that `Source.expect` allows in its place."""
        if pa.types.is_struct(cells.type):
            numbers, cells = cells.flatten()
            self._add_numbers(numbers, source, has_points=False)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            self._add_numbers(cells, source, has_points=pa.types.is_floating(cells.type))
        elif (plain := parse_if_all_plain(cells)) is None:
            self.add_words(as_words(cells, is_text=True), source)
        else:
            filled = cells.filter(plain.is_valid()) if plain.null_count else cells
            self._add(filled, np.ones(len(filled), np.int64), plain.drop_null(), source)

    def add_words(self, words: Words, source: str) -> None:
        """Count a batch of text by its distinct words, so that each is parsed once."""
        counts = words.counts()
        unmarked = without_missing_marks(words).distinct
        wanted = is_present(unmarked) & (counts > 0)
        self.marked_missing += int(counts[is_present(words.distinct) & ~wanted].sum())
        distinct = unmarked.filter(wanted)
        is_boolean = pc.is_in(pc.ascii_lower(distinct), pa.array(["true", "false"]))
        self.booleans += int(counts[wanted].sum(where=is_boolean.to_numpy(zero_copy_only=False)))
        self._add(distinct, counts[wanted], parse_if_all_plain(distinct), source)

    def without_cells(self, site: str) -> "Survey":
        """Return a copy that a site may send: no cell is quoted, and `site` replaces file names."""
        return msgspec.structs.replace(
            self,
            declared=dict.fromkeys(self.declared, site),
            misfits=dict.fromkeys(self.misfits, (_WITHHELD, site)),
            conflicts=dict.fromkeys(self.conflicts, _WITHHELD),
            values={f"{_WITHHELD} {n}" for n in range(min(len(self.values), FEW_VALUES + 1))},
            words=set(),
        )

    def absorb(self, later: "Survey") -> None:
        """Add the survey of later rows to this one. The earlier examples are kept."""
        self.cells += later.cells
        self.marked_missing += later.marked_missing
        self.booleans += later.booleans
        self.values |= later.values
        self.words |= later.words
        self.units |= later.units
        self.zones |= later.zones
        for name, count in later.fits.items():
            self.fits[name] = self.fits.get(name, 0) + count
        self.misfits = later.misfits | self.misfits
        self.conflicts = later.conflicts | self.conflicts
        for kind, source in later.declared.items():
            self.declared.setdefault(kind, source)

    def _add_numbers(self, numbers: pa.Array, source: str, has_points: bool) -> None:
        """Count cells that a reader has parsed already.

        They fit every spelling of numbers, except those with a decimal comma if the text
        `has_points`.
        """
        if not len(numbers := numbers.drop_null() if numbers.null_count else numbers):
            return
        self.cells += (count := len(numbers))
        fitting, others = _spellings_of_numbers(self.is_parsed, has_points)
        for name in fitting:
            self.fits[name] = self.fits.get(name, 0) + count
        self.misfits = dict.fromkeys(others, (str(numbers[0].as_py()), source)) | self.misfits
        self._note_values(numbers)

    def _add(
        self, words: pa.Array, counts: NDArray[np.int64], plain: pa.Array | None, source: str
    ) -> None:
        """Try each spelling on words that stand for `counts` cells each.

        `plain` has the words' values if all are plain numbers, and is otherwise None.
        """
        if not len(words):
            return
        self.cells += int(counts.sum())
        parsed = _parse_each_way(words, plain, self.spellings)
        fits_any = np.zeros(len(words), bool)
        for name, values in parsed.items():
            fits = is_present(values)
            fits_any |= fits
            self.fits[name] = self.fits.get(name, 0) + int(counts.sum(where=fits))
            if name not in self.misfits and values.null_count:
                self.misfits[name] = (words[int(fits.argmin())].as_py(), source)
        in_use = [each for each in self.spellings if parsed[each.name].null_count < len(words)]
        for one, other in combinations((each.name for each in in_use), 2):
            if parsed[one] is not parsed[other]:
                differing = words.filter(pc.not_equal(parsed[one], parsed[other]))
                if len(differing):
                    self.conflicts.setdefault(pair(one, other), differing[0].as_py())
        self._note_values(parsed[PLAIN.name].drop_null())
        if plain is not None:
            return
        if len(self.values) <= FEW_VALUES:
            others = words.filter(fits_any & ~is_present(parsed[PLAIN.name]))
            self.values.update(others.unique()[: FEW_VALUES + 1].to_pylist())
        if len(self.words) <= FEW_WORDS:
            self.words.update(words.filter(~fits_any).unique()[: FEW_WORDS + 1].to_pylist())
        if self.is_parsed:
            self.units |= units_in(words.filter(fits_any))
        if any(each.kind == "datetime" for each in in_use):
            has_zone = pc.match_substring_regex(words.filter(fits_any), _ZONE, ignore_case=True)
            self.zones.update(has_zone.unique().to_pylist())

    def _note_values(self, numbers: pa.Array) -> None:
        """Add to `values` until it is past FEW_VALUES.

        They go in as numbers, however they were spelt.
        """
        if len(self.values) > FEW_VALUES:
            return
        if pa.types.is_integer(numbers.type):  # codes, which need no hashing once all are known
            low, high = (end.as_py() for end in pc.min_max(numbers).values())
            if all(code in self.values for code in range(low, high + 1)):
                return
        self.values.update(numbers[: FEW_VALUES + 8].to_numpy().tolist())  # which is often enough
        if len(self.values) <= FEW_VALUES:
            self.values.update(numbers.unique()[: FEW_VALUES + 8].to_numpy().tolist())


@functools.cache
def _spellings_of_numbers(is_parsed: bool, has_points: bool) -> tuple[list[str], list[str]]:
    """Return the names of the spellings that parsed numbers fit, and the names of the rest."""
    names = [each.name for each in Survey(is_parsed=is_parsed).spellings]
    fitting = [n for n in names if n in BARE and not (has_points and BARE[n] is DECIMAL_COMMA)]
    return fitting, [name for name in names if name not in fitting]


def survey_types(piece: Piece, names: Iterable[str], surveys: dict[str, Survey]) -> None:
    """Note the kinds that a typed source declares."""
    for name in names:
        kind = declared_kind(arrow_type := piece.type_of(name), name, piece.source.name)
        if kind and name in surveys:
            surveys[name].declared.setdefault(kind, piece.source.name)
            if kind == "datetime":
                surveys[name].zones.add(getattr(arrow_type, "tz", None) is not None)


def survey_cells(batches: Iterable[Batch], surveys: Sequence[Survey], source: str) -> None:
    """Add batches of text to the surveys, of which there is one for each column of a batch."""
    if not surveys:
        return
    for arrays in batches:
        for survey, array in zip(surveys, arrays, strict=True):
            survey.add_cells(array, source)


def merge_surveys(by_rank: Iterable[dict[str, Survey]]) -> dict[str, Survey]:
    """Add up the ranks' surveys by column. Each column's first survey is changed in place."""
    merged: dict[str, Survey] = {}
    for surveys in by_rank:
        for name, survey in surveys.items():
            if name in merged:
                merged[name].absorb(survey)
            else:
                merged[name] = survey
    return merged


def pair(one: str, other: str) -> str:
    """Return two spellings' key in `Survey.conflicts`, worded to follow "could be read as"."""
    return f"{one} or as {other}"


def declared_kind(arrow_type: pa.DataType, column: str, source: str) -> Kind | None:
    """Return a typed column's kind, or None if it holds nothing. Refuse a type that has no kind."""
    types = pa.types
    if types.is_null(arrow_type):
        return None
    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        return "datetime"
    if types.is_time(arrow_type):
        return "time"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_duration)
    if any(test(arrow_type) for test in numeric):
        return "numeric"
    text = (types.is_string, types.is_large_string, types.is_string_view)
    if types.is_dictionary(arrow_type):
        declared_kind(arrow_type.value_type, column, source)  # to refuse bytes and lists
    if any(test(arrow_type) for test in (*text, types.is_boolean, types.is_dictionary)):
        return "categorical"
    raise InputError(
        f"column {column!r} of {source} has the type {arrow_type}, which a tree cannot test. "
        "Convert it to numbers or text, or leave it out with --ignore"
    )


def _parse_each_way(
    words: pa.Array, plain: pa.Array | None, spellings: Sequence[Spelling]
) -> dict[str, pa.Array]:
    """Parse the words by every spelling. `plain` is as for `Survey._add`."""
    if plain is None:
        return {spelling.name: spelling.parse(words) for spelling in spellings}
    # A plain number is no date, and keeps its value where commas group thousands. Only a point
    # calls for a second look, since beside decimal commas it groups thousands.
    nothing, with_commas = pa.nulls(len(words), pa.float64()), plain
    first_few = DECIMAL_COMMA.parse(words[:64])
    if first_few.null_count:  # one misfit rules a spelling out, so the rest need no look
        with_commas = pa.concat_arrays([first_few, nothing[64:]])
    elif b"." in words.buffers()[-1].to_pybytes():
        with_commas = DECIMAL_COMMA.parse(words)
    numbers = {name: with_commas if each is DECIMAL_COMMA else plain for name, each in BARE.items()}
    return {each.name: numbers.get(each.name, nothing) for each in spellings}
