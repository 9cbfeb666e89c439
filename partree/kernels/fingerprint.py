"""A digest of a set of rows, which does not depend on their order or on which rank has them."""

import numpy as np

from partree.kernels.arrays import FloatTable, Ints
from partree.kernels.jit import inlined, kernel


@kernel
def sum_row_digests(table: FloatTable, labels: Ints) -> int:
    """Add up the rows' digests modulo 2^64, so the sums of parts add up to that of the whole."""
    total = 0
    for row in range(labels.size):
        digest = _mix(labels[row] + 1)
        for value in table[row]:
            bits = int(np.float64(value + 0.0).view(np.int64))  # with no sign on a zero
            digest = _mix(digest + (-1 if np.isnan(value) else bits))
        total += digest
    return total


@inlined
def _mix(word: int) -> int:
    """Scramble a word, so that each of its bits affects every bit of the result."""
    for multiplier in (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D):
        word = (word ^ (word >> 32 & 0xFFFFFFFF)) * multiplier
    return word ^ (word >> 29 & 0x7FFFFFFFF)
