"""How a node's sums lie in int64 words, and how a row adds to them.

    classes   | rows | weight of class 0 | weight of class 1 | ...
    numbers   | rows | weight | sum of weight x value | sum of weight x value^2 |

The first is for a target of classes, and the second for a numeric one. A row's *amounts* are its
value and its weight, as integers that are not negative.

Without weights, the second has no `weight` word, and `rows` serves as that. Each of its last two
sums has as many words, or *limbs*, as the data needs, from the lowest. A row fills only part of a
limb, which leaves room for the carries of all rows. So tables are added and subtracted word by
word, by MPI too.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Amounts, Floats, Ints, Sums, SumTable, at
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.sums.wide import Wide, as_float, minus, plus, times, words_of

ROWS = 0  # the word that counts the rows
VALUE, WEIGHT = 0, 1  # among a row's amounts. For classes, the value is the label
SPARE_WORDS = 6  # how far past a row's words `write_number` may write


class SumLayout(NamedTuple):
    """Which word of a node's sums holds what."""

    classes: int  # 0 for numbers
    # 1 if rows have weights, and else 0. For numbers that is also the word with the node's weight,
    # after which come the limbs of the sum of values.
    weight: int
    first_square: int  # the word at which the limbs of the sum of squares start
    width: int  # the number of words. For numbers it is even
    limb_bits: int  # how many bits of a limb one row may fill


def room_for_words(layout: SumLayout, rows: int = 1) -> Sums:
    """Make room for `write_number` to write the words of so many rows."""
    return np.empty(rows * layout.width + SPARE_WORDS, np.int64)


class Summed(NamedTuple):
    """What a criterion needs beside the fields of `Scoring`."""

    layout: SumLayout
    amounts: Amounts  # by row id, for the rows in hand
    spare: Sums  # as `room_for_words` makes it
    step: float  # turns an integer value into the target's own units
    unit: float  # turns an integer weight into one by which rows weigh 1 on average
    events: float  # Poisson: turns a sum into events, if all rows' events are whole. Otherwise 0
    least_weight: float  # the least that a leaf may weigh: integer weights times class weights


@inlined
def weight_of(layout: SumLayout, amounts: Amounts, row: int) -> int:
    return int(amounts[at(row), WEIGHT]) if layout.weight else 1


@inlined
def write_number(layout: SumLayout, value: int, weight: int, words: Sums, start: int) -> None:
    """Write the sums of one row with a numeric target, from `words[start]` on.

    So that its loops have fixed lengths, it may write over SPARE_WORDS more.
    """
    bits, first_square = layout.limb_bits, start + layout.first_square
    words[at(start + ROWS)] = 1
    if layout.weight:
        words[at(start + 1)], weighted = weight, times(weight, value)
        _write_limbs(weighted, bits, words, start + 2, 3)
        _write_limbs(times(weighted, value), bits, words, first_square, 6)
    elif layout.width == 4:
        words[at(start + 1)] = value
        _write_limbs(times(value, value), bits, words, first_square, 2)
    elif layout.width == 6:
        _write_limbs(plus(value, 0), bits, words, start + 1, 2)
        _write_limbs(times(value, value), bits, words, first_square, 3)
    else:
        _write_limbs(plus(value, 0), bits, words, start + 1, 2)
        _write_limbs(times(value, value), bits, words, first_square, 5)


@inlined
def _write_limbs(number: Wide, bits: int, words: Sums, start: int, count: int) -> None:
    """Cut a number of up to 192 bits into `count` limbs of `bits` each, from the lowest."""
    parts, down, up = words_of(number), np.uint64(bits & 63), np.uint64(-bits & 63)
    low, middle, high = np.uint64(parts[0]), np.uint64(parts[1]), np.uint64(parts[2])
    for limb in range(count):
        words[at(start + limb)] = np.int64(low) & (1 << (bits & 63)) - 1
        low, middle, high = low >> down | middle << up, middle >> down | high << up, high >> down


