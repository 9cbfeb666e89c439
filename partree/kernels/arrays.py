"""The array types that kernels take. Each role has one dtype, so each kernel compiles once.

The annotations are the kernels' signatures: `jit.kernel` compiles from them.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray


class ByCriterion(NamedTuple):
    """The two types of an argument, in a kernel that is compiled for each: see criteria.py."""

    for_classes: Any
    for_sums: Any


def _array(dtype: Any, dimensions: int = 1, *, readonly: bool = False) -> Any:
    return types.Array(dtype, dimensions, "C", readonly=readonly)


# Attribute list entries, packed as entries.py describes.
Entries = Annotated[NDArray[np.int64], _array(types.int64)]
EntryTable = Annotated[NDArray[np.int64], _array(types.int64, 2)]
# Positions in, and sizes of, other arrays.
Offsets = Annotated[NDArray[np.int64], _array(types.int64)]
# Row ids, labels, codes, node numbers and counts: the 4-byte fields that are sent.
Ints = Annotated[NDArray[np.int32], _array(types.int32)]
IntTable = Annotated[NDArray[np.int32], _array(types.int32, 2)]
# The sums of weighted rows or of numbers, as sums/words.py lays them out, and the rows' amounts.
Sums = Annotated[NDArray[np.int64], _array(types.int64)]
SumTable = Annotated[NDArray[np.int64], _array(types.int64, 2)]
Amounts = SumTable
# Class counts, or those sums: of one node, and as (nodes or categories, classes or words).
NodeCounts = Annotated[NDArray[Any], ByCriterion(_array(types.int32), _array(types.int64))]
Counts = Annotated[NDArray[Any], ByCriterion(_array(types.int32, 2), _array(types.int64, 2))]
# Cuts, scores and the distinct values of a list.
Floats = Annotated[NDArray[np.float64], _array(types.float64)]
FloatTable = Annotated[NDArray[np.float64], _array(types.float64, 2)]
Flags = Annotated[NDArray[np.bool_], _array(types.boolean)]
Bits = Annotated[NDArray[np.uint8], _array(types.uint8)]
ByteTable = Annotated[NDArray[np.uint8], _array(types.uint8, 2)]
# The counting engine's rows, as buckets/coding.py describes them, and two views of them.
Records = Annotated[NDArray[np.uint16], _array(types.uint16, 2)]
RecordFields = Annotated[NDArray[np.uint16], _array(types.uint16)]
RecordWords = EntryTable

# A numeric column as it was loaded, perhaps in the caller's own memory. A kernel that takes one
# compiles twice.
ColumnValues = Annotated[
    NDArray[np.floating[Any]],
    _array(types.float32, readonly=True),
    _array(types.float64, readonly=True),
]
ColumnBits = Annotated[NDArray[np.int32], _array(types.int32, readonly=True)]  # of float32s
WideColumnBits = Annotated[NDArray[np.int64], _array(types.int64, readonly=True)]  # of float64s

# An unsigned index spares numba the test for a negative one, which matters in inner loops.
at = np.uint64
