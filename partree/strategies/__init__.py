"""Where the data lives and what is sent: one file for each name in `options.AlgorithmName`."""

import importlib
from dataclasses import replace
from types import ModuleType
from typing import cast

from partree.engine.algorithm import Algorithm
from partree.options import Options

# Those that have helpers of their own, and so a folder.
_IN_FOLDERS = {"boat": "boat.algorithm", "c45": "classics.c45", "cart": "classics.cart"}
# PUBLIC needs each column's distinct values in each node, which only sorted lists can count.
_UNDER_PUBLIC = {"auto": "sprint"}


def algorithm_named(name: str) -> Algorithm:
    return cast(Algorithm, _module_named(name).ALGORITHM)


def algorithm_for(options: Options) -> Algorithm:
    """Return the algorithm that will grow the tree.

    Under PUBLIC that may be another of the same family, and the run report then names it.
    """
    name = _name_for(options)
    algorithm = algorithm_named(name)
    if name == options.algorithm:
        return algorithm
    choices = {"ran_as": name}
    return replace(algorithm, grow=lambda task: algorithm.grow(task)._replace(choices=choices))


def module_for(options: Options) -> ModuleType:
    """Return the module of the algorithm that `algorithm_for` chooses."""
    return _module_named(_name_for(options))


def _name_for(options: Options) -> str:
    name = options.algorithm
    return _UNDER_PUBLIC.get(name, name) if options.prune == "public" else name


def _module_named(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{_IN_FOLDERS.get(name, name.replace('-', '_'))}")
