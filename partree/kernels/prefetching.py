"""Ask for memory before it is needed. A core's own prefetcher leaves much bandwidth unused."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from partree.kernels.jit import inlined

_TO_READ, _TO_SECOND_LEVEL, _DATA = map(ir.IntType(32), (0, 2, 1))


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_address(_: Any, address: Any) -> Any:
    """Emit LLVM's prefetch. An address that is not ours does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        operands = [pointer, _TO_READ, _TO_SECOND_LEVEL, _DATA]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in operands])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), operands
        )
        return context.get_dummy_value()

    return types.void(types.int64), generate


@inlined
def prefetch(array: Any, item: int) -> None:
    """Start to load an item into cache. `item` indexes the flat array, and may lie outside it."""
    _prefetch_address(np.int64(array.ctypes.data) + item * array.itemsize)
