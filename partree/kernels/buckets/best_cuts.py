"""Keep each node's best cut while buckets are searched in any order, over several rounds.

A cut is known by its position: the number of the node's values that lie below it. Its value needs
the two neighbouring values, which may be learnt only later.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Floats, Ints
from partree.kernels.cuts import cut_between
from partree.kernels.jit import inlined, kernel_by_criterion
from partree.kernels.scoring import Candidates

NO_POSITION = -1


class BestCuts(NamedTuple):
    """By node. Unless its position is NO_POSITION, the best split is a cut with no value yet."""

    best: Candidates
    position: Ints
    low: Floats  # the value just below the cut, or NaN until it is known
    high: Floats  # the value just above. Both are infinite if the cut parts present from missing


@kernel_by_criterion
def write_cuts(cuts: BestCuts) -> None:
    for node in range(cuts.position.size):
        if cuts.position[node] != NO_POSITION:
            cuts.best.cut[node] = cut_between(cuts.low[node], cuts.high[node])


@inlined
def offer_cut(
    cuts: BestCuts, node: int, column: int, position: int, branch: int, score: float
) -> bool:
    """Whether it is the new best, whose left counts the caller must then fill in.

    Ties go to the earlier column, then the lower cut, then missing values on the right.
    """
    best = cuts.best
    if score < best.score[node] or score == -np.inf:
        return False
    if score == best.score[node]:
        lateness = column - best.column[node]
        if lateness == 0:
            lateness = position - cuts.position[node]
        if lateness > 0 or (lateness == 0 and branch <= best.missing_branch[node]):
            return False
    best.score[node], best.column[node], best.missing_branch[node] = score, column, branch
    cuts.position[node], cuts.low[node], cuts.high[node] = position, np.nan, np.nan
    return True


@inlined
def tell_neighbours(
    cuts: BestCuts, node: int, start: int, stop: int, lowest: float, highest: float
) -> None:
    """Tell the best cut of a bucket in its column, whose rows are at positions [start, stop)."""
    if cuts.position[node] == start:
        cuts.high[node] = lowest
    if cuts.position[node] == stop and np.isnan(cuts.low[node]):
        cuts.low[node] = highest
