"""A rank's rows as coded records. They are written once, and can serve many trees.

Each block of the shard is cut into one *piece* for each thread. The pieces of one block are a
*group*, which the threads work on at the same time. In memory there is one block, and so one group.

`__init__.py` defines records, codes and places, and coding.py defines segments.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, even_blocks
from partree.data.shard import LABELS, Shard
from partree.data.targets.rounding import amounts_table
from partree.engine.buckets.coding import SEGMENTS, choose_coding
from partree.kernels.arrays import Records
from partree.kernels.buckets.cells import cells_of
from partree.kernels.buckets.coding import (
    FIELDS_PER_WORD,
    FIRST_CODE_FIELD,
    MEMO_BITS,
    ROWS_AT_ONCE,
    CodingRoom,
    code_cuts,
    write_records,
)
from partree.storage.store import Block
from partree.threads import Workers
from partree.tree.splits import Splits


class Piece(NamedTuple):
    """A run of the rows of one of the shard's blocks. A record's row id counts from its start."""

    block: Block
    start: int
    stop: int
    row_numbers: range  # among all ranks' rows

    def column(self, place: int) -> NDArray[Any]:
        """Read the piece's part of one of the shard's columns, or of LABELS or OPEN_NODES."""
        return self.block.read(place, self.start, self.stop)


def record_fields(columns: int, amounts: int) -> int:
    """Return the 16-bit fields in a record: id, label and codes in whole words, then amounts."""
    return (-(-(FIRST_CODE_FIELD + columns) // FIELDS_PER_WORD) + amounts) * FIELDS_PER_WORD


class CodedTable:
    """The records of each piece, and the coding that made them."""

    def __init__(self, shard: Shard, comm: Communicator, workers: Workers) -> None:
        """Collective. Choose the coding, and write every piece's records."""
        self.shard = shard
        self.workers = workers
        self.coding = choose_coding(shard, comm)
        #: Each column's place, or -1 if it is not coded. A last -1 serves a leaf's column of -1.
        self.place_of = np.full(len(shard.schema.columns) + 1, -1, np.int32)
        self.place_of[self.coding.columns] = np.arange(len(self.coding.columns))
        firsts = accumulate(shard.block_rows, initial=shard.first_row)
        self.pieces = [
            Piece(block, start, stop, range(first + start, first + stop))
            for block, rows, first in zip(shard.blocks, shard.block_rows, firsts, strict=False)
            for start, stop in pairwise(even_blocks(rows, workers.count).tolist())
        ]
        self.records: list[Block] = []  # by piece
        # A segment is mixed if it may have several values. An even column's are not checked.
        is_mixed = (self.coding.even_slope[:, None] > 0).repeat(SEGMENTS, axis=1).astype(np.uint8)
        for group in self.groups():
            places = [*self.coding.columns.tolist(), LABELS]
            loaded = [self.columns_of(piece, places) for piece in group]
            for records, own_mixed in workers.map(self._coded, loaded):
                self.records.append(shard.store.keep(records))
                is_mixed |= own_mixed
        #: (numeric places, segments): the one value that each segment has on all ranks, or NaN.
        self.values = np.where(comm.allreduce(is_mixed, "max"), np.nan, self.coding.edges[:, 1:])

    @property
    def n_numeric(self) -> int:
        return len(self.coding.edges)

    @property
    def untabled_columns(self) -> list[int]:
        """The categorical columns that are too large for codes in records, or slots in tables."""
        return list(np.flatnonzero(self.place_of[:-1] < 0).tolist())

    def codes_of_cuts(self, splits: Splits) -> NDArray[np.int32]:
        """Return the code of each split's cut, or the missing code if the split has no cut."""
        codes = np.empty(len(splits), np.int32)
        code_cuts(self.coding, self.place_of[splits.column], splits.cut, codes)
        return codes

    def groups(self) -> Iterator[range]:
        """Yield the numbers of each group's pieces."""
        step = self.workers.count
        return (range(start, start + step) for start in range(0, len(self.pieces), step))

    def columns_of(self, piece: int, wanted: list[int]) -> dict[int, NDArray[Any]]:
        return {column: self.pieces[piece].column(column) for column in wanted}

    def _coded(self, columns: dict[int, NDArray[Any]]) -> tuple[Records, NDArray[np.uint8]]:
        """Encode one piece's rows. `columns` has their cells by column, and gives up its LABELS.

        Return the records, and a mask of the segments (the ranges into which coding divides each
        numeric column) in which the piece has a value below the segment's upper edge.
        """
        labels = columns.pop(LABELS)
        amounts = amounts_table(labels)  # each row's target and weight as integers, if it has those
        if amounts.shape[1]:
            labels = np.empty(0, np.int32)  # the amounts hold the target, so no label is written
        width = record_fields(len(self.coding.columns), amounts.shape[1])
        records = np.empty((len(amounts), width), np.uint16)
        is_mixed = np.zeros((self.n_numeric, SEGMENTS), np.uint8)
        values, memo_shape = np.empty(ROWS_AT_ONCE), (self.n_numeric, 1 << MEMO_BITS)
        room = CodingRoom(  # working memory, with a cache of recent values' codes
            values=values,
            bits=values.view(np.int64),
            codes=np.empty(ROWS_AT_ONCE, np.int32),
            misses=np.empty((2, ROWS_AT_ONCE), np.int32),
            memo_bits=np.zeros(memo_shape, np.int64),
            memo_codes=np.zeros(memo_shape, np.int32),
        )
        out = (records, records.view(np.int64), is_mixed)
        write_records(self.coding, cells_of(columns), labels, amounts, room, *out)
        return records, is_mixed
