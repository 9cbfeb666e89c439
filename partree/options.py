"""The options of a training run, under the one name each has in flags, Python, TOML and JSON."""

import functools
import os
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, UnsetType

from partree.errors import InputError, suggest
from partree.sizes import parse_size

# The table of algorithms. Each name has its file in partree/strategies.
AlgorithmName = Literal[
    "auto",
    "sliq-r",
    "sliq-d",
    "sprint",
    "scalparc",
    "rainforest",
    "boat",
    "id3",
    "c45",
    "cart",
]
AlgorithmChoice = Literal[AlgorithmName, "sliq"]
TaskName = Literal["classification", "regression"]
Criterion = Literal["gini", "entropy", "gain-ratio", "squared-error", "poisson"]
Layout = Literal["rows", "columns"]
Pruning = Literal[
    "none", "mdl", "mdl-full", "mdl-partial", "public", "cost-complexity", "reduced-error",
    "pessimistic", "likelihood",
]  # fmt: skip
DateOrder = Literal["dmy", "mdy", "ymd"]
Format = Literal["text", "rules", "segments", "dot", "svg", "html", "sql", "onnx", "pmml"]
PublicBound = Literal["1", "s", "v"]
Factors = tuple[tuple[str, Annotated[float, Meta(ge=1e-9, le=1e9)]], ...]  # by class or column
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Impurity = Annotated[float, Meta(ge=0, le=1e100)]  # which may be a variance
Timeout = Annotated[float, Meta(gt=0, le=1e8)]  # seconds
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]

MAX_ROWS = 2**31 - 1  # row ids and class counts travel as 4-byte fields
MAX_THREADS = 1024
MAX_TREES = 100_000
MAX_FOOTER_LINES = 10_000

Features = (
    Literal["sqrt"] | Annotated[int, Meta(ge=1, le=MAX_ROWS)] | Annotated[float, Meta(gt=0, le=1)]
)
Settings = TypeVar("Settings", bound=msgspec.Struct)


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Every option that says how rows are read and how a model is trained.

    cli/flags.py says what each one means. None and UNSET both stand for "not given", and
    api/defaults.py fills in the defaults.
    """

    target: str
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    skip_rows: Annotated[int, Meta(ge=0, le=MAX_ROWS)] = 0
    no_header: bool = False
    na: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    algorithm: AlgorithmChoice = "auto"
    criterion: Criterion | None = None  # None: the algorithm's default
    prune: Pruning | None = None
    layout: Layout | None = None
    max_depth: Annotated[int, Meta(ge=0, le=MAX_ROWS)] | None = None
    min_samples_split: Annotated[int, Meta(ge=2, le=MAX_ROWS)] | None = None
    min_samples_leaf: Annotated[int, Meta(ge=1, le=MAX_ROWS)] | None = None
    min_impurity_decrease: Impurity | None = None
    chi_square: Annotated[float, Meta(gt=0, lt=1)] | None = None
    class_weight: Literal["balanced"] | Factors | None = None
    attribute_costs: Factors | None = None
    confidence: Annotated[float, Meta(ge=1e-9, le=0.5)] | None = None
    ccp_alpha: Impurity | None = None
    cp: Amount | None = None
    folds: Annotated[int, Meta(ge=0, le=1000)] | None = None
    seed: Seed | None = None
    one_se: bool = False
    validation: tuple[str, ...] = ()
    public_bound: PublicBound | None = None
    rules: bool = False
    bins: Annotated[int, Meta(ge=2, le=4096)] | None = None
    keep_state: bool = False
    memory: int | None = None  # bytes for each rank. None: what the job has
    scratch: str | None = None
    checkpoint: str | None = None
    # Readers of format version 1 refuse a model that has any option below. So their default is
    # UNSET, which is left out of the file.
    threads: int | UnsetType = UNSET
    task: TaskName | UnsetType = UNSET
    weight: str | UnsetType = UNSET
    exposure: str | UnsetType = UNSET
    parse: tuple[str, ...] | UnsetType = UNSET
    skip_footer: Annotated[int, Meta(ge=0, le=MAX_FOOTER_LINES)] | UnsetType = UNSET
    local_files: bool | UnsetType = UNSET
    positive: str | UnsetType = UNSET
    max_leaves: Annotated[int, Meta(ge=2, le=MAX_ROWS)] | UnsetType = UNSET
    trees: Annotated[int, Meta(ge=1, le=MAX_TREES)] | UnsetType = UNSET
    max_features: Features | UnsetType = UNSET
    min_weight_fraction_leaf: Annotated[float, Meta(ge=0, le=0.5)] | UnsetType = UNSET

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def has_sums(self) -> bool:
        """Whether nodes may need sums of weights or of targets, in place of class counts."""
        return self.is_regression or bool(self.weight)

    @property
    def guards_subsets(self) -> bool:
        """Whether a split of many categories competes only if its gain stands out from chance."""
        return not self.trees and (self.is_regression or self.positive is not UNSET)

    @property
    def wanted_threads(self) -> int:
        return 1 if self.threads is UNSET else self.threads

    def for_model(self) -> "Options":
        """Return the options that a model keeps: all but those of one run on one machine."""
        unset = {"memory": None, "scratch": None, "checkpoint": None, "validation": ()}
        return msgspec.structs.replace(self, threads=UNSET, local_files=UNSET, **unset)


# With the rows and their columns, these decide a binary tree.
TREE_OPTIONS = (
    "criterion", "prune", "max_depth", "min_samples_split", "min_samples_leaf",
    "min_impurity_decrease", "chi_square", "class_weight", "attribute_costs", "ccp_alpha", "cp",
    "positive", "max_leaves",
)  # fmt: skip


def parse_options(given: Mapping[str, Any]) -> Options:
    """Check and convert keyword arguments, flags or a config's keys. None means the default."""
    settings = {name: value for name, value in given.items() if value is not None}
    for name, value in settings.items():
        if name in ("weight", "exposure") and not isinstance(value, str | Integral):
            raise InputError(f"{name} is the name of a column. Put the numbers in the table")
        if hasattr(value, "tolist"):  # NumPy scalars and arrays, pandas indexes
            settings[name] = value = value.tolist()
        if isinstance(value, os.PathLike):
            settings[name] = os.fspath(value)
        if name == "memory":
            settings[name] = parse_size(value)
        if name == "threads":
            settings[name] = parse_threads(value)
        if name in ("class_weight", "attribute_costs"):
            settings[name] = _parse_factors(name, given[name])
        if name in ("target", "weight", "exposure") and type(value) is int:  # a position
            settings[name] = str(value)
        if name == "positive" and isinstance(value, bool | int | float):  # a label of that type
            settings[name] = str(value).lower()
        if name == "max_features" and isinstance(value, str):
            settings[name] = _features(value)
        if name == "public_bound":
            settings[name] = str(value).lower()
        if name in ("categorical", "ignore", "parse", "validation", "na"):  # maybe given as numbers
            settings[name] = list(
                map(str, value if isinstance(value, list | tuple | set) else [value])
            )
    for name in ("parse", "skip_footer", "local_files"):  # their defaults need no newer format
        if settings.get(name) in ([], 0):
            del settings[name]
    return convert(settings, Options)


