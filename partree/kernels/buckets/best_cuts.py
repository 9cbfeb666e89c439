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
    """Each node's best split. One with a position is a cut whose value is not yet worked out."""

    best: Candidates
    position: Ints
    low: Floats  # the value just below the cut, or NaN until it is known
    high: Floats  # the value just above. Both are infinite if the cut parts present from missing


@kernel_by_criterion
def write_cuts(cuts: BestCuts) -> None:
    """Give each best cut its value, from its two neighbouring values."""
    for node in range(cuts.position.size):
        if cuts.position[node] != NO_POSITION:
            cuts.best.cut[node] = cut_between(cuts.low[node], cuts.high[node])


@inlined
def offer_cut(
    cuts: BestCuts, node: int, column: int, position: int, branch: int, score: float
) -> bool:
    """Make this cut the node's best if it is better, and say whether it was.

    The caller must then fill in its left counts. `branch` is that of the missing values. Ties go to
    the earlier column, then the lower cut, then missing values on the right.
    """
    best = cuts.best
    if score < best.score[node] or score == -np.inf:
        return False
    if score == best.score[node]:
        later_by = column - best.column[node]
        if later_by == 0:
            later_by = position - cuts.position[node]
        if later_by > 0 or (later_by == 0 and branch <= best.missing_branch[node]):
            return False
    best.score[node], best.column[node], best.missing_branch[node] = score, column, branch
    cuts.position[node], cuts.low[node], cuts.high[node] = position, np.nan, np.nan
    return True


@inlined
def tell_neighbours(
    cuts: BestCuts, node: int, start: int, stop: int, lowest: float, highest: float
) -> None:
    """If the best cut is at an end of this bucket, note the bucket's value that is next to it.

    The bucket is in the cut's column, and its rows are at positions [start, stop).
    """
    if cuts.position[node] == start:
        cuts.high[node] = lowest
    if cuts.position[node] == stop and np.isnan(cuts.low[node]):
        cuts.low[node] = highest
