"""One formula for each algorithm: from a run's `Shape` to the cost of each of its calls.

docs/costs.md explains each term. The numbers are bytes: 4 for a row id or a count, 8 for a pair.
"""

from collections.abc import Callable, Iterator

from partree.lab.costs.auto import auto_costs
from partree.lab.costs.collectives import Collectives, Cost
from partree.lab.costs.lists import Lists
from partree.lab.shape import Shape
from partree.options import Options
from partree.pruning.methods import closes_early


def has_formula(options: Options) -> bool:
    """Tell whether a formula covers a run with these options.

    None covers a forest, weights, a numeric target, a tree whose nodes are closed early, or pruning
    that sends messages.
    """
    sends = options.folds or options.validation or options.rules
    return options.algorithm in FORMULAS and not (
        closes_early(options) or sends or options.has_sums or options.trees
    )


def predict(algorithm: str, shape: Shape, ranks: int) -> list[Cost]:
    return list(FORMULAS[algorithm](shape, Collectives(ranks))) if ranks > 1 else []


def predicted_bytes(algorithm: str, shape: Shape, ranks: int) -> float:
    return sum(cost.bytes for cost in predict(algorithm, shape, ranks))


def _all_lists(shape: Shape, mpi: Collectives) -> Lists:
    return Lists(shape, mpi, shape.layout or "rows", range(len(shape.columns)))


def _sprint(shape: Shape, mpi: Collectives) -> Iterator[Cost]:
    lists = _all_lists(shape, mpi)
    yield from lists.dealing(with_labels=True)
    yield from lists.finding()
    for depth, level in enumerate(shape.levels[:-1]):
        yield Cost("apply", depth, *mpi.allgather(4 * level.smaller_rows))


def _sliq_r(shape: Shape, mpi: Collectives) -> Iterator[Cost]:
    lists = _all_lists(shape, mpi)
    yield from lists.dealing(with_labels=False)
    yield Cost("setup", None, *mpi.allgather(4 * shape.rows))
    yield from lists.finding()
    for depth, level in enumerate(shape.levels[:-1]):
        yield Cost("apply", depth, *mpi.allgather(8 * sum(rows for _, rows in level.split_rows)))


def _sliq_d(shape: Shape, mpi: Collectives) -> Iterator[Cost]:
    lists = _all_lists(shape, mpi)
    yield from lists.dealing(with_labels=False)
    yield from lists.finding()
    for depth in range(len(shape.levels)):
        listed = shape.levels[max(depth - 1, 0)].rows  # an entry goes once it is found closed
        asked = listed * sum(lists.crossing.values())
        yield Cost("lookup", depth, *lists.in_rounds(8 * asked, lists.rounds, trips=2))
    for depth, level in enumerate(shape.levels[:-1]):
        updates = sum(rows * lists.crossing[column] for column, rows in level.split_rows)
        yield Cost("apply", depth, *mpi.alltoall(8 * updates))


def _scalparc(shape: Shape, mpi: Collectives) -> Iterator[Cost]:
    lists = _all_lists(shape, mpi)
    yield from lists.dealing(with_labels=True)
    yield from lists.finding()
    for depth, level in enumerate(shape.levels[:-1]):
        updated = sum(rows * lists.crossing[column] for column, rows in level.going_on_rows)
        asked = (
            sum(rows for _, rows in level.going_on_rows) * sum(lists.crossing.values()) - updated
        )
        winners = sum(not shape.columns[column].n_codes for column, _ in level.split_rows)
        rounds = lists.rounds if lists.are_whole else winners
        yield Cost("apply", depth, *lists.in_rounds(8 * updated, rounds, trips=1))
        yield Cost("lookup", depth, *lists.in_rounds(8 * asked, lists.rounds, trips=2))


def _id3(shape: Shape, mpi: Collectives) -> Iterator[Cost]:
    """Yield an upper bound, with every table dense and every bisection as long as it can be."""
    binned = [column.n_codes for column in shape.columns if column.is_binned]
    if binned:
        questions = len(binned) * (shape.bins - 1)
        for size, steps in (mpi.broadcast(8 * questions), mpi.gather(4 * questions * mpi.ranks)):
            yield Cost("setup", None, _BISECTION_ROUNDS * size, _BISECTION_ROUNDS * steps)
        yield Cost("setup", None, *mpi.broadcast(9 * questions + 3 * len(binned) + 3))
    yield Cost("setup", None, *mpi.gather(4 * shape.classes * mpi.ranks))
    yield Cost("setup", None, *mpi.broadcast(4))
    cells = shape.classes * sum(column.n_codes for column in shape.columns)
    for depth, level in enumerate(shape.levels):
        yield Cost("find", depth, *mpi.gather(4 * (1 + cells) * level.nodes * mpi.ranks))
        yield Cost("apply", depth, *mpi.broadcast(8 * level.nodes + 4 * level.subset_codes))
    branches = sum(level.subset_codes for level in shape.levels)
    tree_bytes = (29 + 4 * shape.classes) * (1 + branches) + 8 * branches
    yield Cost("share", None, *mpi.broadcast(tree_bytes + 80))


_BISECTION_ROUNDS = 2 * 64 + 4
BOUNDS = {"id3"}  # whose formulas give the most that can be sent
FORMULAS: dict[str, Callable[[Shape, Collectives], Iterator[Cost]]] = {
    "auto": auto_costs,
    "sliq-r": _sliq_r,
    "sliq-d": _sliq_d,
    "sprint": _sprint,
    "scalparc": _scalparc,
    "id3": _id3,
}
