"""Send messages about rows to their *owners*: the ranks that loaded them, and keep their state."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, Sizes, starts_of
from partree.kernels import dealing
from partree.kernels.arrays import Ints


class RowOwners:
    """Groups messages into one batch for each owner. `first_rows` says where each rank's start."""

    def __init__(
        self, first_rows: Sizes, comm: Communicator, by: Literal["point-to-point", "all-to-all"]
    ) -> None:
        self._exchange = comm.alltoall if by == "all-to-all" else comm.send_batches
        self._first_rows = first_rows
        self._comm = comm

    def tell(self, pairs: Ints) -> Ints:
        """Collective. Send each (row id, value) to the row's owner. Returns those that arrive."""
        order, sizes = self._by_owner(pairs[:, 0].copy())
        return self._exchange(pairs.take(order, axis=0), sizes)[0]

    def ask(self, rows: Ints, answer: Callable[[Ints], Ints]) -> Ints:
        """Collective. Return the owners' answers about `rows`, in the same order.

        `answer` is called once, with the row ids that all ranks have asked this one about.
        """
        if self._comm.size == 1:
            return answer(rows)
        order, sizes = self._by_owner(rows)
        requests, request_sizes = self._exchange(rows.take(order), sizes)
        replies, _ = self._exchange(answer(requests), request_sizes, incoming=sizes)
        answers = np.empty_like(rows)
        answers[order] = replies
        return answers

    def _by_owner(self, rows: Ints) -> tuple[NDArray[np.int64], Sizes]:
        """Return the stable order that groups `rows` by owner, and how many each owner has."""
        owners, sizes = np.empty_like(rows), np.zeros(self._comm.size, np.int64)
        dealing.find_owners(rows, self._first_rows, owners, sizes)
        order = np.empty(len(rows), np.int64)
        dealing.dealing_order(owners, starts_of(sizes), order)
        return order, sizes