@inlined
def add_amounts(layout: SumLayout, value: int, weight: int, spare: Sums, sums: Sums) -> None:
    """Add a row with this value and weight to `sums`. `spare` is from `room_for_words`."""
    if layout.classes:
        sums[ROWS] += 1
        sums[at(1 + value)] += weight
    else:
        write_number(layout, value, weight, spare, 0)
        for word in range(0, layout.width, 2):  # by ones, LLVM would vectorise it, and stall
            sums[at(word)] += spare[at(word)]
            sums[at(word + 1)] += spare[at(word + 1)]


@inlined
def add_row(summed: Summed, row: int, sums: Sums) -> None:
    layout, amounts = summed.layout, summed.amounts
    weight = weight_of(layout, amounts, row)
    add_amounts(layout, amounts[at(row), VALUE], weight, summed.spare, sums)


@inlined
def _joined_limbs(sums: Sums, bits: int, start: int, stop: int) -> Wide:
    """Return the number whose limbs are `sums[start:stop]`."""
    number = plus(sums[at(stop - 1)], 0)
    for word in range(stop - 2, start - 1, -1):
        number = plus(times(number, 1 << bits), sums[at(word)])
    return number


@inlined
def sum_of(layout: SumLayout, sums: Sums) -> Wide:
    """Return the exact sum of weight x value."""
    return _joined_limbs(sums, layout.limb_bits, layout.weight + 1, layout.first_square)


@inlined
def rough_sum_of(layout: SumLayout, sums: Sums) -> float:
    """Return `sum_of` as a float, which may be rounded."""
    total = 0.0
    for word in range(layout.first_square - 1, layout.weight, -1):
        total = total * float(1 << layout.limb_bits) + sums[at(word)]
    return total


@helper
def squared_error(layout: SumLayout, sums: Sums) -> float:
    """Return the weighted squared error about the mean. It is 0 only if all values are equal."""
    squares = _joined_limbs(sums, layout.limb_bits, layout.first_square, layout.width)
    total, weight = sum_of(layout, sums), int(sums[layout.weight])
    return as_float(minus(times(squares, weight), times(total, total))) / weight


@helper
def mean_of(layout: SumLayout, sums: Sums) -> tuple[int, float]:
    """Return the mean's whole part, which is exact, and its fraction, so equal means tie."""
    total, weight = sum_of(layout, sums), int(sums[layout.weight])
    whole = int(as_float(total) / weight)
    whole += int(as_float(minus(total, times(whole, weight))) / weight)
    carry, rest = divmod(words_of(minus(total, times(whole, weight)))[0], weight)
    return whole + carry, rest / weight


@inlined
def is_mixed(layout: SumLayout, sums: Sums) -> bool:
    """Say whether the rows have different targets."""
    if not layout.classes:
        return squared_error(layout, sums) > 0
    present = 0
    for word in range(1, sums.size):
        present += sums[word] > 0
    return present > 1


@kernel
def add_rows(
    layout: SumLayout, amounts: Amounts, places: Ints, spare: Sums, table: SumTable
) -> None:
    """Add each row to the row of `table` that `places` names. If that is empty, to the first."""
    for row in range(amounts.shape[0]):
        sums, weight = table[places[row] if places.size else 0], weight_of(layout, amounts, row)
        add_amounts(layout, amounts[row, VALUE], weight, spare, sums)


@kernel
def describe_numbers(
    layout: SumLayout, origin: int, table: SumTable, means: Floats, squared_errors: Floats
) -> None:
    """Write each node's mean and squared error. Every node must have rows.

    `origin` is added to each mean before that is rounded.
    """
    for node in range(table.shape[0]):
        whole, fraction = mean_of(layout, table[node])
        means[node] = (origin + whole) + fraction
        squared_errors[node] = squared_error(layout, table[node])
