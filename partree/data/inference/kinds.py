"""Choose each column's *reading*, which is its kind and its spelling, from its survey.

A survey (survey.py) counts the cells that fit each spelling (spellings.py). Two spellings
*conflict* if both fit a column but give some cell different values, as with 1.234 or 01/02/2024. A
spelling is *settled* if some column fits it with no conflict, and the other columns then follow
that one.

Call `settle` first. Then call `infer_readings` to train, or `readings_as` if the kinds are known.
"""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Literal, NamedTuple

import msgspec
import pyarrow as pa

from partree.data.dialect import Dialect
from partree.data.inference.spellings import DECIMAL_COMMA, PLAIN, SPELLINGS, Spelling
from partree.data.inference.survey import FEW_VALUES, FEW_WORDS, Survey, pair
from partree.data.inference.units import BARE, ON_REQUEST
from partree.data.schema import Kind
from partree.errors import InputError

# Takes a column's name, a cell's text and its source's name. Says where the cell is, for a message.
Locator = Callable[[str, str, str], str]

_STRAY_SHARE = 0.1  # words rarer than this among numbers are taken for mistakes
_WHO_HAS_THE_FLAGS = "A site may pass --na, and only the coordinator takes the other flags"


class Reading(NamedTuple):
    """How one column is read."""

    kind: Kind
    spelling: str = PLAIN.name  # of its cells in text files
    doubt: str | None = None  # for a warning
    is_boolean: bool = False  # so True and TRUE in text files are the true of typed ones
    has_zone: bool = False

    @property
    def remark(self) -> str:
        """What `partree inspect` says of the column: a doubt, or an unusual spelling."""
        return self.doubt or ("" if self.spelling == PLAIN.name else self.spelling)

    @property
    def has_decimal_commas(self) -> bool:
        return BARE.get(self.spelling) is DECIMAL_COMMA

    def converts_as(self, other: "Reading") -> bool:
        """Return whether both readings turn the same cells into the same values."""
        return all(
            getattr(self, n) == getattr(other, n) for n in ("kind", "spelling", "is_boolean")
        )


def in_source(column: str, word: str, source: str) -> str:
    """A `Locator` that names only the source, and no line."""
    return source


def settle(surveys: dict[str, Survey], dialect: Dialect) -> None:
    """Resolve conflicts between spellings by --decimal and --date-order.

    It replaces entries of `surveys`, and changes no `Survey` in place.
    """
    if not (dialect.decimal or dialect.date_order):
        return
    for name, survey in surveys.items():
        fitting = _fitting(survey)
        wanted = [each for each in fitting if each.style in (dialect.decimal, dialect.date_order)]
        orders = {each.style for each in fitting}
        if dialect.date_order and orders and orders <= {"dmy", "mdy"} - {dialect.date_order}:
            raise InputError(
                f"column {name!r} fits {fitting[0].name}, and not --date-order "
                f"{dialect.date_order}. A year that comes first needs four digits, or dashes"
            )
        if wanted and _conflict(survey, fitting):
            ruled_out = {each.name: 0 for each in fitting if each not in wanted}
            surveys[name] = msgspec.structs.replace(survey, fits=survey.fits | ruled_out)


def infer_readings(
    surveys: Mapping[str, Survey],
    at_sites: bool = False,
    refusals: dict[str, str] | None = None,
    numeric_roles: Mapping[str, str] | None = None,
    locate: Locator = in_source,
) -> dict[str, Reading]:
    """Choose the kinds and spellings of training data, or raise an InputError.

    - `at_sites`: refuse more columns that mix numbers with words, since categories leave a site.
    - `refusals`: if given, it collects the errors by column, and they are not raised.
    - `numeric_roles`: the columns that must be numbers, each with its role, such as "weight".
    """
    settled = _settled_spellings(surveys)
    readings = {}
    for name, survey in surveys.items():
        try:
            if numeric_roles and name in numeric_roles:
                readings[name] = _numeric_reading(
                    name, numeric_roles[name], survey, settled, locate
                )
            else:
                readings[name] = _infer(name, survey, settled, at_sites, locate)
        except InputError as error:
            if at_sites and "--" in str(error):  # every party sees the message
                raise InputError(f"{error}. {_WHO_HAS_THE_FLAGS}") from None
            if refusals is None:
                raise
            refusals[name] = str(error)
    return readings


