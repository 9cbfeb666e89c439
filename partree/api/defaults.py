"""Fill in an algorithm's defaults, and refuse the options that it cannot take."""

from collections.abc import Callable, Sequence
from typing import get_args

import msgspec
from msgspec import UNSET

from partree.engine.algorithm import Algorithm
from partree.errors import InputError
from partree.options import AlgorithmName, Options, Pruning, flag_of, is_given, own_name
from partree.pruning.settings import METHODS_OF, with_pruning
from partree.strategies import algorithm_named

NUMBER_CRITERIA = ("squared-error", "poisson")
_NUMBER_PRUNINGS: tuple[Pruning, ...] = ("likelihood", "none", "cost-complexity", "reduced-error")
_LEAST_ROWS_FOR_A_MEAN = 5


def with_defaults(options: Options) -> Options:
    """Return the options with every default filled in, or raise if they do not go together.

    An algorithm's *family*, the algorithms that grow the same tree, decides most of the defaults.
    """
    options = _with_task(options)
    name = own_name(options.algorithm)
    algorithm = algorithm_named(name)
    _check_algorithm(options, name, algorithm)
    defaults = {
        "criterion": _criteria(options, algorithm)[0],
        "min_samples_split": 2,
        "min_samples_leaf": _LEAST_ROWS_FOR_A_MEAN if options.is_regression else 1,
    } | algorithm.family.defaults(options)
    unset = {key: value for key, value in defaults.items() if getattr(options, key) is None}
    options = msgspec.structs.replace(options, algorithm=name, **unset)
    if options.trees:
        options = _with_forests_defaults(options)
    else:
        for key in ("max_features", "min_weight_fraction_leaf"):
            if is_given(getattr(options, key)):
                raise InputError(f"{flag_of(key)} goes with --trees")
        options = with_pruning(options, _default_pruning(options), algorithm.family.cp)
    check_pruning(options)
    return options


def _criteria(options: Options, algorithm: Algorithm) -> Sequence[str]:
    """Return the criteria that the algorithm has for this task, with its default first."""
    return algorithm.number_criteria if options.is_regression else algorithm.family.criteria


def _check_algorithm(options: Options, name: str, algorithm: Algorithm) -> None:
    """Refuse the options that this algorithm cannot take, other than those of pruning."""
    family, layouts = algorithm.family, algorithm.layouts
    if options.has_sums and not algorithm.number_criteria:
        what = "grows no regression trees" if options.is_regression else "takes no --weight"
        takers = _algorithms_that(lambda each: bool(each.number_criteria))
        raise InputError(f"{name} {what}: use --algorithm {takers}")
    criteria = _criteria(options, algorithm)
    if options.criterion not in (None, *criteria):
        takers = _algorithms_that(lambda each: options.criterion in each.number_criteria)
        instead = f"--algorithm {takers}" if takers else " or ".join(criteria)
        raise InputError(f"{name} has no criterion {options.criterion!r}: use {instead}")
    if options.layout not in (None, *layouts):
        raise InputError(
            f"{name} keeps its {layouts[0]} whole, so it has no {options.layout} layout"
        )
    for key in ("memory", "scratch", "checkpoint") if family.stays_in_memory else ():
        if getattr(options, key) is not None:
            raise InputError(f"{name} works in memory and in one go, so it takes no --{key}")
    if options.keep_state and not algorithm.keeps_state:
        raise InputError("only boat keeps a state for updates: pass --algorithm boat")
    if options.keep_state and options.local_files:
        raise InputError(
            "an update must find the old files, so --keep-state takes no --local-files"
        )
    if options.keep_state and options.skip_footer:
        raise InputError("later files may have no footer, so --keep-state takes no --skip-footer")
    if options.bins and not family.takes_bins:
        raise InputError(f"{name} finds exact cuts, so it takes no bins")


