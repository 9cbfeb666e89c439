"""What the search for a subset of categories (../subsets.py) asks of sums.

`words` are the indexes at which the node's sums are not zero. words.py lays the sums out.
"""

import numpy as np

from partree.kernels.arrays import Ints, Sums
from partree.kernels.jit import helper, inlined
from partree.kernels.scoring import Scoring
from partree.kernels.subset_room import SubsetRoom, move_category, sort_codes
from partree.kernels.sums.gains import gain_of_sums, rows_that_count
from partree.kernels.sums.words import ROWS, mean_of, rough_sum_of


@inlined
def has_an_order(scoring: Scoring, words: Ints) -> bool:
    """Say whether the target is numeric, or has two classes here: three words, with ROWS."""
    return not scoring.summed.layout.classes or words.size == 3


@helper
def order_categories(scoring: Scoring, room: SubsetRoom, codes: Ints, words: Ints) -> None:
    """Put the codes in `room.order`, by their means, or by their shares of the first class."""
    layout, order = scoring.summed.layout, room.order[: codes.size]
    # A float has only 53 bits, so means are sorted by their distance from the least.
    least, events = 1 << 62, scoring.summed.events
    if not layout.classes:
        for i in range(codes.size):
            sums = room.count_table[codes[i]]
            least = min(least, int(rough_sum_of(layout, sums) / sums[layout.weight]))
    for i in range(codes.size):
        order[i], sums = codes[i], room.count_table[codes[i]]
        if layout.classes:
            room.sort_keys[0, i] = sums[words[1]] / (sums[words[1]] + sums[words[2]])
        elif 0 < events != 1:  # rates were rounded row by row, but events and exposures are whole
            room.sort_keys[0, i] = (
                np.rint(rough_sum_of(layout, sums) * events) / sums[layout.weight]
            )
        else:
            whole, fraction = mean_of(layout, sums)
            room.sort_keys[0, i] = (whole - least) + fraction
    sort_codes(order, room)


@helper
def score_adding(
    scoring: Scoring, room: SubsetRoom, code: int, words: Ints, total: Sums
) -> tuple[float, int, int]:
    """Return the score and each side's rows, if this category joined those on the left."""
    move_category(room, code, words, 1)
    is_split = 0 < room.left[ROWS] < total[ROWS]
    score = gain_of_sums(scoring, room.left, total) if is_split else -np.inf
    n_left, n_right = rows_that_count(scoring, room.left, total)
    move_category(room, code, words, -1)
    return score, n_left, n_right
