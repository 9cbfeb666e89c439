"""Where the data lives and what is sent: one file for each name in `options.AlgorithmName`."""

import importlib
from typing import cast

from partree.growth.algorithm import Algorithm


def algorithm_named(name: str) -> Algorithm:
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    return cast(Algorithm, module.ALGORITHM)