def readings_as(
    kinds: Mapping[str, Kind],
    surveys: Mapping[str, Survey],
    decimal_comma: bool,
    locate: Locator = in_source,
    decider: Literal["the model", "the agreement"] = "the model",
) -> dict[str, Reading]:
    """Choose the spellings of columns whose `kinds` a model or the sites' agreement has decided.

    Surveys of other columns may settle a conflict. With `decimal_comma`, 1.234 is not taken for a
    plain number without such evidence.
    """
    settled = _settled_spellings(surveys)
    readings = {}
    has_parse_flag = (
        decider == "the agreement"
    )  # a site has it, and the commands that predict do not
    for name, wanted in kinds.items():
        survey, but = surveys[name], f"column {name!r} is {wanted} in {decider}, but"
        for kind, source in survey.declared.items():
            if kind != wanted:
                remedy = "Cast it, as a database can in a view or in --query"
                if has_parse_flag and kind == "categorical":
                    remedy += ". If it is text, pass its name to --parse"
                raise InputError(f"{but} {kind} in {source}. {remedy}")
        spelling = _choose_spelling(name, survey, settled, wanted, decimal_comma)
        if spelling is None:
            remedy = "If that means missing, pass it to --na. If it is a header, see --skip-rows"
            if has_parse_flag and _parse_would_help(survey, wanted):
                remedy = "Pass the column's name to --parse"
            raise InputError(f"{but} {_misfit(name, survey, wanted, locate)}. {remedy}")
        readings[name] = Reading(wanted, spelling.name)
    return readings


def spelling_of(survey: Survey) -> Spelling | None:
    """Return a spelling that fits every cell, or None if none does or there are no cells."""
    return next(iter(_fitting(survey)), None) if survey.cells else None


def is_ambiguous(survey: Survey) -> bool:
    """Return whether the column fits two spellings that conflict."""
    return _conflict(survey, _fitting(survey)) is not None


def holds_plain_numbers(survey: Survey) -> bool:
    return 0 < survey.cells == survey.fits.get(PLAIN.name)


def refuse_unordered_times(name: str, survey: Survey, locate: Locator) -> None:
    """Refuse the column that orders the folds, unless it holds numbers, dates or times."""
    needs = f"the time column {name!r} must hold numbers, dates or times"
    if survey.cells and not _fitting(survey):
        misfit = _misfit(name, survey, None, locate)
        raise InputError(f"{needs}, but {misfit}")
    if "categorical" in survey.declared:
        raise InputError(f"{needs}, but has none in {survey.declared['categorical']}")


def _infer(
    name: str, survey: Survey, settled: set[str], at_sites: bool, locate: Locator
) -> Reading:
    """Choose one attribute's reading. A kind that a typed source declares binds the text too."""
    if len(survey.declared) > 1:
        (kind, source), (other_kind, other), *_ = survey.declared.items()
        raise InputError(
            f"column {name!r} is {kind} in {source}, but {other_kind} in {other}. Cast one of "
            "them, as a database can in a view or a query, or pass it to --ignore"
        )
    declared = next(iter(survey.declared), None)
    if declared in (None, "categorical") and 0 < survey.booleans == survey.cells:
        return Reading("categorical", is_boolean=not survey.marked_missing)
    if declared == "categorical" and len(survey.values) > FEW_VALUES and _fitting(survey):
        raise InputError(
            f"column {name!r} is text in {survey.declared[declared]}, but holds "
            f"{_fitting(survey)[0].name.removeprefix('plain ')} in the text files. Cast it, or "
            "pass --categorical with the column's name"
        )
    has_only_missing_marks = not declared and not survey.cells and survey.marked_missing > 0
    if declared == "categorical" or has_only_missing_marks:
        return Reading("categorical")
    if spelling := _choose_spelling(name, survey, settled, declared):
        doubt = f"column {name!r} has times with a zone and times with none, which are taken as UTC"
        is_mixed, has_zone = len(survey.zones) > 1, True in survey.zones
        kind = declared or spelling.kind
        return Reading(kind, spelling.name, doubt if is_mixed else None, has_zone=has_zone)
    return _as_categories_or_refuse(name, survey, declared, at_sites, locate)


def _as_categories_or_refuse(
    name: str, survey: Survey, declared: Kind | None, at_sites: bool, locate: Locator
) -> Reading:
    """Read a column that no spelling fits as categories, unless its words look like mistakes.

    Words among numbers or times are refused in any of these cases:

    - The column is named by --parse, or a typed source declares it ordered.
    - The words are under a tenth of the cells.
    - The other cells have many values, and are the majority. Numbers beside many different words
      are let through as codes. At sites, many values alone are enough to refuse.
    """
    likeliest = _likeliest(survey, declared)
    fitting = survey.fits.get(likeliest.name, 0)
    what = likeliest.name.removeprefix("plain ")
    if survey.is_parsed:
        raise InputError(
            f"--parse cannot read column {name!r} as {what if fitting else 'numbers or times'}: "
            f"{_misfit(name, survey, declared, locate)}. If that means missing, pass it to --na"
        )
    if not fitting and not declared:
        return Reading("categorical")
    others = survey.cells - fitting
    are_codes = likeliest.kind == "numeric" and len(survey.words) > FEW_WORDS
    has_many_values = len(survey.values) > FEW_VALUES
    are_measurements = has_many_values and (at_sites or (fitting > others and not are_codes))
    if declared or are_measurements or others < _STRAY_SHARE * survey.cells:
        parse_flag = "--parse, " if _parse_would_help(survey, declared) else ""
        raise InputError(
            f"column {name!r} holds {what}, but {_misfit(name, survey, declared, locate)}. Correct "
            "that cell, or pass it to --na if it means missing, or pass the column's name to "
            f"{parse_flag}--categorical or --ignore"
        )
    doubt = (
        f"column {name!r} mixes {what} with words such as {survey.misfits[likeliest.name][0]!r}, "
        "so it is read as categories. Pass --categorical to confirm that"
    )
    return Reading("categorical", doubt=doubt)


