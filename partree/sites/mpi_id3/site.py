"""A site: it counts its rows, and follows the coordinator's choices. It never sees the tree.

kernels/multiway.py defines a count table's slots, and how it is packed.
"""

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, Sizes
from partree.data.bins import bin_codes
from partree.data.schema import Schema
from partree.data.shard import LABELS, Shard
from partree.errors import InputError
from partree.kernels import multiway
from partree.kernels.arrays import Ints
from partree.kernels.multiway import RowsByNode, RowSlots
from partree.sites.id3_tree import table_for
from partree.sites.mpi_id3 import messages

_BLOCK_ROWS = 2**12  # transposed at once, so that they stay in cache
_NOTHING = np.empty(0, np.int32)  # what a site passes to a broadcast, to give its dtype


class Site:
    """One rank's rows. The coordinator has a `Site` too, which is empty in a run at sites."""

    def __init__(self, shard: Shard, schema: Schema, comm: Communicator) -> None:
        self._schema = schema
        self._comm = comm
        self._table = table_for(schema)
        self._child_of = np.full(len(self._table.counts), -1, np.int32)
        size = shard.own_rows
        self._row_slots = _slots_by_row(shard, schema, self._table.first_slots)
        self._rows = RowsByNode(
            shard.read(LABELS), np.arange(size, dtype=np.int32), np.array([0, size])
        )

    def send_class_counts(self) -> NDArray[np.int32]:
        """Collective. Send the root's class counts. Only the coordinator gets their sum."""
        classes = self._schema.target.classes
        counts = np.bincount(self._rows.labels, minlength=len(classes)).astype(np.int32)
        with self._comm.sending(
            "class counts", lambda sent: dict(zip(classes, sent[0].tolist(), strict=True))
        ):
            return np.asarray(self._comm.gather(counts[np.newaxis])[0].sum(axis=0), np.int32)

    def send_tables(self) -> tuple[Ints, Sizes]:
        """Collective. Send every open node's packed table. Only the coordinator gets them all."""
        most_pairs = np.diff(self._rows.starts) * len(self._schema.columns)
        most_words = 1 + np.minimum(2 * most_pairs, self._table.counts.size)  # by node
        room = np.empty(most_words.sum() + 2, np.int32)  # the kernel needs two to spare
        words = room[: multiway.count_and_pack(self._row_slots, self._rows, self._table, room)]
        with self._comm.sending(
            "count tables", lambda sent: messages.spell_out_tables(sent, self._schema)
        ):
            return self._comm.gather(words)

    def follow(self, words: Ints) -> None:
        """Move the rows to the open children that these packed choices name."""
        choices = messages.unpack_choices(words, len(self._rows.starts) - 1)
        order = np.empty(self._rows.starts[-1], np.int32)
        starts = np.zeros(len(choices.codes) + 1, np.int64)
        first_slots = self._table.first_slots
        multiway.follow_choices(
            self._row_slots, self._rows, choices, first_slots, self._child_of, order, starts
        )
        self._rows = self._rows._replace(order=order, starts=starts)

    def serve(self) -> None:
        """Collective. Count and follow until the tree is finished. All but rank 0 call this."""
        comm, level = self._comm, 0
        with comm.meter.phase("setup"):
            self.send_class_counts()
            goes_on = len(comm.broadcast(_NOTHING)) > 0  # unless the root is a leaf
        while goes_on:
            with comm.meter.phase("find", level):
                self.send_tables()
            with comm.meter.phase("apply", level):
                choices = comm.broadcast(_NOTHING)
                if len(choices) == len(messages.REFUSED):
                    raise InputError(comm.broadcast_message(None, str))
                if goes_on := len(choices) > 0:
                    self.follow(choices)
            level += 1


def _slots_by_row(shard: Shard, schema: Schema, first_slots: Ints) -> RowSlots:
    """The slot of each row's value in each column, as (rows, columns)."""
    pairs = zip(schema.columns, shard.whole().columns, strict=True)
    codes = [own if column.is_categorical else bin_codes(own, column) for column, own in pairs]
    width = np.uint16 if first_slots[-1] <= 2**16 else np.int32
    slots = np.empty((shard.own_rows, len(codes)), width)
    for start in range(0, len(slots), _BLOCK_ROWS):
        block = np.array([each[start : start + _BLOCK_ROWS] for each in codes])
        block += first_slots[:-1, np.newaxis]
        slots[start : start + _BLOCK_ROWS] = block.T
    return slots
