"""Find and encode the columns that have few enough values to be counted in place of sorted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.kernels.coding import HASH_SLOTS, code_values, store_codes
from partree.kernels.counted import Counted

_MOST_CELLS = 1024  # of one column's table, which even the smallest node must read through


def most_counted_values(classes: int) -> int:
    return min(_MOST_CELLS // classes, 256)


def encode_counted(schema: Schema, columns: Sequence[NDArray[Any]], comm: Communicator) -> Counted:
    """Collective."""
    most = most_counted_values(len(schema.target.classes))
    found = {}
    for index, (column, local) in enumerate(zip(schema.columns, columns, strict=True)):
        if not column.is_categorical:
            codes, distinct = np.empty(len(local), np.uint8), np.empty(most)
            count = code_values(local, np.full(HASH_SLOTS, -1, np.int32), distinct, codes)
            if count >= 0:
                found[index] = (codes, distinct[:count])
    own = {index: distinct.tobytes() for index, (_, distinct) in found.items()}
    by_rank = comm.allgather_messages(own, dict[int, bytes])

    values = {}
    for index, column in enumerate(schema.columns):
        if column.is_categorical:
            values[index] = np.arange(min(column.n_codes, most + 1), dtype=np.float64)
        elif all(index in each for each in by_rank):
            values[index] = np.unique(np.frombuffer(b"".join(each[index] for each in by_rank)))
    values = {index: each for index, each in values.items() if len(each) <= most}

    table = np.empty((len(columns[0]), len(values)), np.uint8)
    for place, (index, in_order) in enumerate(values.items()):
        codes, distinct = found.pop(index, None) or (columns[index].astype(np.uint8), in_order)
        store_codes(codes, np.searchsorted(in_order, distinct).astype(np.uint8), place, table)
    return Counted(
        np.array(list(values), np.int32),
        np.array([schema.columns[index].is_categorical for index in values], bool),
        starts_of(list(map(len, values.values()))).astype(np.int32),
        np.concatenate([np.empty(0), *values.values()]),
        table,
    )


def listed_columns(schema: Schema, counted: Counted) -> list[int]:
    return sorted(set(range(len(schema.columns))) - set(counted.columns.tolist()))
