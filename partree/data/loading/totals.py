"""Notice a row of totals at the end of a table, which would outweigh all the others."""

from collections.abc import Iterable

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.schema import Target
from partree.data.targets.observations import Observations
from partree.errors import warn

_LEAST_TERMS = 10  # rows that are not zero. Fewer may add up to the last by chance
_TOLERANCE = 1e-5  # a total may be of numbers that were rounded later


def warn_of_totals(parts: Iterable[Observations], target: Target, comm: Communicator) -> None:
    """Collective. Warn if the last row's target, or else its weight, is the sum of all the others.

    `parts` has this rank's rows, in order.
    """
    if not target.numeric_columns:
        return
    name, role = next(iter(target.numeric_columns.items()))
    total = terms = rows = last = 0.0
    for part in parts:
        numbers = getattr(part, f"{role}s")
        if len(numbers):
            total, terms = total + numbers.sum(), terms + np.count_nonzero(numbers)
            rows, last = rows + len(numbers), numbers[-1]
    by_rank = comm.allgather(np.array([[total, terms, rows, last]]))[0]
    (total, terms), last = by_rank[:, :2].sum(axis=0), by_rank[by_rank[:, 2] > 0][-1, 3]
    if comm.rank == 0 and terms > _LEAST_TERMS and abs(total - 2 * last) < _TOLERANCE * abs(last):
        warn(
            f"the last row's {name!r} is {last:g}, which is the sum of all the others. If that is "
            "a row of totals, remove it"
        )
