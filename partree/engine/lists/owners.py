"""Reach the ranks that own rows, in one batch for each."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, Sizes, starts_of
from partree.kernels import dealing
from partree.kernels.arrays import Ints


class RowOwners:
    """Both methods are collective."""

    def __init__(
        self, first_rows: Sizes, comm: Communicator, by: Literal["point-to-point", "all-to-all"]
    ) -> None:
        self._exchange = comm.alltoall if by == "all-to-all" else comm.send_batches
        self._first_rows = first_rows
        self._comm = comm

    def tell(self, pairs: Ints) -> Ints:
        """Send each (row id, value) to the row's owner. Returns those for this rank's rows."""
        order, sizes = self._by_owner(pairs[:, 0].copy())
        return self._exchange(pairs.take(order, axis=0), sizes)[0]

    def ask(self, rows: Ints, answer: Callable[[Ints], Ints]) -> Ints:
        """The owners' answers about `rows`. While it waits, a rank answers the others."""
        if self._comm.size == 1:
            return answer(rows)
        order, sizes = self._by_owner(rows)
        requests, request_sizes = self._exchange(rows.take(order), sizes)
        replies, _ = self._exchange(answer(requests), request_sizes, incoming=sizes)
        answers = np.empty_like(rows)
        answers[order] = replies
        return answers

    def _by_owner(self, rows: Ints) -> tuple[NDArray[np.int64], Sizes]:
        owners, sizes = np.empty_like(rows), np.zeros(self._comm.size, np.int64)
        dealing.find_owners(rows, self._first_rows, owners, sizes)
        order = np.empty(len(rows), np.int64)
        dealing.dealing_order(owners, starts_of(sizes), order)
        return order, sizes
