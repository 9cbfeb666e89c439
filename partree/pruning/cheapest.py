"""Find the cheapest subtree. Most pruning methods do only this, each with costs of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.kernels.pruning import close_dear_nodes
from partree.tree.tree import Tree

TIE = 1e-9  # true ties may differ by rounding


def closed_nodes(
    tree: Tree, leaf_costs: NDArray[Any], split_costs: NDArray[Any] | float = 0, slack: float = TIE
) -> NDArray[np.bool_]:
    """Mark the nodes that the cheapest subtree turns into leaves, and all below them.

    A node costs `leaf_costs` as a leaf. Otherwise it costs `split_costs`, plus its children at
    their cheapest. The leaf wins unless it is dearer by more than `slack`. A node that is a leaf
    already is marked only if one above it is.
    """
    closed = np.zeros(len(tree), bool)
    splitting = np.zeros(len(tree)) + split_costs
    close_dear_nodes(tree.first_child, leaf_costs.astype(np.float64), splitting, slack, closed)
    return closed
