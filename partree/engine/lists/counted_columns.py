"""Find and encode the columns that have few enough values to be counted in place of sorted."""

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
Coded = tuple[NDArray[np.uint8], NDArray[np.float64]]  # codes, and the values by code

MOST_COUNTED_VALUES = 256  # so that a code is one byte
_MOST_CELLS = 1024  # of one column's table, which even the smallest node must read through


def most_counted_values(count_cells: int) -> int:
    return min(_MOST_CELLS // count_cells, MOST_COUNTED_VALUES)


def encode_counted(schema: Schema, columns: Columns, count_cells: int) -> Counted:
    """For rows that are in memory, on this rank alone. `count_cells` is as `Shard` has it."""
    most = most_counted_values(count_cells)
    coded = _code_columns(columns, _numeric(schema), most)
    found = {index: distinct for index, (_, distinct) in coded.items()}
    return _with_codes(_agree(schema, found, most, Communicator()), columns, coded)


def find_counted(shard: Shard, comm: Communicator) -> Counted:
    """Collective. Without any rows' codes, which `with_codes` adds."""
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
    numeric = counted.columns[~counted.is_categorical].tolist()
    most = most_counted_values(len(schema.target.classes))
    return _with_codes(counted, columns, _code_columns(columns, numeric, most))


def _numeric(schema: Schema) -> list[int]:
    return [index for index, column in enumerate(schema.columns) if not column.is_categorical]


def _code_columns(columns: Columns, indices: list[int], most: int) -> dict[int, Coded]:
    return {index: coded for index in indices if (coded := _code(columns[index], most))}


def _code(values: NDArray[Any], most: int) -> Coded | None:
    codes, distinct = np.empty(len(values), np.uint8), np.empty(most)
    count = code_values(values, np.full(HASH_SIZE, -1, np.int32), distinct, codes)
    return (codes, distinct[:count]) if count >= 0 else None


def _agree(
    schema: Schema, found: dict[int, NDArray[np.float64]], most: int, comm: Communicator
) -> Counted:
    own = {index: distinct.tobytes() for index, distinct in found.items()}
    by_rank = comm.allgather_messages(own, dict[int, bytes])
    values = {}
    for index, column in enumerate(schema.columns):
        if column.is_categorical:
            values[index] = np.arange(min(column.n_codes, most + 1), dtype=np.float64)
        elif all(index in each for each in by_rank):
            values[index] = np.unique(np.frombuffer(b"".join(each[index] for each in by_rank)))
    values = {index: each for index, each in values.items() if len(each) <= most}
    for index in values.keys() & set(_numeric(schema)):
        values[index] = np.union1d(values[index], np.nan)
    return Counted(
        np.array(list(values), np.int32),
        np.array([schema.columns[index].is_categorical for index in values], bool),
        starts_of(list(map(len, values.values()))).astype(np.int32),
        np.concatenate([np.empty(0), *values.values()]),
        np.empty((0, len(values)), np.uint8),
    )


def _with_codes(counted: Counted, columns: Columns, coded: dict[int, Coded]) -> Counted:
    table = np.empty((len(columns[0]), len(counted.columns)), np.uint8)
    for place, index in enumerate(counted.columns.tolist()):
        in_order = counted.values[slice(*counted.first_slots[place : place + 2])]
        codes, distinct = coded.pop(index, None) or (columns[index].astype(np.uint8), in_order)
        store_codes(codes, np.searchsorted(in_order, distinct).astype(np.uint8), place, table)
    return counted._replace(codes=table)


def listed_columns(schema: Schema, counted: Counted) -> list[int]:
    return sorted(set(range(len(schema.columns))) - set(counted.columns.tolist()))
