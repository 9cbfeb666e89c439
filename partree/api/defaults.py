"""Fill in an algorithm's defaults, and refuse the options that it cannot take."""

import msgspec

from partree.errors import InputError
from partree.options import Options, own_name
from partree.pruning.settings import with_pruning
from partree.strategies import algorithm_named


def with_defaults(options: Options) -> Options:
    name = own_name(options.algorithm)
    algorithm = algorithm_named(name)
    family, layouts = algorithm.family, algorithm.layouts
    if options.criterion not in (None, *family.criteria):
        allowed = " or ".join(family.criteria)
        raise InputError(f"{name} has no criterion {options.criterion!r}: use {allowed}")
    if options.layout not in (None, *layouts):
        raise InputError(
            f"{name} keeps its {layouts[0]} whole, so it has no {options.layout} layout"
        )
    for key in ("memory", "scratch", "checkpoint") if family.stays_in_memory else ():
        if getattr(options, key) is not None:
            raise InputError(f"{name} works in memory and in one go, so it takes no --{key}")
    if options.keep_state and not algorithm.keeps_state:
        raise InputError("only boat keeps a state for updates: pass --algorithm boat")
    if options.bins and not family.takes_bins:
        raise InputError(f"{name} finds exact cuts, so it takes no bins")
    defaults = {"criterion": family.criteria[0], "min_samples_split": 2, "min_samples_leaf": 1}
    unset = {
        k: v
        for k, v in (defaults | family.defaults(options)).items()
        if getattr(options, k) is None
    }
    options = msgspec.structs.replace(options, algorithm=name, **unset)
    options = with_pruning(options, family.prunings[0], family.cp)
    check_pruning(options)
    return options


def check_pruning(options: Options) -> None:
    name, algorithm = options.algorithm, algorithm_named(options.algorithm)
    prunings = algorithm.family.prunings
    if options.prune not in prunings:
        raise InputError(f"{name} has no prune {options.prune!r}: use {' or '.join(prunings)}")
    if options.prune == "public" and not algorithm.counts_values:
        raise InputError(f"{name} does not count a node's values, so it has no prune 'public'")
    for key in ("folds", "validation", "rules") if options.keep_state else ():
        if getattr(options, key):
            raise InputError(f"an update has only the new rows, so --keep-state takes no --{key}")
