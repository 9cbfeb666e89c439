"""How a node's sums lie in int64 words, and how a row adds to them.

    classes   | rows | weight of class 0 | weight of class 1 | ...
    numbers   | rows | weight | sum of weight x value | sum of weight x value^2 |

Without weights, a number's `rows` is its weight too. Each of its last two sums has as many words,
or *limbs*, as the data needs, from the lowest. A row fills only part of a limb, which leaves room
for the carries of all rows. So tables are added and subtracted word by word, by MPI too.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Amounts, Floats, Ints, Sums, SumTable, at
from partree.kernels.jit import helper, inlined, kernel
from partree.kernels.sums.wide import Wide, as_float, minus, plus, times, words_of

ROWS = 0  # the word
VALUE, WEIGHT = 0, 1  # among a row's amounts. For classes, the value is the label
SPARE_WORDS = 6


class Layout(NamedTuple):
    classes: int  # 0 for numbers
    weight: int  # the word of a number's weight: 1, or ROWS. The limbs of its sum follow
    first_square: int
    width: int
    limb_bits: int  # that one row may fill


def room_for_words(layout: Layout, rows: int = 1) -> Sums:
    return np.empty(rows * layout.width + SPARE_WORDS, np.int64)


class Summed(NamedTuple):
    """What a criterion needs beside the fields of `Scoring`."""

    layout: Layout
    amounts: Amounts  # by row id, for the rows in hand
    spare: Sums  # as `room_for_words` makes it
    step: float  # of the target, for each unit of a value
    unit: float  # of weight, where rows weigh 1 on average, for each unit of a row's weight
    events: float  # Poisson: for each unit of a sum, if all rows' events are whole. Otherwise 0
    least_weight: float  # of a leaf, in the units of the sums, times the class weights


@inlined
def weight_at(layout: Layout, amounts: Amounts, row: int) -> int:
    return int(amounts[at(row), WEIGHT]) if layout.weight else 1


@inlined
def write_number(layout: Layout, value: int, weight: int, words: Sums, start: int) -> None:
    """One row's words. So that its loops have fixed lengths, it may write over SPARE_WORDS more."""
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
    parts, down, up = words_of(number), np.uint64(bits & 63), np.uint64(-bits & 63)
    low, middle, high = np.uint64(parts[0]), np.uint64(parts[1]), np.uint64(parts[2])
    for limb in range(count):
        words[at(start + limb)] = np.int64(low) & (1 << (bits & 63)) - 1
        low, middle, high = low >> down | middle << up, middle >> down | high << up, high >> down


@inlined
def add_amounts(layout: Layout, value: int, weight: int, spare: Sums, sums: Sums) -> None:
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
    weight = weight_at(layout, amounts, row)
    add_amounts(layout, amounts[at(row), VALUE], weight, summed.spare, sums)


@inlined
def _joined_limbs(sums: Sums, bits: int, start: int, stop: int) -> Wide:
    number = plus(sums[at(stop - 1)], 0)
    for word in range(stop - 2, start - 1, -1):
        number = plus(times(number, 1 << bits), sums[at(word)])
    return number


@inlined
def sum_of(layout: Layout, sums: Sums) -> Wide:
    return _joined_limbs(sums, layout.limb_bits, layout.weight + 1, layout.first_square)


@inlined
def rough_sum_of(layout: Layout, sums: Sums) -> float:
    """For filters, which allow for its rounding."""
    total = 0.0
    for word in range(layout.first_square - 1, layout.weight, -1):
        total = total * float(1 << layout.limb_bits) + sums[at(word)]
    return total


@helper
def squared_error(layout: Layout, sums: Sums) -> float:
    """About the mean. It is 0 only if all the values are equal."""
    squares = _joined_limbs(sums, layout.limb_bits, layout.first_square, layout.width)
    total, weight = sum_of(layout, sums), int(sums[layout.weight])
    return as_float(minus(times(squares, weight), times(total, total))) / weight


@helper
def mean_of(layout: Layout, sums: Sums) -> tuple[int, float]:
    """Its whole part, which is exact, and its fraction. So equal means give equal results."""
    total, weight = sum_of(layout, sums), int(sums[layout.weight])
    whole = int(as_float(total) / weight)
    whole += int(as_float(minus(total, times(whole, weight))) / weight)
    carry, rest = divmod(words_of(minus(total, times(whole, weight)))[0], weight)
    return whole + carry, rest / weight


@inlined
def is_mixed(layout: Layout, sums: Sums) -> bool:
    if not layout.classes:
        return squared_error(layout, sums) > 0
    present = 0
    for word in range(1, sums.size):
        present += sums[word] > 0
    return present > 1


@kernel
def add_rows(layout: Layout, amounts: Amounts, places: Ints, spare: Sums, table: SumTable) -> None:
    """Add each row to the sums at its place. With no places, add all to the first."""
    for row in range(amounts.shape[0]):
        sums, weight = table[places[row] if places.size else 0], weight_at(layout, amounts, row)
        add_amounts(layout, amounts[row, VALUE], weight, spare, sums)


@kernel
def describe_numbers(
    layout: Layout, origin: int, table: SumTable, means: Floats, squared_errors: Floats
) -> None:
    """For nodes that have rows. `origin` is added to each mean before that is rounded."""
    for node in range(table.shape[0]):
        whole, fraction = mean_of(layout, table[node])
        means[node] = (origin + whole) + fraction
        squared_errors[node] = squared_error(layout, table[node])
