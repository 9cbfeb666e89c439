"""Notice a row of totals at the end of a table, which would outweigh all the others."""

from collections.abc import Iterable

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.schema import Target
from partree.data.targets.observations import Observations
from partree.errors import warn

_LEAST_NONZERO_ROWS = 10  # fewer may add up to the last by chance
_TOLERANCE = 1e-5  # a total may be of numbers that were rounded later


def warn_of_totals(parts: Iterable[Observations], target: Target, comm: Communicator) -> None:
    """Collective. Warn if the last row is the sum of all the others, in one column.

    That is the target if it is numeric, and otherwise the weight. `parts` has this rank's rows,
    in order.
    """
    if not target.numeric_columns:
        return
    name, role = next(iter(target.numeric_columns.items()))
    total = nonzero = rows = last = 0.0
    for part in parts:
        numbers = getattr(part, f"{role}s")
        if len(numbers):
            total, nonzero = total + numbers.sum(), nonzero + np.count_nonzero(numbers)
            rows, last = rows + len(numbers), numbers[-1]
    totals, counts, sizes, lasts = comm.allgather(np.array([[total, nonzero, rows, last]]))[0].T
    last = lasts[sizes > 0][-1]  # the table's last row is on the last rank that has any
    others = totals.sum() - last
    is_sum = abs(others - last) < _TOLERANCE * abs(last)
    if comm.rank == 0 and is_sum and counts.sum() > _LEAST_NONZERO_ROWS:
        warn(
            f"the last row's {name!r} is {last:g}, which is the sum of all the others. If that is "
            "a row of totals, remove it"
        )
