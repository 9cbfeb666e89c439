"""Give one-byte codes to the values of a column that has few."""

import numpy as np

from partree.kernels.arrays import Bytes, ByteTable, ColumnValues, Floats, Ints, at
from partree.kernels.jit import kernel

HASH_SIZE = 2**12


@kernel
def code_values(values: ColumnValues, hash_table: Ints, distinct: Floats, codes: Bytes) -> int:
    """Number the values as they first appear. Returns how many, or -1 if `distinct` overflows.

    `hash_table` is room for HASH_SIZE codes, and comes in full of -1.
    """
    count = 0
    for i in range(values.size):
        value = np.float64(values[i]) + 0.0
        bits = -1 if np.isnan(value) else np.float64(value).view(np.int64)
        index = (bits ^ bits >> 32) * 0x1E3779B97F4A7C15 >> 40 & HASH_SIZE - 1
        code = hash_table[at(index)]
        while code >= 0 and distinct[at(code)] != value:
            if bits == -1 and np.isnan(distinct[code]):
                break
            index = index + 1 & HASH_SIZE - 1
            code = hash_table[at(index)]
        if code < 0:
            if count == distinct.size:
                return -1
            hash_table[index], distinct[count], code = count, value, count
            count += 1
        codes[i] = code
    return count


@kernel
def store_codes(codes: Bytes, renumbered: Bytes, place: int, table: ByteTable) -> None:
    """Write `renumbered[code]` for each code, down column `place` of `table`."""
    for i in range(codes.size):
        table[i, place] = renumbered[codes[i]]
