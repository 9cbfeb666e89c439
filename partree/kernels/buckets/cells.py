"""Read single cells of a table's columns where they lie, whatever their dtypes.

numba has no list of arrays of mixed dtypes, and a copy into one matrix would double the memory.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import config, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from partree.kernels.arrays import Floats, Offsets, at
from partree.kernels.jit import inlined

_KINDS = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int32))
_FLOAT32, _FLOAT64 = 0, 1
_CHECKS_BOUNDS = bool(config.BOUNDSCHECK)  # numba checks arrays, but not pointers


class Cells(NamedTuple):
    """Where each column lies in memory, by the column's number.

    It holds no reference to the columns, so the caller must keep them alive.
    """

    addresses: Offsets
    lengths: Offsets
    kinds: Offsets  # the dtype, as an index in _KINDS


def cells_of(columns: Mapping[int, NDArray[Any]]) -> Cells:
    """Describe columns, which are given by their numbers. One that is not given has no cells."""
    facts = np.zeros((3, max(columns, default=0) + 1), np.int64)
    for number, column in columns.items():
        assert column.flags.c_contiguous
        facts[:, number] = column.ctypes.data, len(column), _KINDS.index(column.dtype)
    return Cells(*facts)


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any, dtype: Any) -> Any:
    """Turn an address into a pointer to items of `dtype`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(dtype.instance_type)(address, dtype), generate


@inlined
def cell_at(cells: Cells, column: int, row: int) -> float:
    if _CHECKS_BOUNDS and not 0 <= row < cells.lengths[column]:
        raise IndexError
    address, kind = cells.addresses[at(column)], cells.kinds[at(column)]
    if kind == _FLOAT32:
        return float(_pointer(address, np.float32)[row])
    if kind == _FLOAT64:
        return float(_pointer(address, np.float64)[row])
    return float(_pointer(address, np.int32)[row])


@inlined
def read_cells(cells: Cells, column: int, start: int, out: Floats) -> None:
    """Fill `out` with a column's cells from row `start` on.

    A loop for each dtype is vectorised, where a loop of `cell_at` is not.
    """
    if _CHECKS_BOUNDS and not 0 <= start <= cells.lengths[column] - out.size:
        raise IndexError
    address, kind = cells.addresses[column], cells.kinds[column]
    if kind == _FLOAT32:
        for i in range(out.size):
            out[i] = _pointer(address, np.float32)[start + i]
    elif kind == _FLOAT64:
        for i in range(out.size):
            out[i] = _pointer(address, np.float64)[start + i]
    else:
        for i in range(out.size):
            out[i] = _pointer(address, np.int32)[start + i]
