"""Search the categorical columns of count tables."""

from typing import NamedTuple

from partree.kernels.arrays import Counts, Ints, IntTable, Offsets
from partree.kernels.count_tables import try_subsets
from partree.kernels.criteria import rows_in
from partree.kernels.jit import kernel_by_criterion
from partree.kernels.scoring import Candidates, Scoring
from partree.kernels.subset_room import SubsetRoom


class Categories(NamedTuple):
    """Each node's table has a slot for each code of each of these columns."""

    columns: Ints
    first_slot: Ints  # counted from the node's start
    n_codes: Ints
    node_starts: Offsets


@kernel_by_criterion
def search_categories(
    categories: Categories,
    tables: Counts,
    first_node: int,
    stop_node: int,
    totals: Counts,
    scoring: Scoring,
    room: SubsetRoom,
    best: Candidates,
    members: IntTable,
) -> int:
    """Improve `best`. Each node's best subset adds rows of (node, code, branch) to `members`.

    Returns the number of those rows.
    """
    n_members = 0
    for node in range(first_node, stop_node):
        n_own = 0
        for place in range(categories.columns.size):
            first = categories.node_starts[node] + categories.first_slot[place]
            counts, n_codes = tables[first : first + categories.n_codes[place]], 0
            for code in range(counts.shape[0]):
                room.codes[n_codes] = code
                n_codes += rows_in(counts[code]) > 0
            own, column = SubsetRoom(counts, *room[1:]), categories.columns[place]
            found = try_subsets(
                own, n_codes, node, column, totals[node], scoring, best, members[n_members:]
            )
            n_own = found or n_own
        n_members += n_own
    return n_members
