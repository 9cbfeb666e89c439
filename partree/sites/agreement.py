"""The agreement: one TOML file that every party has read and holds. docs/sites.md describes it."""

import datetime
import hashlib
import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec
import numpy as np
import pyarrow as pa

from partree.configs import path_from, read_toml
from partree.data import limits
from partree.data.inference.categories import are_integers
from partree.data.inference.ordered import EXACT_INTEGERS, ordered_values
from partree.data.loading.roles import Roles
from partree.data.schema import Column, Kind, LabelType, Schema, Target, fold, match_names
from partree.errors import InputError, suggest
from partree.options import Options, convert, parse_options
from partree.sites.questions import MOST_BUCKETS
from partree.sites.tls.identity import Certificate, read_certificate

COORDINATOR = "the coordinator"
LEAST_MASKED_SITES = 3
# The keys of [train]. A site's own flags override those about reading.
TREE_KEYS = (
    "target", "algorithm", "task", "weight", "exposure", "criterion", "max_depth",
    "min_samples_split", "min_samples_leaf", "bins", "class_weight", "attribute_costs", "prune",
    "min_impurity_decrease", "chi_square", "confidence", "ccp_alpha", "cp", "positive",
    "max_leaves",
)  # fmt: skip
READING_KEYS = ("na", "parse", "decimal", "date_order")

OrderedKind = Literal["numeric", "datetime", "time"]
_EDGE_TYPES: dict[str, tuple[type, ...]] = {
    "numeric": (int, float),
    "datetime": (datetime.date, datetime.datetime),
    "time": (datetime.time,),
}


class _Binned(msgspec.Struct, forbid_unknown_fields=True):
    """The long form of a column that is not categorical, in [columns]."""

    kind: OrderedKind
    edges: list[Any] | None = None


class _File(msgspec.Struct, forbid_unknown_fields=True):
    """The file's keys, before their values are checked."""

    address: str
    coordinator: str
    sites: dict[str, str]
    train: dict[str, Any]
    columns: dict[str, Any]
    masks: bool = True


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Agreement:
    address: Address
    coordinator: Certificate
    sites: dict[str, Certificate]  # in the order of their names
    masks: bool
    options: Options
    schema: Schema  # with every agreed category and class, in the file's order
    edges: dict[int, tuple[float, ...]]  # by column, where it fixes the bins

    @cached_property
    def digest(self) -> bytes:
        """A hash of what the file means, whatever its comments, layout and certificates' paths."""
        sites = {name: each.der for name, each in self.sites.items()}
        terms = self.address, self.coordinator.der, sites, self.masks, self.options
        return hashlib.sha256(msgspec.json.encode([*terms, self.schema, self.edges])).digest()


def read_agreement(path: Path) -> Agreement:
    document = read_toml(path)
    try:
        return _agreement_of(convert(document, _File), path.parent)
    except InputError as error:
        raise InputError(f"in {path}: {error}") from None


def parse_address(text: str) -> Address:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port and parts.netloc == text and "@" not in text:
            parts.hostname.encode("idna")  # which refuses what no resolver would take
            return Address(parts.hostname, parts.port)
    except ValueError:
        pass
    raise InputError(f"bad address {text!r}: write HOST:PORT, as in hub.example.org:7411")


def _agreement_of(file: _File, folder: Path) -> Agreement:
    _check_sites(file)
    coordinator = read_certificate(path_from(folder, file.coordinator))
    sites = {
        name: read_certificate(path_from(folder, file.sites[name])) for name in sorted(file.sites)
    }
    holders: dict[bytes, str] = {}
    for name, certificate in [(COORDINATOR, coordinator), *sites.items()]:
        if (other := holders.setdefault(certificate.public_key, name)) != name:
            raise InputError(f"{other} and {name} have the same key. Each party needs its own")
    options = _options_of(file.train)
    schema, edges = _schema_of(file.columns, options)
    address = parse_address(file.address)
    return Agreement(address, coordinator, sites, file.masks, options, schema, edges)


def _check_sites(file: _File) -> None:
    if not file.sites:
        raise InputError('[sites] is empty. List each site, as in north = "north.crt"')
    if file.masks and len(file.sites) < LEAST_MASKED_SITES:
        raise InputError(
            f"masks need {LEAST_MASKED_SITES} sites, since one of two could take its own counts "
            "from the sum. To go on with no masks, write masks = false"
        )
    for name in file.sites:
        if name == COORDINATOR or not (name.isprintable() and 0 < len(name.encode()) <= 40):
            raise InputError(f"{name!r} cannot be a site's name. Use up to 40 plain characters")


def _options_of(train: dict[str, Any]) -> Options:
    given, known = {k.replace("-", "_"): v for k, v in train.items()}, TREE_KEYS + READING_KEYS
    for key in (key for key in given if key not in known):
        if key in Options.__struct_fields__:
            raise InputError(f"[train] has {key!r}, which train takes and an agreement does not")
        raise InputError(f"[train] has the unknown key {key!r}. {suggest(key, known)}")
    if "target" not in given:
        raise InputError('[train] needs the column to predict, as in target = "class"')
    return parse_options(given)


