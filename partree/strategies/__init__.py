"""Where the data lives and what is sent: one file for each name in `options.AlgorithmName`."""

import importlib
from dataclasses import replace
from typing import cast

from partree.engine.algorithm import Algorithm
from partree.options import Options

# Those that have helpers of their own, and so a folder.
_IN_FOLDERS = {"boat": "boat.algorithm", "c45": "classics.c45", "cart": "classics.cart"}


def algorithm_named(name: str) -> Algorithm:
    module = importlib.import_module(f"{__name__}.{_IN_FOLDERS.get(name, name.replace('-', '_'))}")
    return cast(Algorithm, module.ALGORITHM)


def algorithm_for(options: Options) -> Algorithm:
    """The one that grows the tree."""
    named = algorithm_named(options.algorithm)
    if options.prune == "public" and named.counts_values_as:
        stand_in = algorithm_named(named.counts_values_as)
        choices = {"ran_as": named.counts_values_as}
        return replace(stand_in, grow=lambda task: stand_in.grow(task)._replace(choices=choices))
    return named
