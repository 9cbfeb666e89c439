"""When a node may split. The level loop and the subtree builder both ask here."""

from typing import Any

from partree.kernels.arrays import Ints
from partree.kernels.jit import inlined
from partree.kernels.scoring import GINI, Scoring, for_column, rounding_margin, rows_in, term


@inlined
def may_split(rows: Any, is_mixed: Any, levels_left: Any, least_rows: float) -> Any:
    """For one node in a kernel, or for arrays of nodes in Python."""
    return (rows >= least_rows) & is_mixed & (levels_left > 0)


@inlined
def most_gain(scoring: Scoring, score: float, column: int, total: Ints) -> float:
    """The fall in impurity of a split with this score, times the node's weight, rounded up."""
    score += rounding_margin(scoring, score)
    if scoring.weights.size:
        return score * for_column(scoring, column).cost / scoring.scale
    rows, own = rows_in(total), 0
    for label in range(total.size):
        own += term(scoring, total[label])
    return (
        score - (own / rows if scoring.criterion == GINI else own - term(scoring, rows))
    ) / scoring.scale
