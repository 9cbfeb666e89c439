"""CART's searches of each node and column: for the primary split, and for surrogates of it.

A node's *primary* split is its test. A *surrogate* is a test of another column that sends rows the
same way as far as it can. It decides the rows that the primary cannot. members.py defines members,
keys and their lists.

Scores and the search among subsets are the binary tree's. The scan of cuts is not that of cuts.py,
which reads presorted entries and tries missing values on either side. rpart leaves those out.

Both searches write each categorical column's best subset to `subsets`, as rows of (column, node,
code, branch), and return the number of those rows.
"""

import numpy as np

from partree.kernels.arrays import Floats, Ints, IntTable, NodeCounts, at
from partree.kernels.criteria import rows_in, score_split
from partree.kernels.jit import by_criterion, helper, inlined, kernel, kernel_by_criterion
from partree.kernels.members import Columns, Findings, Listed, Members, list_node, values_at
from partree.kernels.scoring import LEFT, RIGHT, Scoring, for_column, greatest_rise
from partree.kernels.subset_room import SubsetRoom
from partree.kernels.subsets import best_subset, better_than_prefixes
from partree.kernels.sums.words import add_row

NO_SIDE = 2  # beside LEFT and RIGHT: the side of a row that the primary split cannot decide


@kernel_by_criterion
def search_primaries(
    columns: Columns,
    members: Members,
    scoring: Scoring,
    listed: Listed,
    room: SubsetRoom,
    known: NodeCounts,
    out: Findings,
    subsets: IntTable,
) -> int:
    """Search this rank's columns. `out.merit` gets the gain over the rows whose value is known.

    A numeric column's merit may be too low if another column of this rank beats it anyway.
    Where nodes have sums, a member's label must be its row id. `known` is room for a node's counts.
    """
    n_written, n_columns = 0, columns.places.size
    for node in range(members.starts.size - 1):
        node_best = 0.0
        # Columns with codes take the first round, so that their gains let more cuts be skipped.
        for turn in range(2 * n_columns):
            column, is_first_round = turn % n_columns, turn < n_columns
            place = columns.places[column]
            if place < 0 or columns.has_codes[place] != is_first_round:
                continue
            own = for_column(scoring, column)
            size = list_node(columns, place, members, node, known.size, listed)
            for label in range(known.size):
                known[label] = room.left[label] = 0
            for i in range(size):
                _add_listed(scoring, listed, i, known)
            if columns.has_codes[place]:
                n_codes = _fill_table(scoring, listed, size, room)
                merit, cut = _best_subset_gain(room, n_codes, known, own), np.nan
                for code in room.codes[:n_codes]:
                    _write_code(subsets[n_written], column, node, code, room.branch[code])
                    n_written += 1
                    for label in range(known.size):
                        room.count_table[code, label] = 0
            else:
                values = values_at(columns, place)
                merit, cut = _best_cut(listed, size, values, own, room.left, known, node_best)
            out.merit[column, node], out.cut[column, node] = merit, cut
            node_best = max(node_best, merit)
    return n_written


@kernel
def search_surrogates(
    columns: Columns,
    members: Members,
    larger_side: Ints,
    has_weights: bool,
    listed: Listed,
    out: Findings,
    subsets: IntTable,
) -> int:
    """Find the test of each of this rank's columns that agrees most with each node's primary.

    A member's label must be its side in the primary: LEFT, RIGHT or NO_SIDE. `out.merit` gets the
    weight that the test sends to the same side, and `out.extra` 1 if its low values go right. A
    category that is evenly divided goes to the node's `larger_side`.

    With `has_weights`, `listed` must not merge members, since rows are then counted by entries.
    """
    n_written = 0
    for column in range(columns.places.size):
        place = columns.places[column]
        if place < 0:
            continue
        for node in range(larger_side.size):
            size = list_node(columns, place, members, node, NO_SIDE + 1, listed)
            if not columns.has_codes[place]:
                found = _agreeing_cut(listed, size, values_at(columns, place), has_weights)
                out.merit[column, node], out.cut[column, node], out.extra[column, node] = found
                continue
            lefts = rights = agreeing = 0.0
            for i in range(size):
                lefts += _weight_on(LEFT, listed, i)
                rights += _weight_on(RIGHT, listed, i)
                ends_category = i + 1 == size or listed.keys[i + 1] != listed.keys[i]
                if ends_category and lefts + rights:
                    side = larger_side[node] if lefts == rights else int(rights > lefts)
                    _write_code(subsets[n_written], column, node, listed.keys[i], side)
                    n_written += 1
                    agreeing += max(lefts, rights)
                    lefts = rights = 0.0
            out.merit[column, node], out.cut[column, node] = agreeing, np.nan
    return n_written


@inlined
def _best_subset_gain(room: SubsetRoom, n_codes: int, known: NodeCounts, scoring: Scoring) -> float:
    """Search the count table in `room`, set `room.branch`, and return the gain."""
    if n_codes < 2:
        return 0.0
    gain = best_subset(room, n_codes, known, scoring)
    # If the training set has over two classes, rpart tries every subset, even in a node of two.
    # `scoring.weights` has an item for each class, and only one in a regression.
    if scoring.weights.size > 2:
        return better_than_prefixes(room, n_codes, known, scoring, gain)
    return gain


