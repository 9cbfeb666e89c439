"""Decide from surveys how each column is read. Every rank reaches the same verdict."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

from partree.data.dialect import Dialect
from partree.data.inference.spellings import DECIMAL_COMMA, PLAIN, SPELLINGS, Spelling
from partree.data.inference.survey import FEW_VALUES, Survey, pair
from partree.data.schema import Kind
from partree.errors import InputError

_STRAY_SHARE = 0.1  # words rarer than this among numbers are taken for mistakes


class Reading(NamedTuple):
    kind: Kind
    spelling: str = PLAIN.name  # of its cells in text files
    doubt: str | None = None  # for a warning
    is_boolean: bool = False  # so True and TRUE in text files are the true of typed ones

    @property
    def remark(self) -> str:
        return self.doubt or ("" if self.spelling == PLAIN.name else self.spelling)


def settle(surveys: Mapping[str, Survey], dialect: Dialect) -> None:
    """Where a column fits spellings that disagree, rule out those that the user has."""
    for name, survey in surveys.items():
        fitting = _fitting(survey)
        wanted = [each for each in fitting if each.style in (dialect.decimal, dialect.date_order)]
        orders = {each.style for each in fitting}
        if dialect.date_order and orders and orders <= {"dmy", "mdy"} - {dialect.date_order}:
            raise InputError(
                f"column {name!r} fits {fitting[0].name}, and not --date-order "
                f"{dialect.date_order}. A year that comes first needs four digits, or dashes"
            )
        for spelling in fitting if wanted and _conflict(survey, fitting) else ():
            survey.fits[spelling.name] *= spelling in wanted


def infer_readings(
    surveys: Mapping[str, Survey],
    at_sites: bool = False,
    refusals: dict[str, str] | None = None,
    numeric_roles: Mapping[str, str] | None = None,
) -> dict[str, Reading]:
    """For training, where the data decides the kinds.

    Sites send their categories, so theirs is a stricter rule on numbers among words. Given
    `refusals`, a column that cannot be read goes there. Those that have `numeric_roles`, such
    as a weight, must be numbers.
    """
    settled = _settled_spellings(surveys)
    readings = {}
    for name, survey in surveys.items():
        try:
            if numeric_roles and name in numeric_roles:
                readings[name] = _as_numbers(name, numeric_roles[name], survey, settled)
            else:
                readings[name] = _infer(name, survey, settled, at_sites)
        except InputError as error:
            if refusals is None:
                raise
            refusals[name] = str(error)
    return readings


def readings_as(
    kinds: Mapping[str, Kind], surveys: Mapping[str, Survey], decimal_comma: bool
) -> dict[str, Reading]:
    """For prediction, where the model has decided the kinds. Further surveys serve as evidence."""
    settled = _settled_spellings(surveys)
    readings = {}
    for name in kinds:
        survey = surveys[name]
        for kind, source in survey.declared.items():
            if kind != kinds[name]:
                raise InputError(
                    f"column {name!r} is {kinds[name]} in the model, but {kind} in {source}"
                )
        spelling = _choose_spelling(name, survey, settled, kinds[name], decimal_comma)
        if spelling is None:
            word, source = survey.misfits[_likeliest(survey, kinds[name]).name]
            raise InputError(
                f"column {name!r} is {kinds[name]} in the model, but {source} has {word!r} in it. "
                "If that means missing, pass it to --na. If it is a header, see --skip-rows"
            )
        readings[name] = Reading(kinds[name], spelling.name)
    return readings


def is_ambiguous(survey: Survey) -> bool:
    return _conflict(survey, _fitting(survey)) is not None


def holds_plain_numbers(survey: Survey) -> bool:
    return 0 < survey.cells == survey.fits.get(PLAIN.name)


def _infer(name: str, survey: Survey, settled: set[str], at_sites: bool) -> Reading:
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
    if declared == "categorical" or not (declared or survey.cells or not survey.marked_missing):
        return Reading("categorical")
    if spelling := _choose_spelling(name, survey, settled, declared):
        return Reading(declared or spelling.kind, spelling.name)

    likeliest = _likeliest(survey, declared)
    fitting = survey.fits[likeliest.name]
    if not fitting and not declared:
        return Reading("categorical")
    word, source = survey.misfits[likeliest.name]
    others = survey.cells - fitting
    measures = (at_sites or fitting > others) and len(survey.values) > FEW_VALUES
    if declared or measures or others < _STRAY_SHARE * survey.cells:
        raise InputError(
            f"column {name!r} holds {likeliest.name.removeprefix('plain ')}, but {source} has "
            f"{word!r} in it. Correct that cell, or pass it to --na if it means missing, or pass "
            "the column's name to --categorical or --ignore"
        )
    doubt = (
        f"column {name!r} mixes {likeliest.name.removeprefix('plain ')} with words such as "
        f"{word!r}, so it is read as categories. Pass --categorical to confirm that"
    )
    return Reading("categorical", doubt=doubt)


def _as_numbers(name: str, role: str, survey: Survey, settled: set[str]) -> Reading:
    needs = f"the {role} {name!r} must be a number{' in a regression' * (role == 'target')}"
    for kind, source in survey.declared.items():
        if kind != "numeric":
            raise InputError(f"{needs}, but it is {kind} in {source}. Cast it to numbers")
    if spelling := _choose_spelling(name, survey, settled, "numeric"):
        return Reading("numeric", spelling.name)
    word, source = survey.misfits[_likeliest(survey, "numeric").name]
    raise InputError(f"{needs}, but {source} has {word!r} in it. If that means missing, see --na")


def _choose_spelling(
    name: str, survey: Survey, settled: set[str], kind: Kind | None, decimal_comma: bool = False
) -> Spelling | None:
    """The spelling that fits every cell. Where two disagree, the other columns may tell which.

    1.234 is a plain number, unless they have decimal commas or the training data had.
    """
    fitting = [spelling for spelling in _fitting(survey) if kind in (None, spelling.kind)]
    conflict = _conflict(survey, fitting)
    if conflict is None:
        return fitting[0] if fitting else None
    if PLAIN in fitting and DECIMAL_COMMA.name not in settled and not decimal_comma:
        return PLAIN
    backed = [spelling for spelling in fitting if spelling.name in settled]
    if backed and _conflict(survey, backed) is None:
        return backed[0]
    raise InputError(
        f"column {name!r} has {survey.conflicts[conflict]!r}, and could be read as {conflict}. "
        f"Say which with {'--decimal' if fitting[0].kind == 'numeric' else '--date-order'}"
    )


def _settled_spellings(surveys: Mapping[str, Survey]) -> set[str]:
    """The spellings that some column leaves no doubt about."""
    settled: set[str] = set()
    for survey in surveys.values():
        fitting = _fitting(survey)
        integers_alone = PLAIN in fitting and DECIMAL_COMMA in fitting
        if survey.cells and not integers_alone and _conflict(survey, fitting) is None:
            settled.update(spelling.name for spelling in fitting)
    return settled


def _fitting(survey: Survey) -> list[Spelling]:
    return [spelling for spelling in SPELLINGS if survey.fits.get(spelling.name, 0) == survey.cells]


def _conflict(survey: Survey, spellings: list[Spelling]) -> str | None:
    pairs = (pair(one.name, other.name) for one, other in combinations(spellings, 2))
    return next((key for key in pairs if key in survey.conflicts), None)


def _likeliest(survey: Survey, kind: Kind | None) -> Spelling:
    allowed = [spelling for spelling in SPELLINGS if kind in (None, spelling.kind)]
    return max(allowed, key=lambda spelling: survey.fits[spelling.name])