def parse_threads(given: object, name: str = "threads") -> int:
    """Check a number of threads. None gives 1, and -1 stands for the rank's share of the cores.

    `name` is what a message calls the option.
    """
    if given is None:
        return 1
    if isinstance(given, Integral) and not isinstance(given, bool):
        count = int(given)
        if count == -1 or 1 <= count <= MAX_THREADS:
            return count
    raise InputError(
        f"bad {name} {given!r}: give a whole number from 1 to {MAX_THREADS}, or -1 for all cores"
    )


def _features(text: str) -> str | float:
    """Parse the text of `max_features`: "sqrt", a number of columns, or a share of them."""
    if text.strip().lower() == "sqrt":
        return "sqrt"
    with suppress(ValueError):
        return int(text) if text.strip().isdigit() else float(text)
    raise InputError(f"bad max_features {text!r}: give sqrt, a number of columns, or a share")


def _parse_factors(option: str, given: Any) -> Any:
    """Parse class weights or attribute costs, as "A=1,B=5" or a mapping, into a list of pairs.

    "balanced" stays, and no pairs give None. Any other type is returned for `convert` to check.
    """
    if hasattr(given, "items"):
        pairs = list(given.items())
    elif not isinstance(given, str):
        return given
    elif given.strip().lower() == "balanced" and option == "class_weight":
        return "balanced"
    else:
        pairs = [item.rpartition("=")[::2] for item in given.split(",") if item.strip()]
    with suppress(TypeError, ValueError, OverflowError):
        if all(str(name).strip() for name, _ in pairs):
            factors = [(str(name).strip(), float(factor)) for name, factor in pairs]
            if all(1e-9 <= factor <= 1e9 for _, factor in factors):
                return factors or None
    raise InputError(f"bad {option} {given!r}: write NAME=NUMBER,... with numbers from 1e-9 to 1e9")


def own_name(algorithm: str) -> str:
    """Return the name that an algorithm has in reports: "sliq" is another name for "sliq-r"."""
    return "sliq-r" if algorithm == "sliq" else algorithm


def is_given(value: object) -> bool:
    """Return whether an option's value is other than None, UNSET, False or (). A zero is given."""
    return value is not None and value is not UNSET and value is not False and value != ()


def flag_of(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def convert(settings: Mapping[str, Any], kind: type[Settings]) -> Settings:
    """Check settings against a struct, with errors that name the key."""
    fields = _fields_of(kind)
    for name, value in settings.items():
        if name not in fields:
            raise InputError(f"there is no option {name!r}. {suggest(name, fields)}")
        choices = _choices(fields[name].type)
        if choices and isinstance(value, str) and value not in choices:
            raise InputError(f"there is no {name} {value!r}. {suggest(value, choices)}")
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).replace("`", "").partition(" - at $.")
        raise InputError(f"bad {place or 'option'}: {reason[0].lower()}{reason[1:]}") from None


@functools.cache  # it takes as long as a small fit
def _fields_of(kind: type) -> dict[str, msgspec.inspect.Field]:
    return {field.name: field for field in msgspec.inspect.type_info(kind).fields}  # type: ignore[attr-defined]


def _choices(info: msgspec.inspect.Type) -> list[str]:
    """Return the words that a field of this type may hold, or [] if it has no fixed list."""
    if isinstance(info, msgspec.inspect.UnionType):
        return [choice for member in info.types for choice in _choices(member)]
    return list(map(str, info.values)) if isinstance(info, msgspec.inspect.LiteralType) else []
