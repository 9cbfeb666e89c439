"""Compare a regression's predictions with its targets, in memory that does not grow with rows."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from partree.comm.communicator import Communicator
from partree.comm.float_sums import FloatSums
from partree.data.targets.observations import poisson_deviances
from partree.kernels.arrays import Floats


class _Moments(NamedTuple):
    """The weight, mean and spread of some targets.

    The squared error is about their own mean, so that a large offset cannot cancel it.
    """

    weight: float = 0.0
    mean: float = 0.0
    squared_error: float = 0.0

    def joined(self, other: "_Moments") -> "_Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        squared_error = self.squared_error + other.squared_error + gap**2 * self.weight * share
        return _Moments(weight, self.mean + gap * share, squared_error)


class NumberScores:
    """Running totals of a regression's errors.

    With exposure, the targets are rates, and the weights include the exposures.
    """

    def __init__(self, is_poisson: bool) -> None:
        self._is_poisson = is_poisson
        self._sums = FloatSums(5)  # rows, weight, squared error, absolute error, deviance
        self._targets = _Moments()

    def add(self, predicted: Floats, targets: Floats, weights: Floats | None) -> None:
        errors, ones = np.abs(targets - predicted), np.ones(len(targets))
        weights = ones if weights is None else weights
        terms = [ones, errors**2, errors]
        if self._is_poisson:
            terms.append(poisson_deviances(targets, predicted))
        self._sums.add(0, ones)
        for place, own in enumerate(terms, 1):
            self._sums.add(place, own * weights)
        if len(targets):
            # Measured from the first target, so that it is exact if all are equal.
            mean = targets[0] + np.average(targets - targets[0], weights=weights)
            batch = _Moments(weights.sum(), mean, float(weights @ (targets - mean) ** 2))
            self._targets = self._targets.joined(batch)

    def summary(self, comm: Communicator) -> dict[str, Any]:
        """Collective. Return the measures of docs/regression.md, or only `rows` if that is 0."""
        rows, weight, squared, absolute, deviance = self._sums.totals(comm).tolist()
        if not rows:
            return {"rows": 0}
        by_rank = comm.allgather(np.array([self._targets], np.float64))[0].tolist()
        spread = reduce(_Moments.joined, map(_Moments._make, by_rank)).squared_error
        result = {"rows": int(rows), "rmse": math.sqrt(squared / weight), "mae": absolute / weight}
        result["r2"] = 1 - squared / spread if spread else None
        return result | ({"poisson_deviance": deviance / weight} if self._is_poisson else {})
