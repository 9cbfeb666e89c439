"""Compare how the sites write their cells, by *votes*: numbers that the coordinator adds up.

A site sees only its own rows, so it cannot tell that another writes prices in other units, say.
"""

import zlib
from collections.abc import Collection, Mapping

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from partree.data.inference.kinds import Reading
from partree.data.inference.survey import Survey
from partree.data.schema import Schema
from partree.errors import InputError, warn

Votes = NDArray[np.int64]  # (columns, _WIDTH), with the target and any weights last

# A column's votes. Each is 0 or 1, but for the hash of the unit's sign and its square.
_ZONE, _NO_ZONE, _DECIMAL_COMMA, _BARE_NA, _UNIT, _UNIT_HASH, _UNIT_HASH_SQUARED, _WIDTH = range(8)
_HASH_VALUES = 2**20


def no_notation(schema: Schema) -> Votes:
    """Votes that are all zero."""
    return np.zeros((len(_names_in(schema)), _WIDTH), np.int64)


def notation_of(
    schema: Schema,
    surveys: Mapping[str, Survey],
    readings: Mapping[str, Reading],
    have_bare_na: Collection[str],
) -> Votes:
    """One site's votes. `surveys` must have every column that is not categorical."""
    votes = no_notation(schema)
    for own, name in zip(votes, _names_in(schema), strict=True):
        own[_DECIMAL_COMMA] = readings[name].has_decimal_commas
        own[_BARE_NA] = name in have_bare_na
        if readings[name].kind != "categorical":
            own[_ZONE], own[_NO_ZONE] = True in surveys[name].zones, False in surveys[name].zones
            for unit in surveys[name].units:  # at most one, or reading would have failed
                hashed = zlib.crc32(unit.encode()) % _HASH_VALUES
                own[[_UNIT, _UNIT_HASH, _UNIT_HASH_SQUARED]] = 1, hashed, hashed**2
    return votes


def with_notation(schema: Schema, votes: Votes) -> Schema:
    """Record the sum of all sites' votes in the schema. Refuse and warn as `train` would."""
    by_name = dict(zip(_names_in(schema), votes.tolist(), strict=True))
    for name, own in by_name.items():
        # The sites' hashes are all equal only if their variance is zero.
        if own[_UNIT] * own[_UNIT_HASH_SQUARED] != own[_UNIT_HASH] ** 2:
            raise InputError(
                f"column {name!r} has numbers in different units at different sites, such as $ "
                "and €. Convert them to one unit"
            )
        if own[_ZONE] and own[_NO_ZONE]:
            warn_of_mixed_zones(name)
    zoned = tuple(each.name for each in schema.columns if by_name[each.name][_ZONE])
    with_category_na = (each.name for each in schema.columns if "NA" in each.categories)
    bare_na = tuple(name for name in with_category_na if by_name[name][_BARE_NA])
    return msgspec.structs.replace(
        schema,
        decimal_comma=schema.decimal_comma or bool(votes[:, _DECIMAL_COMMA].any()),
        zoned=schema.zoned or zoned or UNSET,
        bare_na=schema.bare_na or bare_na or UNSET,
    )


def warn_of_mixed_zones(name: str) -> None:
    warn(f"column {name!r} has times with a zone and times with none, which are taken as UTC")


def _names_in(schema: Schema) -> list[str]:
    return [*(each.name for each in schema.columns), *schema.target.numeric_columns]