def _with_forests_defaults(options: Options) -> Options:
    if options.algorithm != "auto":
        raise InputError(f"{options.algorithm} grows no forests: leave out --algorithm")
    if options.layout == "columns":
        raise InputError(
            "ranks share a forest by trees or by rows, so --trees takes no --layout columns"
        )
    pruning = [key for key in (*METHODS_OF, "rules") if key != "seed"]
    if options.prune != "none":
        pruning.append("prune")
    for key in pruning:
        if is_given(getattr(options, key)):
            raise InputError(f"a forest's trees are not pruned, so --trees takes no {flag_of(key)}")
    features = options.max_features or (1 / 3 if options.is_regression else "sqrt")
    return msgspec.structs.replace(
        options, prune="none", seed=options.seed or 0, max_features=features
    )


def _with_task(options: Options) -> Options:
    """Work out the task and the criterion from each other, and from any exposure.

    For classification `task` is left unset, so that the model keeps format version 1.
    """
    criterion = options.criterion
    for key in ("weight", "exposure"):
        if getattr(options, key) == "":
            raise InputError(f"{flag_of(key)} needs a column's name")
    if options.exposure:
        if criterion not in (None, "poisson"):
            raise InputError(f"--exposure goes with --criterion poisson, and not with {criterion}")
        criterion = "poisson"
    implied = criterion and ("regression" if criterion in NUMBER_CRITERIA else "classification")
    if implied and options.task not in (UNSET, implied):
        cause = "--exposure" if options.exposure else f"--criterion {criterion}"
        raise InputError(f"{cause} is for {implied}, and --task is {options.task}")
    task = "regression" if "regression" in (options.task, implied) else UNSET
    return msgspec.structs.replace(options, task=task, criterion=criterion)


def _algorithms_that(suit: Callable[[Algorithm], bool]) -> str:
    """List the algorithms that pass the test `suit`, for a message."""
    return " or ".join(name for name in get_args(AlgorithmName) if suit(algorithm_named(name)))


def _default_pruning(options: Options) -> Pruning:
    if options.max_leaves:
        return "none"
    return _prunings(options)[0] if options.positive is UNSET else "likelihood"


def _prunings(options: Options) -> tuple[Pruning, ...]:
    """Return the pruning methods that the algorithm has for this task, with its default first."""
    own = algorithm_named(options.algorithm).family.prunings
    if not options.is_regression:
        return own
    in_order = (own[0], *_NUMBER_PRUNINGS)
    return tuple(dict.fromkeys(each for each in in_order if each in _NUMBER_PRUNINGS))


def check_pruning(options: Options) -> None:
    """Refuse a way to prune or stop that does not suit the algorithm or the other options."""
    name, algorithm = options.algorithm, algorithm_named(options.algorithm)
    if options.positive is not UNSET and options.rules:
        raise InputError("--rules keeps only what changes a label, so it takes no --positive")
    if options.max_leaves and algorithm.family.is_multiway:
        raise InputError(f"{name} has nodes of many branches, so it takes no --max-leaves")
    if options.max_leaves and options.prune == "public":
        raise InputError("--prune public decides where to grow, so it takes no --max-leaves")
    if options.prune not in (prunings := _prunings(options)):
        what = "regression" if options.is_regression else name
        is_implied = options.positive and options.prune == "likelihood"
        why = ", which --positive implies" if is_implied else ""
        raise InputError(f"{what} has no prune {options.prune!r}{why}: use {' or '.join(prunings)}")
    for key in ("class_weight", "chi_square", "rules", "positive") if options.is_regression else ():
        if is_given(getattr(options, key)):
            raise InputError(f"{flag_of(key)} needs classes, so regression does not take it")
    if options.weight and (options.rules or options.prune == "public"):
        flag = "--rules" if options.rules else "--prune public"
        raise InputError(f"{flag} counts whole rows, so it takes no --weight")
    if options.prune == "public" and not algorithm.counts_values:
        raise InputError(f"{name} does not count a node's values, so it has no prune 'public'")
    for key in ("folds", "validation", "rules") if options.keep_state else ():
        if getattr(options, key):
            raise InputError(f"an update has only the new rows, so --keep-state takes no --{key}")
