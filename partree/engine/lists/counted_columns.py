"""Find and encode the columns that have few enough values to be counted in place of sorted.

Such a *counted* column needs no attribute list. Each of its values has a one-byte code, and a slot
in every node's count table. The other columns are *listed*. RainForest and the subtree builder use
this. The counting engine in buckets/ has a coding of its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.data.shard import Shard
from partree.kernels.coding import HASH_SIZE, code_values, store_codes
from partree.kernels.counted import Counted

Columns = Sequence[NDArray[Any]]
Coded = tuple[NDArray[np.uint8], NDArray[np.float64]]  # each row's code, and each code's value

MOST_COUNTED_VALUES = 256  # so that a code is one byte
_MOST_CELLS = 1024  # of one column's table, which even the smallest node must read through


def most_counted_values(count_cells: int) -> int:
    """Return the most values that a counted column may have. See `Shard.count_cells`."""
    return min(_MOST_CELLS // count_cells, MOST_COUNTED_VALUES)


def encode_counted(schema: Schema, columns: Columns, count_cells: int) -> Counted:
    """Choose the counted columns among these, and code their rows. It sends nothing."""
    most = most_counted_values(count_cells)
    coded = _code_columns(columns, _numeric(schema), most)
    found = {index: distinct for index, (_, distinct) in coded.items()}
    return _with_codes(_agree(schema, found, most, Communicator()), columns, coded)


def find_counted(shard: Shard, comm: Communicator) -> Counted:
    """Collective. Choose the counted columns of the whole table, and list their values.

    The result has no rows' codes. `with_codes` adds those of some rows.
    """
    most, found = most_counted_values(shard.n_classes), {}
    for index in _numeric(shard.schema):
        distinct = np.empty(0)
        for block in shard.blocks:
            coded = _code(block.read(index), most)
            if coded is None or len(distinct := np.union1d(distinct, coded[1])) > most:
                break
        else:
            found[index] = distinct
    return _agree(shard.schema, found, most, comm)


def with_codes(counted: Counted, schema: Schema, columns: Columns) -> Counted:
    """Add these rows' codes to the result of `find_counted`."""
    numeric = counted.columns[~counted.is_categorical].tolist()
    most = most_counted_values(len(schema.target.classes))
    return _with_codes(counted, columns, _code_columns(columns, numeric, most))


def _numeric(schema: Schema) -> list[int]:
    return [index for index, column in enumerate(schema.columns) if not column.is_categorical]


def _code_columns(columns: Columns, indices: list[int], most: int) -> dict[int, Coded]:
    """Code the columns at `indices`, and leave out those with more than `most` values."""
    return {index: coded for index in indices if (coded := _code(columns[index], most))}


def _code(values: NDArray[Any], most: int) -> Coded | None:
    """Number distinct values in the order they occur. Returns None if there are over `most`."""
    codes, distinct = np.empty(len(values), np.uint8), np.empty(most)
    count = code_values(values, np.full(HASH_SIZE, -1, np.int32), distinct, codes)
    return (codes, distinct[:count]) if count >= 0 else None


def _agree(
    schema: Schema, found: dict[int, NDArray[np.float64]], most: int, comm: Communicator
) -> Counted:
    """Collective. Choose the columns that have at most `most` values over all ranks.

    `found` has this rank's distinct values, for each numeric column in which it has few enough.
    """
    own = {index: distinct.tobytes() for index, distinct in found.items()}
    by_rank = comm.allgather_messages(own, dict[int, bytes])
    values = {}
    for index, column in enumerate(schema.columns):
        if column.is_categorical:
            values[index] = np.arange(min(column.n_codes, most + 1), dtype=np.float64)
        elif all(index in each for each in by_rank):
            values[index] = np.unique(np.frombuffer(b"".join(each[index] for each in by_rank)))
    values = {index: each for index, each in values.items() if len(each) <= most}
    for index in values.keys() & set(_numeric(schema)):  # each ends with a slot for missing
        values[index] = np.union1d(values[index], np.nan)
    return Counted(
        np.array(list(values), np.int32),
        np.array([schema.columns[index].is_categorical for index in values], bool),
        starts_of(list(map(len, values.values()))).astype(np.int32),
        np.concatenate([np.empty(0), *values.values()]),
        np.empty((0, len(values)), np.uint8),
    )


def _with_codes(counted: Counted, columns: Columns, coded: dict[int, Coded]) -> Counted:
    """Fill in `counted.codes`, by renumbering `coded` to follow the order of `counted.values`.

    `coded` has the numeric columns, and is emptied on the way. A categorical cell is its own code.
    """
    table = np.empty((len(columns[0]), len(counted.columns)), np.uint8)
    for place, index in enumerate(counted.columns.tolist()):
        in_order = counted.values[slice(*counted.first_slots[place : place + 2])]
        codes, distinct = coded.pop(index, None) or (columns[index].astype(np.uint8), in_order)
        store_codes(codes, np.searchsorted(in_order, distinct).astype(np.uint8), place, table)
    return counted._replace(codes=table)


def listed_columns(schema: Schema, counted: Counted) -> list[int]:
    """Return the columns that are not counted, and so need attribute lists."""
    return sorted(set(range(len(schema.columns))) - set(counted.columns.tolist()))
