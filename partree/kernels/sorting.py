"""Sort one rank's values into a section of an attribute list."""

import numpy as np

from partree.kernels.arrays import ColumnBits, Entries, Floats, Ints, Offsets, WideColumnBits, at
from partree.kernels.entries import Packing
from partree.kernels.jit import inlined, kernel

DIGIT_BITS = 11  # 2,048 cursors fit the first-level cache


@kernel
def pack_float32(bits: ColumnBits, rows: Ints, labels: Ints, packing: Packing, out: Entries) -> int:
    """Entries keyed by their float32s' `bits`, made to sort as unsigned integers.

    Returns the key bits that vary. `labels` is empty for lists that carry none.
    """
    any_set, all_set = 0, -1
    for i in range(bits.size):
        magnitude = bits[i] & 0x7FFFFFFF
        key = 0x80000000 + (-magnitude if bits[i] < 0 else magnitude)
        key = 0xFFC00000 if magnitude > 0x7F800000 else key  # every NaN, above infinity
        any_set |= key
        all_set &= key
        out[i] = key << packing.key_shift | _tag(rows, labels, i, packing)
    return any_set & ~all_set


@kernel
def pack_float64(bits: WideColumnBits, place_bits: int, out: Offsets) -> int:
    """As many leading bits of each float64 as fit above its place. Returns those that vary."""
    any_set, all_set = 0, -1
    for i in range(bits.size):
        magnitude = bits[i] & 0x7FFFFFFFFFFFFFFF
        signed = -magnitude if bits[i] < 0 else magnitude
        signed = 0x7FF8000000000000 if magnitude > 0x7FF0000000000000 else signed
        key = (signed >> place_bits) + (1 << (63 - place_bits))
        any_set |= key
        all_set &= key
        out[i] = key << place_bits | i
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
def number_values(
    values: Floats,
    order: Offsets,
    rows: Ints,
    labels: Ints,
    packing: Packing,
    out: Entries,
    distinct: Floats,
) -> int:
    """Entries for sorted `values`, which came from the places `order`. Counts distinct values."""
    place = -1
    for i in range(values.size):
        value, before = values[i], values[i - 1]
        place += i == 0 or not (value == before or np.isnan(before))
        distinct[at(place)] = value
        out[i] = place << packing.key_shift | _tag(rows, labels, order[i], packing)
    return place + 1


@inlined
def _tag(rows: Ints, labels: Ints, i: int, packing: Packing) -> int:
    return int((labels[at(i)] << packing.row_bits if labels.size else 0) | rows[at(i)])
