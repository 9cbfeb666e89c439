"""Integers of 256 bits, in which products of sums are exact. LLVM has them, and numba has not.

An operand is such an integer, or an ordinary one that is not negative.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from partree.kernels.jit import inlined

Wide = Any

_BITS = ir.IntType(256)


class _WideType(types.Type):  # type: ignore[misc]
    pass


@register_model(_WideType)
class _WideModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _BITS)


_WIDE = _WideType("int256")


def _operation(instruction: str) -> Any:
    """Make a function for kernels that widens two operands, and applies this LLVM instruction."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return getattr(builder, instruction)(*(builder.zext(each, _BITS) for each in operands))

    return intrinsic(lambda _, one, other: (_WIDE(one, other), generate))


plus, minus, times = map(_operation, ("add", "sub", "mul"))


@intrinsic  # type: ignore[untyped-decorator]
def words_of(_: Any, number: Any) -> Any:
    """Split a wide integer into four int64s, from the lowest."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        shifted = (builder.lshr(operands[0], _BITS(64 * place)) for place in range(4))
        words = [builder.trunc(each, ir.IntType(64)) for each in shifted]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.int64, 4)(number), generate


@inlined
def as_float(number: Wide) -> float:
    """Convert a wide integer, exactly up to 2^53.

    A number and its negative round alike, so mirror images of a split tie.
    """
    is_negative = words_of(number)[3] < 0
    result = 0.0
    for word in words_of(minus(0, number) if is_negative else number)[::-1]:
        result = result * 2.0**64 + float(np.uint64(word))
    return -result if is_negative else result
