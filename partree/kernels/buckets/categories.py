"""Search the categorical columns of count tables."""

from typing import NamedTuple

from partree.kernels.arrays import Counts, Ints, IntTable, Offsets
from partree.kernels.count_tables import list_codes, try_subsets
from partree.kernels.jit import kernel_by_criterion
from partree.kernels.scoring import Candidates, Scoring
from partree.kernels.subset_room import SubsetRoom


class Categories(NamedTuple):
    """The categorical columns. A node's table has a *slot*, a row of counts, for each category."""

    columns: Ints
    first_slot: Ints  # counted from the node's start
    n_codes: Ints
    node_starts: Offsets  # the slot at which each node's table starts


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
            counts = tables[first : first + categories.n_codes[place]]
            n_codes = list_codes(counts, room.codes)
            column = categories.columns[place]
            own_room = SubsetRoom(counts, *room[1:])  # with `counts` as its table
            found = try_subsets(
                own_room, n_codes, node, column, totals[node], scoring, best, members[n_members:]
            )
            n_own = found or n_own  # a better column writes over the node's members
        n_members += n_own
    return n_members
