"""How the sites write their cells, told as counts that add up. No site can compare this alone."""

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

_ZONE, _NO_ZONE, _DECIMAL_COMMA, _BARE_NA, _UNIT, _UNIT_HASH, _UNIT_HASH_SQUARED, _WIDTH = range(8)
_HASH_VALUES = 2**20


def no_notation(schema: Schema) -> Votes:
    return np.zeros((len(_names_in(schema)), _WIDTH), np.int64)


def notation_of(
    schema: Schema,
    surveys: Mapping[str, Survey],
    readings: Mapping[str, Reading],
    have_bare_na: Collection[str],
) -> Votes:
    """One site's. `surveys` are those of the columns that are not categorical."""
    votes = no_notation(schema)
    for own, name in zip(votes, _names_in(schema), strict=True):
        own[_DECIMAL_COMMA], own[_BARE_NA] = readings[name].has_decimal_commas, name in have_bare_na
        if readings[name].kind != "categorical":
            own[_ZONE], own[_NO_ZONE] = True in surveys[name].zones, False in surveys[name].zones
            for unit in surveys[name].units:  # reading has refused a second
                hashed = zlib.crc32(unit.encode()) % _HASH_VALUES
                own[[_UNIT, _UNIT_HASH, _UNIT_HASH_SQUARED]] = 1, hashed, hashed**2
    return votes


def with_notation(schema: Schema, votes: Votes) -> Schema:
    """From the sum of all sites' votes. It refuses and warns as `train` would."""
    by_name = dict(zip(_names_in(schema), votes.tolist(), strict=True))
    for name, own in by_name.items():
        if own[_UNIT] * own[_UNIT_HASH_SQUARED] != own[_UNIT_HASH] ** 2:  # the hashes vary
            raise InputError(
                f"column {name!r} has numbers in different units at different sites, such as $ "
                "and €. Convert them to one unit"
            )
        if own[_ZONE] and own[_NO_ZONE]:
            warn(
                f"column {name!r} has times with a zone and times with none, which are taken as UTC"
            )
    zoned = tuple(each.name for each in schema.columns if by_name[each.name][_ZONE])
    with_both = (each.name for each in schema.columns if "NA" in each.categories)
    bare_na = tuple(name for name in with_both if by_name[name][_BARE_NA])
    return msgspec.structs.replace(
        schema,
        decimal_comma=schema.decimal_comma or bool(votes[:, _DECIMAL_COMMA].any()),
        zoned=schema.zoned or zoned or UNSET,
        bare_na=schema.bare_na or bare_na or UNSET,
    )


def _names_in(schema: Schema) -> list[str]:
    return [*(each.name for each in schema.columns), *schema.target.numeric_columns]