def _schema_of(
    listed: dict[str, Any], options: Options
) -> tuple[Schema, dict[int, tuple[float, ...]]]:
    """From [columns], make the schema, and the edges of each column whose bins are agreed."""
    names = list(listed)
    for name, count in Counter(map(fold, names)).items():
        if count > 1:
            raise InputError(f"[columns] has {name!r} twice, in two letter cases")
    given = {role: getattr(options, role) for role in ("target", "weight", "exposure")}
    roles = {
        role: match_names([name], names, "[columns]")[0]
        for role, name in given.items()
        if isinstance(name, str)
    }
    if len(set(roles.values())) < len(roles):
        raise InputError("the target, the weight and the exposure must be different columns")
    attributes = [name for name in names if name not in roles.values()]
    if not 0 < len(attributes) <= limits.MAX_COLUMNS:
        raise InputError(f"[columns] needs 1 to {limits.MAX_COLUMNS:,} columns to learn from")
    columns = [_column_of(name, listed[name]) for name in attributes]
    edges = {place: each.edges for place, each in enumerate(columns) if each.edges is not None}
    columns = [msgspec.structs.replace(each, edges=None) for each in columns]
    return Schema(tuple(columns), _target_of(roles, listed, options), header=tuple(names)), edges


def _target_of(roles: dict[str, str], listed: dict[str, Any], options: Options) -> Target:
    """Describe the target. `roles` has its column's name, and those of any weight or exposure."""
    is_number = options.is_regression or options.exposure
    if is_number or options.criterion in ("squared-error", "poisson"):
        criterion = "poisson" if options.exposure else options.criterion
        options = msgspec.structs.replace(options, task="regression", criterion=criterion)
    target = Roles([], marked_categorical=set(), header=[], **roles).unread_target(options)  # type: ignore[arg-type]
    for name, role in target.numeric_columns.items():
        if _column_of(name, listed[name]) != Column(name, "numeric"):
            raise InputError(f'{name!r} is the {role}, so [columns] must have it as "numeric"')
    if target.is_numeric:
        return target
    if not (classes := _column_of(target.name, listed[target.name]).categories):
        raise InputError(
            f"[columns] must list the classes of {target.name!r}. To predict a number, write "
            'task = "regression" in [train]'
        )
    limits.refuse_bad_target(target.name, classes)
    return msgspec.structs.replace(target, classes=classes, type=_label_type(listed[target.name]))


def _column_of(name: str, given: Any) -> Column:
    if isinstance(given, list):
        return Column(name, "categorical", _categories_of(name, given))
    try:
        binned = convert({"kind": given} if isinstance(given, str) else dict(given), _Binned)
    except (InputError, TypeError, ValueError):
        raise InputError(
            f'column {name!r} must be "numeric", "datetime", "time", a list of its categories, '
            'or as in { kind = "numeric", edges = [10, 20] }'
        ) from None
    edges = None if binned.edges is None else _edges_of(name, binned.kind, binned.edges)
    return Column(name, binned.kind, edges=edges)


def _categories_of(name: str, given: list[Any]) -> tuple[str, ...]:
    """Turn a list of categories into text, spelt as a table's cells would be."""
    if not all(isinstance(each, str | int | float) for each in given):
        raise InputError(f"the categories of {name!r} must be text, numbers or booleans")
    categories = tuple(
        pa.scalar(each).cast(pa.string()).as_py() if isinstance(each, bool | float) else str(each)
        for each in given
    )
    for category, count in Counter(categories).items():
        if count > 1:
            raise InputError(f"column {name!r} lists {category!r} twice")
    return categories


def _label_type(classes: list[Any]) -> LabelType:
    """The type that predictions will have, judged by how the agreement writes the classes."""
    types = set(map(type, classes))
    if types == {bool}:
        return "boolean"
    if float in types and types <= {float, int}:
        return "float"
    return "integer" if are_integers(map(str, classes)) else "text"


def _edges_of(name: str, kind: Kind, given: list[Any]) -> tuple[float, ...]:
    """Check a column's agreed edges, and convert them to the floats that its values are held as."""
    if not all(type(each) in _EDGE_TYPES[kind] for each in given):
        raise InputError(f"the edges of {name!r} must each be {kind}, written with no quotes")
    if any(isinstance(each, int) and abs(each) > EXACT_INTEGERS for each in given):
        raise InputError(f"an edge of {name!r} is an integer past 2^53. Write it as in 1e20")
    edges = tuple(float(ordered_values(pa.array([each]))[0]) + 0.0 for each in given)
    if not (0 < len(edges) < MOST_BUCKETS and all(map(math.isfinite, edges))):
        raise InputError(f"column {name!r} needs 1 to {MOST_BUCKETS - 1:,} finite edges")
    if not (np.diff(edges) > 0).all():
        raise InputError(f"the edges of {name!r} must rise")
    return edges
