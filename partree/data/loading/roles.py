"""Give each column its *role*, from the names in the options.

A column is the target, the weight, the exposure, a fold column or an attribute, or is left out.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from partree.data.limits import MAX_COLUMNS
from partree.data.loading.fold_columns import FoldColumn
from partree.data.schema import Target, fold, match_names
from partree.data.source import Source
from partree.errors import InputError
from partree.options import Options

_NAMELESS = re.compile(r"Unnamed: \d+")  # what pandas calls a column that had no name


class SourceColumns(NamedTuple):
    """What a rank tells rank 0 about the columns of one source."""

    source: str
    columns: list[str]
    row_labels: Sequence[str] = ()  # columns that only number or name the rows
    weight: str | None = None  # if the format itself has weights


def source_columns(source: Source, name: str | None = None) -> SourceColumns:
    """Describe a source's columns. A site passes its own `name`, to hide that of its file."""
    labels = [*source.index_columns, *filter(_NAMELESS.fullmatch, source.columns)]
    return SourceColumns(name or source.name, source.columns, labels, source.weight_column)


class Roles(msgspec.Struct, omit_defaults=True):
    """Rank 0's decision on the roles. Names are spelt as in the first source."""

    attributes: list[str]
    target: str
    marked_categorical: set[str]
    header: list[str]
    parsed: set[str] = set()
    weight: str | None = None
    exposure: str | None = None
    fold_column: FoldColumn | None = None

    def unread_target(self, options: Options) -> Target:
        """Return the target before any row is read, when its classes are still unknown."""
        kind: Any = "count" if options.criterion == "poisson" else "number"
        kind = kind if options.is_regression else "text"
        return Target(self.target, (), kind, self.weight, self.exposure)


def assign_roles(
    headers: list[SourceColumns],
    options: Options,
    required: Collection[str],
    fold_column: FoldColumn | None = None,
) -> Roles:
    """Decide the roles from the first source, and check that the others have the same columns.

    Columns that only label the rows are left out, unless `required` or an option names them.
    """
    first_name, columns, row_labels, _ = headers[0]
    target = target_among(options, columns, first_name)
    ignored, marked, parsed = named_columns(options, columns, first_name)
    weighing = weighing_among(options, headers[0], ignored)
    if target in parsed and not options.is_regression:
        raise InputError(f"--parse reads {target!r} as numbers, which needs --task regression")
    used = _check_roles({"target": target} | weighing, ignored, marked, options)
    left_out = {*used, *ignored, *set(row_labels).difference(marked, parsed, required)}
    if fold_column:
        role, name = fold_column.role, _column_for(*fold_column, options, columns, first_name)
        fold_column = FoldColumn(role, name)
        _check_fold_column(fold_column, {"target": target} | weighing, marked)
        if role == "group":
            left_out.add(name)
        else:
            parsed.append(name)  # since a typed table may hold its times as text
    attributes = [name for name in columns if name not in left_out]
    if fold_column and fold_column.name not in attributes:
        used.append(fold_column.name)
    if len(attributes) > MAX_COLUMNS:
        raise InputError(
            f"{first_name} has {len(attributes):,} columns, and the limit is {MAX_COLUMNS:,}"
        )
    if not attributes:
        raise InputError(f"{first_name} has no column to learn from, beside the target {target!r}")
    for where, own_columns, own_labels, _ in headers[1:]:
        own = match_names([*attributes, *used], own_columns, where)
        known = {*own, *own_labels, *map(fold, (*ignored, *row_labels))}
        for name in own_columns:
            if name not in known and fold(name) not in known:
                raise InputError(f"{where} has a column {name!r} that {first_name} lacks")
        if len(set(own)) < len(own):
            raise InputError(f"{where} has fewer columns than {first_name}")
    return Roles(
        attributes, target, set(marked), columns, set(parsed), **weighing, fold_column=fold_column
    )


def named_columns(
    options: Options, columns: list[str], where: str
) -> tuple[list[str], list[str], list[str]]:
    """Return the columns that --ignore, --categorical and --parse name, in that order."""
    ignored, marked, parsed = (
        match_names(split_names(given, columns), columns, where)
        for given in (options.ignore, options.categorical, options.parse or ())
    )
    for name in sorted(set(marked).intersection(parsed)):
        raise InputError(f"{name!r} cannot be in both --categorical and --parse")
    return ignored, marked, parsed


def _check_roles(
    names: dict[str, str], ignored: list[str], marked: list[str], options: Options
) -> list[str]:
    """Refuse roles that clash, and return the columns' names. `names` maps a role to its column."""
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


def _check_fold_column(column: FoldColumn, others: dict[str, str], marked: list[str]) -> None:
    """Refuse a fold column that has another role. `others` maps a role to its column."""
    for role, name in others.items():
        if name == column.name:
            raise InputError(f"{name!r} cannot be both the {role} and the {column.role}")
    if column.role == "time" and column.name in marked:
        raise InputError(
            f"{column.name!r} is the time, which has an order, so it is not categorical"
        )


def target_among(options: Options, columns: list[str], where: str) -> str:
    return _column_for("target", options.target, options, columns, where)


def weighing_among(options: Options, header: SourceColumns, ignored: list[str]) -> dict[str, str]:
    """Map "weight" and "exposure" to their columns, where the options or the format name one."""
    roles = (role for role in ("weight", "exposure") if getattr(options, role))
    names = {
        role: _column_for(role, getattr(options, role), options, header.columns, header.source)
        for role in roles
    }
    if (own := header.weight) and own not in (*ignored, *names.values()):
        if "weight" in names:
            raise InputError(f"{header.source} has weights of its own: pass --ignore {own!r}")
        names["weight"] = own
    return names


def _column_for(role: str, given: str, options: Options, columns: list[str], where: str) -> str:
    """Find the column that an option names.

    With no header they count from 1, and -1 is the last.
    """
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
    """Split items such as "a,b" into names, unless an item is a column's name as it stands."""
    lists = [[item] if item in columns else item.split(",") for item in items]
    return [name for names in lists for name in names if name.strip()]
