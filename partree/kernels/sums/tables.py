"""Fill tables of sums and add them up, with vector instructions that numba would not choose.

words.py lays out the sums: `width` int64 words for each slot of a table.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic

from partree.kernels.arrays import Ints, Sums, SumTable, at
from partree.kernels.jit import inlined
from partree.kernels.prefetching import prefetch
from partree.kernels.sums.words import ROWS

_CHECKS_BOUNDS = bool(config.BOUNDSCHECK)  # numba checks arrays, but not pointers
_WORDS_AHEAD = 1024


def _vector_sum(lanes: int) -> Any:
    """Make a function `(out, i, one, j, other, k)` that adds `lanes` words in one instruction.

    It sets out[i:] = one[j:] + other[k:], where the indexes count through the flattened arrays.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(
                context, builder, arguments[argument]
            )
            start = builder.gep(array.data, [arguments[argument + 1]])
            return builder.bitcast(start, ir.VectorType(ir.IntType(64), lanes).as_pointer())

        operands = (builder.load(address(argument), align=8) for argument in (2, 4))
        builder.store(builder.add(*operands), address(0), align=8)
        return context.get_dummy_value()

    def typed(_: Any, out: Any, i: Any, one: Any, j: Any, other: Any, k: Any) -> Any:
        return types.void(out, types.int64, one, types.int64, other, types.int64), generate

    return intrinsic(typed)


_sum_four_words, _sum_two_words = _vector_sum(4), _vector_sum(2)


@inlined
def add_words(
    words: Sums, width: int, rows: int, starts: Ints, stride: int, count: int, table: Sums
) -> None:
    """Add each row's `width` words to a flat table, at each of that row's `count` starts.

    Row i has `words[i * width :]`, and its starts are `starts[i * stride :]`.
    """
    if _CHECKS_BOUNDS:
        for row in range(rows):
            for i in range(row * stride, row * stride + count):
                if not 0 <= starts[i] <= table.size - width:
                    raise IndexError
    if width == 4:
        for row in range(rows):
            for i in range(count):
                start = starts[at(row * stride + i)]
                _sum_four_words(table, start, table, start, words, 4 * row)
    elif width == 6:
        for row in range(rows):
            for i in range(count):
                start = starts[at(row * stride + i)]
                _sum_four_words(table, start, table, start, words, 6 * row)
                _sum_two_words(table, start + 4, table, start + 4, words, 6 * row + 4)
    else:
        for row in range(rows):
            for i in range(count):
                start = starts[at(row * stride + i)]
                for word in range(0, width, 2):
                    _sum_two_words(
                        table, start + word, table, start + word, words, row * width + word
                    )


@inlined
def add_class_weight(label: int, weight: int, starts: Ints, table: Sums) -> None:
    """Add one weighted row to the sums at each of `starts`, in a flat table."""
    for i in range(starts.size):
        table[at(starts[i] + ROWS)] += 1
        table[at(starts[i] + 1 + label)] += weight


@inlined
def add_up_sums(buckets: SumTable, size: int, sums: SumTable, positions: Ints) -> None:
    """Write running totals: `sums[b + 1] = sums[b] + buckets[b]`, for the first `size` buckets.

    The caller fills in `sums[0]`. `positions` gets the number of rows in each later total.
    """
    width = buckets.shape[1]
    if _CHECKS_BOUNDS and size >= min(len(buckets) + 1, len(sums)):
        raise IndexError
    if width == 4:
        for bucket in range(size):
            prefetch(buckets, 4 * bucket + _WORDS_AHEAD)
            _sum_four_words(sums, 4 * bucket + 4, sums, 4 * bucket, buckets, 4 * bucket)
            positions[at(bucket + 1)] = sums[at(bucket + 1), ROWS]
    elif width == 6:
        for bucket in range(size):
            start = 6 * bucket
            prefetch(buckets, start + _WORDS_AHEAD)
            _sum_four_words(sums, start + 6, sums, start, buckets, start)
            _sum_two_words(sums, start + 10, sums, start + 4, buckets, start + 4)
            positions[at(bucket + 1)] = sums[at(bucket + 1), ROWS]
    else:
        for bucket in range(size):
            prefetch(buckets, bucket * width + _WORDS_AHEAD)
            for word in range(width):
                sums[at(bucket + 1), word] = sums[bucket, word] + buckets[bucket, word]
            positions[at(bucket + 1)] = sums[at(bucket + 1), ROWS]
