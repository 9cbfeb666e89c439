"""What the columns of a table are, as all ranks agree and as a model stores it."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from partree.errors import InputError, suggest

# A datetime is held as microseconds since 1970 in UTC, and a time as microseconds since midnight.
Kind = Literal["numeric", "datetime", "time", "categorical"]
LabelType = Literal["text", "integer", "float", "boolean"]

MOST_DECIMALS = 12
# A grain says what all of a numeric column's training values have in common: they have at most
# this many decimals, or they are float32. See grains.py.
Grain = Annotated[int, Meta(ge=0, le=MOST_DECIMALS)] | Literal["float32"]


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    """One attribute: its name, its kind, and any categories or bins.

    A category's code is its place in `categories`. An ordered column with `edges` is cut into bins,
    and bin i holds edges[i - 1] < x <= edges[i]. The code after the last stands for missing.
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    edges: tuple[float, ...] | None = None

    @property
    def has_codes(self) -> bool:
        return self.is_categorical or self.edges is not None

    @property
    def is_categorical(self) -> bool:
        return self.kind == "categorical"

    @property
    def missing_code(self) -> int:
        return len(self.categories) if self.edges is None else len(self.edges) + 1

    @property
    def n_codes(self) -> int:
        return self.missing_code + 1


class Target(msgspec.Struct, frozen=True, omit_defaults=True):
    """The column to predict, and the columns that weigh the rows.

    Classes are kept as text, and `type` says what predictions turn them back into. A regression's
    target has no classes. Its type is "number", or under Poisson "count".
    """

    name: str
    classes: tuple[str, ...]
    type: Literal[LabelType, "number", "count"]
    weight: str | None = None  # the name of the column of row weights
    exposure: str | None = None  # the name of the column of exposures

    @property
    def is_numeric(self) -> bool:
        return self.type in ("number", "count")

    @property
    def numeric_columns(self) -> dict[str, str]:
        """The role, by column name, of any numeric target, weight and exposure, in that order."""
        target = self.name if self.is_numeric else None
        roles = {"target": target, "weight": self.weight, "exposure": self.exposure}
        return {name: role for role, name in roles.items() if name is not None}


class Schema(msgspec.Struct, frozen=True):
    """A table's attributes and target, and what prediction must know of how they were written."""

    columns: tuple[Column, ...]
    target: Target
    decimal_comma: bool = False  # the training text had them, so 1.234 is in doubt in new text
    header: tuple[str, ...] = ()  # all the columns of the first training file, in its order
    grains: dict[str, Grain] = {}  # by column, where there is one. They only shorten printed cuts
    zoned: tuple[str, ...] | UnsetType = UNSET  # the columns whose times had a zone
    # The columns that had both a quoted category "NA" and R's bare NA, which is missing.
    bare_na: tuple[str, ...] | UnsetType = UNSET

    def __eq__(self, other: object) -> bool:
        """Equal schemas encode rows alike. The last three fields have no part in that."""
        return isinstance(other, Schema) and all(
            getattr(self, name) == getattr(other, name)
            for name in self.__struct_fields__
            if name not in ("grains", "zoned", "bare_na")
        )

    def __ne__(self, other: object) -> bool:
        return not self == other


def fold(name: str) -> str:
    """Return a name in the form in which names are compared: trimmed, case-folded and in NFC."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def match_names(wanted: Iterable[str], names: Sequence[str], where: str) -> list[str]:
    """Return the one of `names` that each wanted name means, or raise an InputError.

    An exact match wins. Otherwise letter case is ignored. `where` names the source in messages.
    """
    exact, wanted = set(names), list(wanted)
    if exact.issuperset(wanted):
        return wanted
    by_folded: dict[str, list[str]] = {}
    for name in names:
        by_folded.setdefault(fold(name), []).append(name)
    matched = []
    for name in wanted:
        matches = [name] if name in exact else by_folded.get(fold(name), [])
        if not matches:
            raise InputError(f"{where} has no column {name!r}. {suggest(name, names)}")
        if len(matches) > 1:
            raise InputError(f"in {where}, {name!r} could be {' or '.join(map(repr, matches))}")
        matched.append(matches[0])
    return matched
