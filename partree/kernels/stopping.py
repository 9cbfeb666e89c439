"""When a node may split. The level loop and the subtree builder both ask here."""

from typing import Any

from partree.kernels.arrays import Ints
from partree.kernels.jit import inlined
from partree.kernels.scoring import GINI, Scoring, for_column, rounding_margin, rows_in, term


@inlined
def may_split(rows: Any, is_mixed: Any, levels_left: Any, least_rows: float) -> Any:
    """Say whether a node is open. It takes one node in a kernel, or arrays of nodes in Python.

    A node *is mixed* if its rows have different targets.
    """
    return (rows >= least_rows) & is_mixed & (levels_left > 0)


@inlined
def most_gain(scoring: Scoring, score: float, column: int, total: Ints) -> float:
    """Turn a split's score into its fall in impurity times the node's weight, rounded up."""
    score += rounding_margin(scoring, score)
    if scoring.weights.size:
        return score * for_column(scoring, column).cost / scoring.scale
    rows, node_sum = rows_in(total), 0
    for label in range(total.size):
        node_sum += term(scoring, total[label])
    unsplit_score = node_sum / rows if scoring.criterion == GINI else node_sum - term(scoring, rows)
    return (score - unsplit_score) / scoring.scale
