"""What `auto` sends: count tables, the cells that it refines, and the rows of small subtrees.

A *slot* is one row of a count table. docs/costs.md has each term of these formulas, and the
glossary of docs/architecture.md defines buckets and codes.
"""

from collections.abc import Iterator

from partree.engine.buckets import coding
from partree.engine.buckets.plans import most_buckets
from partree.engine.buckets.refining import CELL_BYTES, LIVE
from partree.kernels.buckets.coding import NUMBER_SEGMENTS
from partree.kernels.entries import most_keys, packing_for
from partree.lab.costs.collectives import Collectives, Cost
from partree.lab.costs.lists import Lists
from partree.lab.shape import CountingShape, RoundShape, Shape


def auto_costs(shape: Shape, mpi: Collectives) -> Iterator[Cost]:
    yield from _counting(shape, shape.counting, mpi) if shape.counting else _listing(shape, mpi)
    if subtrees := shape.subtrees:
        row_bytes = 8 + sum(column.value_bytes for column in shape.columns)
        moved = row_bytes * subtrees.rows * mpi.remote
        yield Cost("subtrees", None, *mpi.alltoall(moved, len(shape.columns) + 2))
        by_node = [size * subtrees.nodes for size in (4, 4, 8, 4, 4, 4 * shape.classes)]
        for joined in (8 * mpi.ranks, 0, *by_node, *[4 * subtrees.subset_codes] * 2):
            yield Cost("subtrees", None, *mpi.allgather(joined))


def _counting(shape: Shape, counting: CountingShape, mpi: Collectives) -> Iterator[Cost]:
    """Yield the costs of agreeing on the codes, and of each level's count tables and refining."""
    numeric, classes = sum(not column.n_codes for column in shape.columns), shape.classes
    yield Cost("setup", None, *mpi.allreduce(4 * classes))
    if shape.levels:
        sample = mpi.gather(8 * numeric * min(shape.rows, coding.SAMPLE_ROWS))
        edges = mpi.broadcast(8 * numeric * NUMBER_SEGMENTS)
        for call in (sample, edges, mpi.allreduce(numeric * coding.SEGMENTS)):
            yield Cost("setup", None, *call)
    codes = [column.n_codes for column in shape.columns]
    untabled = [i for i, n_codes in enumerate(codes) if not coding.is_tabled(n_codes, classes)]
    yield from Lists(shape, mpi, "rows", untabled).finding()
    # The shape may be from a run on fewer ranks, whose tables were finer.
    most_slots = numeric * (most_buckets(mpi.ranks) + 2) + sum(codes)
    for depth, (level, work) in enumerate(zip(shape.levels, counting.levels, strict=False)):
        calls = [_tables(min(work.slots, most_slots * level.nodes), classes, mpi)]
        if numeric:
            calls.append(mpi.allgather(4 * numeric * level.nodes))
        calls += [call for each in work.rounds for call in _round(each, classes, mpi)]
        yield from (Cost("find", depth, *call) for call in calls)


def _round(work: RoundShape, classes: int, mpi: Collectives) -> Iterator[tuple[float, float]]:
    """Yield the calls of one round of refining the buckets that may hold the best cut."""
    yield mpi.allgather(LIVE.itemsize * work.live_buckets)
    if work.sorted_cells:
        yield mpi.alltoall(CELL_BYTES * work.sorted_cells * mpi.remote, 2)
    if work.parted_buckets:
        yield mpi.allreduce(16 * work.parted_buckets)
        yield _tables(work.slots, classes, mpi)


def _tables(slots: float, classes: int, mpi: Collectives) -> tuple[float, float]:
    """Return the cost of sending count tables with so many slots to the ranks that add them up."""
    return mpi.alltoall_of_known_sizes(4 * classes * slots * mpi.peers)


def _listing(shape: Shape, mpi: Collectives) -> Iterator[Cost]:
    """Yield the costs of a stored shape with no `counting`: one that has attribute lists."""
    listed = [index for index, column in enumerate(shape.columns) if not column.counted_values]
    is_balanced = -len(listed) % mpi.ranks <= 0.1 * len(listed)
    are_whole = is_balanced and shape.rows <= most_keys(packing_for(shape.rows, shape.classes))
    lists = Lists(shape, mpi, shape.layout or ("columns" if are_whole else "rows"), listed)
    values = sum(8 * each.counted_values for each in shape.columns if not each.n_codes)
    yield Cost("setup", None, *mpi.allgather(values * mpi.ranks))
    if shape.levels:
        yield from lists.dealing(with_labels=True)
        yield from lists.finding()
    slots = sum(column.counted_values for column in shape.columns)
    for depth, level in enumerate(shape.levels):
        yield Cost("find", depth, *_tables(slots * level.nodes, shape.classes, mpi))
        if level.going_on_rows:
            as_bits, as_ids = mpi.allreduce(shape.rows / 8), mpi.allgather(4 * level.smaller_rows)
            yield Cost("apply", depth, *min(as_bits, as_ids))
