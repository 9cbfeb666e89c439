"""Exact decision trees, trained in parallel over MPI.

The names here are the public ones. Importing this package starts no MPI and loads no compiler.
"""

import importlib
from typing import TYPE_CHECKING, Any

from partree.errors import InputError, PartreeWarning, require_extra
from partree.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from partree.api.entry import cv, train, update
    from partree.api.estimator import TreeClassifier as TreeClassifier
    from partree.api.estimator import TreeRegressor as TreeRegressor
    from partree.api.forest import Forest
    from partree.api.forest_estimators import ForestClassifier as ForestClassifier
    from partree.api.forest_estimators import ForestRegressor as ForestRegressor
    from partree.api.model import Model, load

__all__ = [
    "Forest",
    "InputError",
    "Model",
    "PartreeWarning",
    "__version__",
    "cv",
    "load",
    "train",
    "update",
]

_ESTIMATORS = {  # not in __all__, since they need an extra
    "TreeClassifier": "partree.api.estimator",
    "TreeRegressor": "partree.api.estimator",
    "ForestClassifier": "partree.api.forest_estimators",
    "ForestRegressor": "partree.api.forest_estimators",
}
_LOADED_ON_USE = {
    "train": "partree.api.entry",
    "cv": "partree.api.entry",
    "update": "partree.api.entry",
    "load": "partree.api.model",
    "Model": "partree.api.model",
    "Forest": "partree.api.forest",
    **_ESTIMATORS,
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'partree' has no attribute {name!r}")
    if name in _ESTIMATORS:
        require_extra("sklearn", "sklearn")
    return getattr(importlib.import_module(_LOADED_ON_USE[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_ESTIMATORS]
