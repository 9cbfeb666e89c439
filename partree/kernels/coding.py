"""Give one-byte codes to the values of a column that has few."""

import numpy as np

from partree.kernels.arrays import Bits, ByteTable, ColumnValues, Floats, Ints, at
from partree.kernels.jit import kernel

HASH_SLOTS = 2**12


@kernel
def code_values(values: ColumnValues, code_at: Ints, distinct: Floats, codes: Bits) -> int:
    """Number the values as they first appear. Returns how many, or -1 if `distinct` overflows.

    `code_at` is a hash table, which comes in full of -1.
    """
    count = 0
    for i in range(values.size):
        value = np.float64(values[i]) + 0.0
        bits = -1 if np.isnan(value) else np.float64(value).view(np.int64)
        place = (bits ^ bits >> 32) * 0x1E3779B97F4A7C15 >> 40 & HASH_SLOTS - 1
        code = code_at[at(place)]
        while code >= 0 and distinct[at(code)] != value:
            if bits == -1 and np.isnan(distinct[code]):
                break
            place = place + 1 & HASH_SLOTS - 1
            code = code_at[at(place)]
        if code < 0:
            if count == distinct.size:
                return -1
            code_at[place], distinct[count], code = count, value, count
            count += 1
        codes[i] = code
    return count


@kernel
def store_codes(codes: Bits, renumbered: Bits, place: int, table: ByteTable) -> None:
    for i in range(codes.size):
        table[i, place] = renumbered[codes[i]]
