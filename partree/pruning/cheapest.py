"""What most pruning methods come to: the subtree that is cheapest by their own costs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels.pruning import close_dear_nodes
from partree.tree.tree import Tree

TIE = 1e-9  # true ties may differ by rounding


def closed_nodes(
    tree: Tree, leaf_costs: NDArray[Any], split_costs: NDArray[Any] | float = 0, slack: float = TIE
) -> NDArray[np.bool_]:
    """Those that cost no more than `slack` extra as leaves, and all below them."""
    closed, splitting = np.zeros(len(tree), bool), np.zeros(len(tree)) + split_costs
    close_dear_nodes(tree.first_child, leaf_costs.astype(np.float64), splitting, slack, closed)
    return closed
