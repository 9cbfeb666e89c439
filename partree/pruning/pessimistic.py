"""C4.5's pessimistic estimate of errors (Quinlan, 1993), with the constants of Weka's J48."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Floats
from partree.pruning.cheapest import closed_nodes
from partree.tree.tree import Tree

SLACK = 0.1 + 1e-6  # the smaller tree wins unless it is worse by more than this


def estimated_errors(weights: NDArray[Any], errors: NDArray[Any], confidence: float) -> Floats:
    """The upper confidence limit on the errors of leaves with these `weights` and `errors`."""
    z, rows = NormalDist().inv_cdf(1 - confidence), np.maximum(weights, 1e-6)

    def upper_limit(wrong: Any) -> Any:
        """Wilson's limit, with a correction for continuity."""
        wrong = wrong + 0.5
        spread = np.sqrt(np.maximum(wrong * (1 - wrong / rows), 0) + z * z / 4)
        return np.where(
            wrong >= rows, rows, rows * (wrong + z * z / 2 + z * spread) / (rows + z * z)
        )

    # With no errors the limit is exact. Between none and one, it is interpolated.
    at_none = rows * (1 - confidence ** (1 / rows))
    at_one = np.maximum(upper_limit(1), 1)
    limits = np.where(errors < 1, at_none + errors * (at_one - at_none), upper_limit(errors))
    return np.where(weights > 1e-6, limits, 0)


def prune_pessimistic(tree: Tree, confidence: float) -> Tree:
    """Keep the subtree with the fewest estimated errors. With no rows, no subtree is raised."""
    weights = tree.weighted(tree.counts).sum(axis=1)
    estimates = estimated_errors(weights, tree.mistakes(), confidence)
    return tree.pruned(closed_nodes(tree, estimates, slack=SLACK))
