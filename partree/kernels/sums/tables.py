"""Fill tables of sums and add them up, with vector instructions that numba would not choose."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic

from partree.kernels.arrays import Ints, Sums, SumTable, at
from partree.kernels.jit import inlined
from partree.kernels.sums.words import ROWS

_CHECKS_BOUNDS = bool(config.BOUNDSCHECK)  # numba checks arrays, but not pointers


def _vector_sum(lanes: int) -> Any:
    """It takes three arrays, each with a start among its flattened words: out = one + other."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            start = builder.gep(array.data, [arguments[place + 1]])
            return builder.bitcast(start, ir.VectorType(ir.IntType(64), lanes).as_pointer())

        operands = (builder.load(address(place), align=8) for place in (2, 4))
        builder.store(builder.add(*operands), address(0), align=8)
        return context.get_dummy_value()

    def typed(_: Any, out: Any, i: Any, one: Any, j: Any, other: Any, k: Any) -> Any:
        return types.void(out, types.int64, one, types.int64, other, types.int64), generate

    return intrinsic(typed)


_sum_four_words, _sum_two_words = _vector_sum(4), _vector_sum(2)


@inlined
def add_words(words: Sums, starts: Ints, table: Sums) -> None:
    """Add a number's words, of which there are an even number, at each start in a flat table."""
    for i in range(starts.size if _CHECKS_BOUNDS else 0):
        if not 0 <= starts[i] <= table.size - words.size:
            raise IndexError
    if words.size == 4:
        for start in starts:
            _sum_four_words(table, start, table, start, words, 0)
    elif words.size == 6:
        for start in starts:
            _sum_four_words(table, start, table, start, words, 0)
            _sum_two_words(table, start + 4, table, start + 4, words, 4)
    else:
        for word in range(0, words.size, 2):
            for start in starts:
                _sum_two_words(table, start + word, table, start + word, words, word)


@inlined
def add_class_weight(label: int, weight: int, starts: Ints, table: Sums) -> None:
    for i in range(starts.size):
        table[at(starts[i] + ROWS)] += 1
        table[at(starts[i] + 1 + label)] += weight


@inlined
def add_up_sums(buckets: SumTable, size: int, sums: SumTable, positions: Ints) -> None:
    """From `sums[0]`, fill in the sums and the rows that are below each later bucket's edge."""
    width = buckets.shape[1]
    if _CHECKS_BOUNDS and size >= min(len(buckets) + 1, len(sums)):
        raise IndexError
    for bucket in range(size):
        start = bucket * width
        for word in range(start, start + width - 1, 2):
            _sum_two_words(sums, word + width, sums, word, buckets, word)
        if width & 1:
            sums[bucket + 1, width - 1] = sums[bucket, width - 1] + buckets[bucket, width - 1]
        positions[at(bucket + 1)] = sums[at(bucket + 1), ROWS]
