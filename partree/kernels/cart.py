"""CART's searches for each node and column: for the primary split, and for surrogates of it.

Both list the subset of each categorical column as rows of (column, node, code, branch).
"""

import numpy as np

from partree.kernels.arrays import Floats, Ints, IntTable, NodeCounts, at
from partree.kernels.criteria import rows_in, score_split
from partree.kernels.jit import by_criterion, helper, inlined, kernel, kernel_by_criterion
from partree.kernels.members import Columns, Findings, Listed, Members, list_node, values_at
from partree.kernels.scoring import LEFT, RIGHT, Scoring, for_column
from partree.kernels.subset_room import SubsetRoom
from partree.kernels.subsets import best_subset, better_than_prefixes
from partree.kernels.sums.words import add_row

NO_SIDE = 2  # as a label, for a row whose primary value is missing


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
    """The merit is the gain over the rows whose value is known. Counts the rows of `subsets`.

    Where nodes have sums, a member's label is its row id.
    """
    n_listed, n_columns = 0, columns.places.size
    for node in range(members.starts.size - 1):
        floor = 0.0  # the best so far. Categories go first, so that it lets cuts be skipped
        for turn in range(2 * n_columns):
            column = turn % n_columns
            place, own = columns.places[column], for_column(scoring, column)
            if place < 0 or columns.has_codes[place] != (turn < n_columns):
                continue
            size = list_node(columns, place, members, node, known.size, listed)
            for label in range(known.size):
                known[label] = room.left[label] = 0
            for i in range(size):
                _add_listed(scoring, listed, i, known)
            if not columns.has_codes[place]:
                values = values_at(columns, place)
                merit, cut = _best_cut(listed, size, values, own, room.left, known, floor)
                out.merit[column, node], out.cut[column, node], floor = (
                    merit,
                    cut,
                    max(floor, merit),
                )
                continue
            n_codes = _fill_table(scoring, listed, size, room)
            merit = best_subset(room, n_codes, known, own) if n_codes > 1 else 0.0
            # rpart goes by the table's classes, not the node's. For numbers there are none.
            if n_codes > 1 and scoring.weights.size > 2:
                merit = better_than_prefixes(room, n_codes, known, own, merit)
            out.merit[column, node], out.cut[column, node], floor = merit, np.nan, max(floor, merit)
            for code in room.codes[:n_codes]:
                n_listed += _list(subsets[n_listed], column, node, code, room.branch[code])
                for label in range(known.size):
                    room.count_table[code, label] = 0
    return n_listed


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
    """Labels are sides. The merit is the weight that agrees, and extra is 1 for a reversed cut.

    If rows have weights, each must be listed by itself.
    """
    n_listed = 0
    for column in range(columns.places.size):
        place = columns.places[column]
        for node in range(larger_side.size if place >= 0 else 0):
            size = list_node(columns, place, members, node, NO_SIDE + 1, listed)
            if not columns.has_codes[place]:
                found = _agreeing_cut(listed, size, values_at(columns, place), has_weights)
                out.merit[column, node], out.cut[column, node], out.extra[column, node] = found
                continue
            lefts = rights = agreeing = 0.0
            for i in range(size):
                lefts += listed.weights[i] * (listed.labels[i] == LEFT)
                rights += listed.weights[i] * (listed.labels[i] == RIGHT)
                if (i + 1 == size or listed.keys[i + 1] != listed.keys[i]) and lefts + rights:
                    side = larger_side[node] if lefts == rights else int(rights > lefts)
                    n_listed += _list(subsets[n_listed], column, node, listed.keys[i], side)
                    agreeing += max(lefts, rights)
                    lefts = rights = 0.0
            out.merit[column, node], out.cut[column, node] = agreeing, np.nan
    return n_listed


@helper
def _best_cut(
    listed: Listed,
    size: int,
    values: Floats,
    scoring: Scoring,
    left: NodeCounts,
    known: NodeCounts,
    floor: float,
) -> tuple[float, float]:
    """A gain below `floor` may not be the best."""
    best, place, left_rows, rows = 0.0, -1, 0, rows_in(known)
    first_hopeful, rise = 0.0, _most_rise(scoring)
    for i in range(size - 1):
        _add_listed(scoring, listed, i, left)
        left_rows += int(listed.weights[i])
        if listed.keys[i] != listed.keys[i + 1] and left_rows >= first_hopeful:
            gain = score_split(scoring, left, known)
            if gain > best:
                best, place = gain, i
            if gain >= 0:
                first_hopeful = left_rows + (max(best, floor) - gain) / rise - 1e-9 * rows
    return best, _cut_after(listed, place, values)


@helper
def _agreeing_cut(
    listed: Listed, size: int, values: Floats, has_weights: bool
) -> tuple[float, float, float]:
    all_lefts = all_rights = lefts = rights = best = is_reversed = all_rows = rows = 0.0
    place = -1
    for i in range(size):
        all_lefts += listed.weights[i] * (listed.labels[i] == LEFT)
        all_rights += listed.weights[i] * (listed.labels[i] == RIGHT)
        all_rows += _rows_with_a_side(listed, i, has_weights)
    for i in range(size - 1):
        lefts += listed.weights[i] * (listed.labels[i] == LEFT)
        rights += listed.weights[i] * (listed.labels[i] == RIGHT)
        straight, crossed = lefts + all_rights - rights, rights + all_lefts - lefts
        rows += _rows_with_a_side(listed, i, has_weights)
        has_two_each_way = 2 <= rows <= all_rows - 2
        if (
            max(straight, crossed) > best
            and has_two_each_way
            and listed.keys[i] != listed.keys[i + 1]
        ):
            best, place, is_reversed = max(straight, crossed), i, 1.0 * (crossed > straight)
    return best, _cut_after(listed, place, values), is_reversed


@inlined
def _rows_with_a_side(listed: Listed, i: int, has_weights: bool) -> float:
    if listed.labels[i] == NO_SIDE:
        return 0.0
    return 1.0 if has_weights else float(listed.weights[i])


@inlined
def _cut_after(listed: Listed, place: int, values: Floats) -> float:
    """`x <= cut` is `x < midpoint`."""
    if place < 0:
        return 0.0
    low, high = values[listed.keys[place]], values[listed.keys[place + 1]]
    middle = (low + high) / 2
    return float(np.nextafter(middle if low < middle <= high else high, -np.inf))


@inlined
def _fill_table(scoring: Scoring, listed: Listed, size: int, room: SubsetRoom) -> int:
    n_codes = 0
    for i in range(size):
        n_codes += i == 0 or listed.keys[i] != listed.keys[i - 1]
        room.codes[n_codes - 1] = listed.keys[i]
        _add_listed(scoring, listed, i, room.count_table[listed.keys[i]])
    return n_codes


@inlined
def _list(row: Ints, column: int, node: int, code: int, branch: int) -> int:
    row[0], row[1], row[2], row[3] = column, node, code, branch
    return 1


@inlined
def _add_rows_of_a_class(scoring: Scoring, listed: Listed, i: int, counts: NodeCounts) -> None:
    counts[at(listed.labels[i])] += int(listed.weights[i])


@inlined
def _add_one_row(scoring: Scoring, listed: Listed, i: int, sums: NodeCounts) -> None:
    add_row(scoring.summed, listed.labels[i], sums)


@inlined
def _ginis_rise(scoring: Scoring) -> float:
    return 2.0


@inlined
def _any_rise(scoring: Scoring) -> float:
    return np.inf


_add_listed = by_criterion(_add_rows_of_a_class, _add_one_row)
_most_rise = by_criterion(_ginis_rise, _any_rise)  # of the gain, when one row crosses
