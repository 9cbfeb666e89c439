"""Compare a regression's predictions with its targets, in memory that does not grow with rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.comm.float_sums import FloatSums
from partree.data.observations import poisson_deviances

Floats = NDArray[np.float64]


class NumberScores:
    """With exposure, the targets are rates, and the weights include the exposures."""

    def __init__(self, is_poisson: bool, typical_target: float) -> None:
        """The variance is summed about `typical_target`, so a large offset cannot cancel it."""
        self._is_poisson = is_poisson
        self._typical = typical_target
        self._sums = FloatSums(8)

    def add(self, predicted: Floats, targets: Floats, weights: Floats | None) -> None:
        errors, offsets = np.abs(targets - predicted), targets - self._typical
        terms = [np.ones(len(targets)), errors**2, errors, offsets.clip(0), (-offsets).clip(0)]
        terms += [offsets**2] + (
            [poisson_deviances(targets, predicted)] if self._is_poisson else []
        )
        self._sums.add(0, terms[0])
        for place, own in enumerate(terms, 1):
            self._sums.add(place, own if weights is None else own * weights)

    def summary(self, comm: Communicator) -> dict[str, Any]:
        """Collective. docs/regression.md has the keys. With no rows, that is the only one."""
        rows, weight, *sums = self._sums.totals(comm).tolist()
        if not rows:
            return {"rows": 0}
        squared, absolute, above, below, spread, deviance = (each / weight for each in sums)
        variance = spread - (above - below) ** 2
        result = {"rows": int(rows), "rmse": math.sqrt(squared), "mae": absolute}
        result["r2"] = 1 - squared / variance if variance > 1e-14 * spread else None
        return result | ({"poisson_deviance": deviance} if self._is_poisson else {})
