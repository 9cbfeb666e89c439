"""Sort one rank's values into a section of an attribute list."""

import numpy as np

from partree.kernels.arrays import ColumnBits, Entries, Floats, Ints, Offsets, WideColumnBits, at
from partree.kernels.entries import Packing
from partree.kernels.jit import kernel

DIGIT_BITS = 11  # 2,048 cursors fit the first-level cache


@kernel
def pack_float32(bits: ColumnBits, tags: Entries, packing: Packing, out: Entries) -> None:
    """Entries keyed by their float32s' `bits`, made to sort as unsigned integers."""
    for i in range(bits.size):
        magnitude = bits[i] & 0x7FFFFFFF
        key = 0x80000000 + (-magnitude if bits[i] < 0 else magnitude)
        key = 0xFFC00000 if magnitude > 0x7F800000 else key  # every NaN, above infinity
        out[i] = key << packing.key_shift | tags[i]


@kernel
def pack_float64(bits: WideColumnBits, place_bits: int, out: Offsets) -> None:
    """As many leading bits of each float64 as fit above its place."""
    for i in range(bits.size):
        magnitude = bits[i] & 0x7FFFFFFFFFFFFFFF
        signed = -magnitude if bits[i] < 0 else magnitude
        signed = 0x7FF8000000000000 if magnitude > 0x7FF0000000000000 else signed
        out[i] = (signed >> place_bits) + (1 << (63 - place_bits)) << place_bits | i


@kernel
def varying_bits(words: Entries) -> int:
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
        slot = at(entries[i] >> shift & mask)
        out[at(cursors[slot])] = entries[i]
        cursors[slot] += 1


@kernel
def number_float32(entries: Entries, packing: Packing, out: Entries, distinct: Ints) -> int:
    """Replace sorted float32 keys by their places among the distinct values, and count those.

    `distinct` gets the values' bits.
    """
    tag_mask = (1 << packing.key_shift) - 1
    place, previous = -1, -1
    for i in range(entries.size):
        key = entries[i] >> packing.key_shift & 0xFFFFFFFF
        place += key != previous
        previous = key
        distinct[at(place)] = key - 0x80000000 if key >= 0x80000000 else 0x100000000 - key
        out[i] = place << packing.key_shift | entries[i] & tag_mask
    return place + 1


@kernel
def number_values(values: Floats, packing: Packing, entries: Entries, distinct: Floats) -> int:
    """Give keys to the entries of sorted `values`, and count the distinct ones."""
    place = -1
    for i in range(values.size):
        value, before = values[i], values[i - 1]
        place += i == 0 or not (value == before or np.isnan(before))
        distinct[at(place)] = value
        entries[i] |= place << packing.key_shift
    return place + 1
