"""Sort one node's list entries by their keys, with a method that suits their number."""

from partree.kernels.arrays import Entries, Ints, at
from partree.kernels.jit import helper, inlined

DIGIT_BITS = 11
_MOST_INSERTED = 16  # entries that are sorted by insertion alone
_MOST_SPREAD = 256  # entries that are spread over as many bins, and then sorted by insertion


@helper
def sort_entries(entries: Entries, shift: int, spare: Entries, bins: Ints) -> bool:
    """Sort entries in place by their keys, which start at bit `shift`.

    Returns False if all have one key, and so no split. `spare` is room for the entries, and `bins`
    for 2^DIGIT_BITS counts.
    """
    low, high, size = 2**31, 0, entries.size
    for i in range(size):
        low, high = min(low, entries[i] >> shift), max(high, entries[i] >> shift)
    if low >= high:
        return False
    base, key_bits = low << shift, bit_length(high - low)
    if size > _MOST_SPREAD:
        passes = -(-key_bits // min(bit_length(size), DIGIT_BITS))
        bits = -(-key_bits // passes)
        for done in range(0, key_bits, bits):
            _sort_by_digit(entries, base, shift + done, bits, spare, bins)
        return True
    if size > _MOST_INSERTED:
        bits = min(key_bits, bit_length(size))
        _sort_by_digit(entries, base, shift + key_bits - bits, bits, spare, bins)
    for i in range(1, size):
        entry, hole = entries[i], i
        while hole and entries[at(hole - 1)] > entry:
            entries[at(hole)] = entries[at(hole - 1)]
            hole -= 1
        entries[at(hole)] = entry
    return True


@helper
def _sort_by_digit(
    entries: Entries, base: int, shift: int, bits: int, spare: Entries, bins: Ints
) -> None:
    """Sort stably, by `bits` bits from `shift` up of each entry's distance from `base`."""
    mask, start = (1 << bits) - 1, 0
    for digit in range(mask + 1):
        bins[digit] = 0
    for i in range(entries.size):
        spare[i] = entries[i]
        bins[at((entries[i] - base) >> shift & mask)] += 1
    for digit in range(mask + 1):
        bins[digit], start = start, start + bins[digit]
    for i in range(entries.size):
        own_digit = at((spare[i] - base) >> shift & mask)
        entries[at(bins[own_digit])] = spare[i]
        bins[own_digit] += 1


@inlined
def bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits
