"""A sweep's config file, and the cases that it stands for.

A key whose value is a list is *swept*. A *case* is one combination of the swept values.
"""

import json
import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from partree.api.defaults import NUMBER_CRITERIA, with_defaults
from partree.comm.launching.launcher import split_command
from partree.configs import path_from, patterns_from, read_toml
from partree.data.agrawal import LABEL, Agrawal, Recipe
from partree.data.loading.roles import split_names
from partree.data.readers.files import local_files
from partree.data.readers.locations import refuse_passwords
from partree.data.schema import match_names
from partree.errors import InputError, suggest
from partree.lab.number_types import PositiveCount
from partree.options import Options, convert, own_name, parse_options

Parameters = dict[str, Any]  # the keys of one case, each with one value
Latency = Annotated[float, Meta(ge=0, le=1)]  # seconds
Bandwidth = Annotated[float, Meta(ge=1e3, le=1e18)]  # bytes a second


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What holds for the whole sweep."""

    title: str = "Scaling experiment"
    repeats: Annotated[int, Meta(ge=1, le=1000)] = 3
    timeout: Annotated[float, Meta(gt=0, le=1e6)] = 600.0
    warm_up: bool = True
    trace: bool = False
    launcher: str | list[str] | None = None
    baseline: str | None = None
    latency: Latency | None = None
    bandwidth: Bandwidth | None = None


class _Size(msgspec.Struct):
    """The keys that say how many ranks and rows a case has."""

    ranks: PositiveCount = 1
    ranks_per_host: PositiveCount | None = None
    rows: PositiveCount | None = None
    rows_per_rank: PositiveCount | None = None


class Case(NamedTuple):
    """One combination of a sweep's values. It reads `paths`, or generates rows by `recipe`."""

    parameters: Parameters
    ranks: int
    ranks_per_host: int | None
    options: Options
    rows: int | None  # None: all of the files
    paths: list[str]
    recipe: Recipe | None


class Sweep(NamedTuple):
    settings: Settings
    cases: list[Case]
    swept: list[str]  # the keys that tell cases apart

    def name_of(self, case: Case) -> str:
        return describe({key: case.parameters[key] for key in ("algorithm", "ranks", *self.swept)})

    @property
    def launcher(self) -> list[str] | None:
        given = self.settings.launcher
        return split_command(given) if isinstance(given, str) else given


_RECIPE_KEYS = ("function", "seed", "label_noise", "perturbation", "extra_columns")
_NEVER_SWEPT = ("data", "categorical", "ignore", "parse", "validation", "na")  # a list is one value
_NOT_FOR_SWEEPS = ("checkpoint", "keep_state", "seed")  # a sweep's seed is that of its rows
_OPTION_KEYS = tuple(key for key in Options.__struct_fields__ if key not in _NOT_FOR_SWEEPS)
_CASE_KEYS = ("data", *_Size.__struct_fields__, *_RECIPE_KEYS, *_OPTION_KEYS)
_DEFAULTS = {
    field.name: field.default
    for kind in (Options, _Size, Recipe)
    for field in msgspec.structs.fields(kind)
}
_MAX_CASES = 10_000


def read_sweep(path: Path, launcher: str | None = None) -> Sweep:
    """Read a config and check every case, so that a mistake shows before anything runs."""
    given = read_toml(path) | ({"launcher": launcher} if launcher else {})
    if isinstance(given.get("baseline"), str):
        given["baseline"] = own_name(given["baseline"])
    known = (*Settings.__struct_fields__, *_CASE_KEYS)
    for key in given:
        if key not in known:
            raise InputError(f"{path} has the unknown key {key!r}. {suggest(key, known)}")
    settings = convert({k: v for k, v in given.items() if k not in _CASE_KEYS}, Settings)
    axes = {key: _axis(key, value) for key, value in given.items() if key in _CASE_KEYS}
    if math.prod(map(len, axes.values())) > _MAX_CASES:
        raise InputError(f"{path} has more than {_MAX_CASES:,} cases")
    named = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    with_doubles = (_case(parameters, path.parent) for parameters in named)
    cases = list({identity(case.parameters): case for case in with_doubles}.values())
    algorithms = [case.options.algorithm for case in cases]
    if settings.baseline is not None and settings.baseline not in algorithms:
        raise InputError(f"the baseline {settings.baseline!r} is not among the sweep's algorithms")
    return Sweep(settings, cases, varying_keys([case.parameters for case in cases]))