def _numeric_reading(
    name: str, role: str, survey: Survey, settled: set[str], locate: Locator
) -> Reading:
    """Choose the spelling of a numeric target, a weight or an exposure, or refuse the column."""
    needs = f"the {role} {name!r} must be a number"
    if role == "target":
        needs += " in a regression"
    for kind, source in survey.declared.items():
        if kind != "numeric":
            raise InputError(f"{needs}, but it is {kind} in {source}. Cast it, or see --parse")
    if spelling := _choose_spelling(name, survey, settled, "numeric"):
        return Reading("numeric", spelling.name)
    raise InputError(
        f"{needs}, but {_misfit(name, survey, 'numeric', locate)}. If that means missing, pass it "
        "to --na. For a % or a currency sign, pass the column's name to --parse"
    )


def _parse_would_help(survey: Survey, kind: Kind | None) -> bool:
    """Return whether the cell that `_misfit` names fits a spelling that --parse adds."""
    word = pa.array([survey.misfits[_likeliest(survey, kind).name][0]])
    added = (each for each in ON_REQUEST if kind in (None, each.kind))
    return not survey.is_parsed and any(not each.parse(word).null_count for each in added)


def _misfit(name: str, survey: Survey, kind: Kind | None, locate: Locator) -> str:
    """Say, for a message, where the first cell is that does not fit the likeliest spelling."""
    word, source = survey.misfits[_likeliest(survey, kind).name]
    return f"{locate(name, word, source)} has {word!r} in it"


def _choose_spelling(
    name: str, survey: Survey, settled: set[str], kind: Kind | None, decimal_comma: bool = False
) -> Spelling | None:
    """Return a spelling of this kind, or of any, that fits every cell. None if none does.

    If two conflict, the `settled` one wins, and otherwise the user is asked. But 1.234 is a plain
    number, unless decimal commas are settled or `decimal_comma` is set.
    """
    if len(survey.units) > 1:
        units = " and in ".join(sorted(survey.units))
        raise InputError(f"column {name!r} has numbers in {units}. Convert them to one unit")
    fitting = [spelling for spelling in _fitting(survey) if kind in (None, spelling.kind)]
    conflict = _conflict(survey, fitting)
    if conflict is None:
        return fitting[0] if fitting else None
    if _bare(fitting[0]) is PLAIN and DECIMAL_COMMA.name not in settled and not decimal_comma:
        return fitting[0]
    backed = [spelling for spelling in fitting if _bare(spelling).name in settled]
    if backed and _conflict(survey, backed) is None:
        return backed[0]
    raise InputError(
        f"column {name!r} has {survey.conflicts[conflict]!r}, and could be read as {conflict}. "
        f"Say which with {'--decimal' if fitting[0].kind == 'numeric' else '--date-order'}"
    )


def _settled_spellings(surveys: Mapping[str, Survey]) -> set[str]:
    """Return the names of the spellings that some column leaves no doubt about.

    They only serve to resolve conflicts, so with no conflict the result is empty.
    """
    settled: set[str] = set()
    if not any(survey.conflicts for survey in surveys.values()):
        return settled
    for survey in surveys.values():
        fitting = _fitting(survey)
        names = {_bare(spelling).name for spelling in fitting}
        integers_alone = {PLAIN.name, DECIMAL_COMMA.name} <= names
        if survey.cells and not integers_alone and _conflict(survey, fitting) is None:
            settled |= names
    return settled


def _fitting(survey: Survey) -> list[Spelling]:
    """Return the spellings that fit every cell. Those of --parse count only if no other fits."""
    fitting = [each for each in survey.spellings if survey.fits.get(each.name, 0) == survey.cells]
    usual = [each for each in fitting if each in SPELLINGS] if survey.is_parsed else fitting
    return usual or fitting


def _bare(spelling: Spelling) -> Spelling:
    """Return the same spelling without units."""
    return BARE.get(spelling.name, spelling)


def _conflict(survey: Survey, spellings: list[Spelling]) -> str | None:
    """Return the key in `survey.conflicts` of two of these spellings that conflict, if any do."""
    if not survey.conflicts:
        return None
    pairs = (pair(one.name, other.name) for one, other in combinations(spellings, 2))
    return next((key for key in pairs if key in survey.conflicts), None)


def _likeliest(survey: Survey, kind: Kind | None) -> Spelling:
    """Return the spelling of this kind, or of any, that fits the most cells."""
    allowed = [spelling for spelling in survey.spellings if kind in (None, spelling.kind)]
    return max(allowed, key=lambda spelling: survey.fits.get(spelling.name, 0))
