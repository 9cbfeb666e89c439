"""What the nodes of a regression tree know of their targets."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.targets.observations import poisson_deviances
from partree.kernels.arrays import Floats


class Numbers(NamedTuple):
    """Each node's mean and squared error. With exposure, targets are rates weighed by exposure."""

    means: Floats
    squared_errors: Floats  # weighted, about the node's own mean
    poisson_deviance: float | None = None  # of the root. None if the criterion is squared error

    def take(self, nodes: NDArray[np.int64]) -> "Numbers":
        return self._replace(means=self.means[nodes], squared_errors=self.squared_errors[nodes])

    def losses(self, targets: Floats, nodes: Any) -> Floats:
        """Return the loss, for one unit of weight, of predicting each target by its node's mean."""
        if self.poisson_deviance is None:
            return np.asarray((targets - self.means[nodes]) ** 2)
        return poisson_deviances(targets, self.means[nodes])

    def risks(self, weights: Floats) -> Floats:
        """Return each node's loss as a leaf, on its training rows. `weights` are the nodes' own.

        A node's own Poisson deviance does not follow from its sums. The results stand in for it:
        the root's is right, and so is the difference between any node's and its leaves'.
        """
        if self.poisson_deviance is None:
            return self.squared_errors
        explained = self.losses(self.means, 0)
        return np.asarray(weights * (self.poisson_deviance / weights[0] - explained))
