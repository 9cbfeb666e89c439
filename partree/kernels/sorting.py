"""Sort one rank's values into entries of an attribute list (entries.py), by a radix sort.

An entry's *tag* is the part below its key: the label and the row id.
"""

import numpy as np

from partree.kernels.arrays import ColumnBits, Entries, Floats, Ints, Offsets, WideColumnBits, at
from partree.kernels.entries import Packing
from partree.kernels.jit import kernel

DIGIT_BITS = 11  # 2,048 cursors fit the first-level cache


@kernel
def pack_float32(bits: ColumnBits, tags: Entries, packing: Packing, out: Entries) -> None:
    """Make entries whose keys are the float32s' `bits`, changed to sort as unsigned integers."""
    for i in range(bits.size):
        magnitude = bits[i] & 0x7FFFFFFF
        key = 0x80000000 + (-magnitude if bits[i] < 0 else magnitude)
        key = 0xFFC00000 if magnitude > 0x7F800000 else key  # every NaN, above infinity
        out[i] = key << packing.key_shift | tags[i]


@kernel
def pack_float64(bits: WideColumnBits, index_bits: int, out: Offsets) -> None:
    """Make words that sort as the float64s do, but for the low bits that their indexes replace."""
    for i in range(bits.size):
        magnitude = bits[i] & 0x7FFFFFFFFFFFFFFF
        signed = -magnitude if bits[i] < 0 else magnitude
        signed = 0x7FF8000000000000 if magnitude > 0x7FF0000000000000 else signed
        out[i] = (signed >> index_bits) + (1 << (63 - index_bits)) << index_bits | i


@kernel
def varying_bits(words: Entries) -> int:
    """Return a mask of the bits that are not the same in all the words."""
    any_set, all_set = 0, -1
    for i in range(words.size):
        any_set |= words[i]
        all_set &= words[i]
    return any_set & ~all_set


@kernel
def radix_pass(entries: Entries, shift: int, cursors: Offsets, out: Entries) -> None:
    """Sort stably by the digit at `shift`. `cursors` is room for one cursor for each digit."""
    mask = cursors.size - 1
    for digit in range(cursors.size):
        cursors[digit] = 0
    for i in range(entries.size):
        cursors[at(entries[i] >> shift & mask)] += 1
    start = 0
    for digit in range(cursors.size):
        cursors[digit], start = start, start + cursors[digit]
    for i in range(entries.size):
        own_digit = at(entries[i] >> shift & mask)
        out[at(cursors[own_digit])] = entries[i]
        cursors[own_digit] += 1


@kernel
def number_float32(entries: Entries, packing: Packing, out: Entries, distinct: Ints) -> int:
    """Replace sorted float32 keys by their indexes among the distinct values, and count those.

    `distinct` gets the values' bits.
    """
    tag_mask = (1 << packing.key_shift) - 1
    new_key, previous = -1, -1
    for i in range(entries.size):
        key = entries[i] >> packing.key_shift & 0xFFFFFFFF
        new_key += key != previous
        previous = key
        distinct[at(new_key)] = key - 0x80000000 if key >= 0x80000000 else 0x100000000 - key
        out[i] = new_key << packing.key_shift | entries[i] & tag_mask
    return new_key + 1


@kernel
def number_values(values: Floats, packing: Packing, entries: Entries, distinct: Floats) -> int:
    """Give keys to the entries of sorted `values`. List the distinct values, and count them."""
    key = -1
    for i in range(values.size):
        value, before = values[i], values[i - 1]
        key += i == 0 or not (value == before or np.isnan(before))
        distinct[at(key)] = value
        entries[i] |= key << packing.key_shift
    return key + 1