def _axis(key: str, value: Any) -> list[Any]:
    """Return the values that a key takes: those of its list if it is swept, and else just one."""
    values = value if isinstance(value, list) and key not in _NEVER_SWEPT else [value]
    if not values:
        raise InputError(f"{key} is an empty list")
    is_count = key.startswith("rows")  # where 1e6 is a natural way to write one
    return [int(v) if is_count and isinstance(v, float) and v.is_integer() else v for v in values]


def _case(parameters: Parameters, folder: Path) -> Case:
    """Check one combination of values. `folder` is the config's, from which its paths start."""

    def chosen(keys: tuple[str, ...]) -> Parameters:
        return {key: value for key, value in parameters.items() if key in keys}

    size = convert(chosen(_Size.__struct_fields__), _Size)
    if size.rows and size.rows_per_rank:
        raise InputError("give rows, for strong scaling, or rows_per_rank, for weak, but not both")
    rows = size.rows_per_rank * size.ranks if size.rows_per_rank else size.rows
    paths, recipe = [], None
    if "data" in parameters:
        for key in chosen(_RECIPE_KEYS):
            raise InputError(f"{key} is for generated rows, so it cannot go with data")
        if "target" not in parameters:
            raise InputError("name the column to predict with the key target")
        paths = patterns_from(folder.absolute(), parameters["data"])
        refuse_passwords(paths)
        # A file that has changed makes new cases, whose runs are never compared with the old.
        parameters = parameters | {"data_bytes": sum(f.stat().st_size for f in local_files(paths))}
    elif rows is None:
        raise InputError("give rows or rows_per_rank to generate, or data to read")
    else:
        recipe = convert(chosen(_RECIPE_KEYS) | {"rows": rows}, Recipe)
    options = with_defaults(parse_options({"target": LABEL} | chosen(_OPTION_KEYS)))
    validation = tuple(patterns_from(folder.absolute(), list(options.validation)))
    refuse_passwords(validation)
    options = msgspec.structs.replace(options, validation=validation)
    if options.scratch:
        scratch = path_from(folder.absolute(), options.scratch)
        options = msgspec.structs.replace(options, scratch=str(scratch))
    if recipe:
        generated = Agrawal(recipe)
        names = split_names([options.target, *options.categorical, *options.ignore], [])
        names += [name for name in (options.weight, options.exposure) if name]
        match_names(names, generated.columns, generated.name)
    parameters = parameters | {"algorithm": options.algorithm, "ranks": size.ranks}
    return Case(parameters, size.ranks, size.ranks_per_host, options, rows, paths, recipe)


def identity(parameters: Parameters) -> str:
    """Return text that identifies a case, and is the same whether or not a default is spelt out."""
    defaults = _DEFAULTS
    if "algorithm" in parameters:
        own = Options(target=LABEL, algorithm=parameters["algorithm"])
        is_implied = "exposure" in parameters or parameters.get("criterion") in NUMBER_CRITERIA
        if is_implied or parameters.get("task") == "regression":  # which has other defaults
            parameters = parameters | {"task": "regression"}
            exposure = parameters.get("exposure", own.exposure)
            own = msgspec.structs.replace(own, task="regression", exposure=exposure)
        own = msgspec.structs.replace(own, trees=parameters.get("trees", own.trees))
        own, named = with_defaults(own), ("algorithm", "target", "exposure", "trees")
        defaults = defaults | {key: getattr(own, key) for key in _OPTION_KEYS if key not in named}
    defaults = defaults | {"threads": 1, "task": "classification"}
    not_default = {k: v for k, v in parameters.items() if k not in defaults or v != defaults[k]}
    return json.dumps(not_default, sort_keys=True)


def describe(parameters: Parameters) -> str:
    def spell(key: str, value: Any) -> str:
        if key in ("rows", "rows_per_rank"):
            return f"{value:,}"
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)

    return ", ".join(f"{key} = {spell(key, value)}" for key, value in parameters.items())


def varying_keys(all_parameters: list[Parameters]) -> list[str]:
    """Return the keys that do not have the same value in all of these."""
    keys = dict.fromkeys(key for parameters in all_parameters for key in parameters)
    return [key for key in keys if len({repr(each.get(key)) for each in all_parameters}) > 1]
