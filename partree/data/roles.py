"""Which column is the target, and which are attributes, from the names that the user gives."""

from collections.abc import Sequence
from typing import Any

import msgspec

from partree.data.limits import MAX_COLUMNS
from partree.data.schema import Target, fold, match_names
from partree.errors import InputError
from partree.options import Options

Header = tuple[str, list[str]]  # a source's name and columns


class Roles(msgspec.Struct, omit_defaults=True):
    attributes: list[str]
    target: str
    marked_categorical: set[str]
    header: list[str]
    weight: str | None = None
    exposure: str | None = None

    def unread_target(self, options: Options) -> Target:
        """If it has classes, they and their type are not yet known."""
        kind: Any = "count" if options.criterion == "poisson" else "number"
        kind = kind if options.is_regression else "text"
        return Target(self.target, (), kind, self.weight, self.exposure)


def assign_roles(headers: list[Header], options: Options) -> Roles:
    first_name, columns = headers[0]
    target = target_among(options, columns, first_name)
    ignored = match_names(split_names(options.ignore, columns), columns, first_name)
    marked = match_names(split_names(options.categorical, columns), columns, first_name)
    weighing = weighing_among(options, columns, first_name)
    used = _check_roles({"target": target} | weighing, ignored, marked, options)
    left_out = {*used, *ignored}
    attributes = [name for name in columns if name not in left_out]
    if len(attributes) > MAX_COLUMNS:
        raise InputError(
            f"{first_name} has {len(attributes):,} columns, and the limit is {MAX_COLUMNS:,}"
        )
    if not attributes:
        raise InputError(f"{first_name} has no column to learn from, beside the target {target!r}")
    for where, own_columns in headers[1:]:
        own = match_names([*attributes, *used], own_columns, where)
        known = {*own, *map(fold, ignored)}
        for name in own_columns:
            if name not in known and fold(name) not in known:
                raise InputError(f"{where} has a column {name!r} that {first_name} lacks")
        if len(set(own)) < len(own):
            raise InputError(f"{where} has fewer columns than {first_name}")
    return Roles(attributes, target, set(marked), columns, **weighing)


def _check_roles(
    names: dict[str, str], ignored: list[str], marked: list[str], options: Options
) -> list[str]:
    """From the name of the column that has each role, those names."""
    roles: dict[str, str] = {}
    for role, name in names.items():
        if name in ignored:
            raise InputError(f"{name!r} is the {role}, so it cannot be ignored")
        if name in roles:
            raise InputError(f"{name!r} cannot be both the {roles[name]} and the {role}")
        if name in marked and (role != "target" or options.is_regression):
            raise InputError(f"{name!r} is the {role}, which is a number, so it is not categorical")
        roles[name] = role
    return list(roles)


def target_among(options: Options, columns: list[str], where: str) -> str:
    return _column_for("target", options, columns, where)


def weighing_among(options: Options, columns: list[str], where: str) -> dict[str, str]:
    """By role, the columns of the weight and the exposure that the options name."""
    roles = (role for role in ("weight", "exposure") if getattr(options, role))
    return {role: _column_for(role, options, columns, where) for role in roles}


def _column_for(role: str, options: Options, columns: list[str], where: str) -> str:
    """With no header, columns are numbered from 1, and -1 is the last."""
    given: str = getattr(options, role)
    name = given.strip()
    is_position = name.removeprefix("-").isdecimal()
    if options.no_header and is_position and -len(columns) <= int(name) < 0:
        return columns[int(name)]
    if fold(name) not in map(fold, columns):
        if options.no_header:
            raise InputError(f"with --no-header, --{role} is a position from 1 to {len(columns)}")
        if is_position:
            raise InputError(
                f"{where} has no column {name!r}. If it has no header, pass --no-header"
            )
        if len(columns) == 1:
            raise InputError(f"{where} has one column, {columns[0][:80]!r}. Pass its --delimiter")
    return match_names([given], columns, where)[0]


def split_names(items: Sequence[str], columns: list[str]) -> list[str]:
    """An item may list several names with commas, unless it is a column's name as it stands."""
    lists = [[item] if item in columns else item.split(",") for item in items]
    return [name for names in lists for name in names if name.strip()]