@helper
def _best_cut(
    listed: Listed,
    size: int,
    values: Floats,
    scoring: Scoring,
    left: NodeCounts,
    known: NodeCounts,
    rival_gain: float,
) -> tuple[float, float]:
    """Return the gain and the value of the first best cut, or zeros if none gains.

    Cuts that cannot reach `rival_gain` are skipped, so a lower result may not be the best.
    `left` comes in as zeros, and `known` has the counts of the whole list.
    """
    best, last_left = 0.0, -1
    rows, left_rows = rows_in(known), 0
    rows_per_unit_of_gain = 1 / _greatest_rise(scoring, rows)  # at least
    least_left_rows = 0.0  # with fewer, the gain cannot have risen enough since it was last scored
    for i in range(size - 1):
        _add_listed(scoring, listed, i, left)
        left_rows += int(listed.weights[i])
        if listed.keys[i] != listed.keys[i + 1] and left_rows >= least_left_rows:
            gain = score_split(scoring, left, known)
            if gain > best:
                best, last_left = gain, i
            if gain >= 0:  # and not -inf, for a side that is too small
                shortfall = max(best, rival_gain) - gain
                least_left_rows = left_rows + shortfall * rows_per_unit_of_gain - 1e-9 * rows
    return best, _cut_after(listed, last_left, values)


@helper
def _agreeing_cut(
    listed: Listed, size: int, values: Floats, has_weights: bool
) -> tuple[float, float, float]:
    """Find the first cut that agrees most with the primary, with at least two rows each way.

    Returns the weight that agrees, the cut, and 1 if it agrees by sending its low values right.
    """
    all_lefts = all_rights = all_rows = 0.0
    for i in range(size):
        all_lefts += _weight_on(LEFT, listed, i)
        all_rights += _weight_on(RIGHT, listed, i)
        all_rows += _rows_with_a_side(listed, i, has_weights)
    best, last_below, is_reversed = 0.0, -1, 0.0
    lefts = rights = rows = 0.0  # below the cut
    for i in range(size - 1):
        lefts += _weight_on(LEFT, listed, i)
        rights += _weight_on(RIGHT, listed, i)
        rows += _rows_with_a_side(listed, i, has_weights)
        straight, crossed = lefts + all_rights - rights, rights + all_lefts - lefts
        agreeing = max(straight, crossed)
        if agreeing > best and 2 <= rows <= all_rows - 2 and listed.keys[i] != listed.keys[i + 1]:
            best, last_below = agreeing, i
            is_reversed = 1.0 if crossed > straight else 0.0
    return best, _cut_after(listed, last_below, values), is_reversed


@inlined
def _weight_on(side: int, listed: Listed, i: int) -> float:
    return float(listed.weights[i] * (listed.labels[i] == side))  # no jump: sides are unpredictable


@inlined
def _rows_with_a_side(listed: Listed, i: int, has_weights: bool) -> float:
    """The rows that entry `i` stands for, or 0 if the primary cannot decide them."""
    if listed.labels[i] == NO_SIDE:
        return 0.0
    return 1.0 if has_weights else float(listed.weights[i])


@inlined
def _cut_after(listed: Listed, i: int, values: Floats) -> float:
    """The cut between entry `i` and the next, or 0 if `i` is -1.

    rpart tests `x < midpoint` and a tree stores `x <= cut`. So this is the float just below the
    midpoint, where `cuts.cut_between` gives the midpoint itself.
    """
    if i < 0:
        return 0.0
    low, high = values[listed.keys[i]], values[listed.keys[i + 1]]
    middle = (low + high) / 2
    return float(np.nextafter(middle if low < middle <= high else high, -np.inf))


@inlined
def _fill_table(scoring: Scoring, listed: Listed, size: int, room: SubsetRoom) -> int:
    """Add the list into `room.count_table`, put its codes in `room.codes`, and count those."""
    n_codes = 0
    for i in range(size):
        n_codes += i == 0 or listed.keys[i] != listed.keys[i - 1]
        room.codes[n_codes - 1] = listed.keys[i]
        _add_listed(scoring, listed, i, room.count_table[listed.keys[i]])
    return n_codes


@inlined
def _write_code(row: Ints, column: int, node: int, code: int, branch: int) -> None:
    row[0], row[1], row[2], row[3] = column, node, code, branch


@inlined
def _add_rows_of_a_class(scoring: Scoring, listed: Listed, i: int, counts: NodeCounts) -> None:
    counts[at(listed.labels[i])] += int(listed.weights[i])


@inlined
def _add_one_row(scoring: Scoring, listed: Listed, i: int, sums: NodeCounts) -> None:
    add_row(scoring.summed, listed.labels[i], sums)


@inlined
def _unbounded_rise(scoring: Scoring, rows: int) -> float:
    return np.inf


#: Add entry `i` to a node's class counts, or to its sums.
_add_listed = by_criterion(_add_rows_of_a_class, _add_one_row)
#: The most that the gain can rise when one row crosses the cut.
_greatest_rise = by_criterion(greatest_rise, _unbounded_rise)
