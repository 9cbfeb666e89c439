"""The array types of the whole package. Each role has one dtype, so each kernel compiles once.

The annotations are the kernels' signatures: `jit.kernel` compiles from them.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class ByCriterion(NamedTuple):
    """The two types of an argument, in a kernel that is compiled for each: see criteria.py."""

    for_classes: Any
    for_sums: Any


class Array(NamedTuple):
    """Describes a C-contiguous array.

    jit.py makes numba's type from it, so that this file need not import numba, which is slow.
    """

    dtype: type
    dimensions: int = 1
    readonly: bool = False


# Attribute list entries, packed as entries.py describes.
Entries = Annotated[NDArray[np.int64], Array(np.int64)]
EntryTable = Annotated[NDArray[np.int64], Array(np.int64, 2)]
# Positions in, and sizes of, other arrays.
Offsets = Annotated[NDArray[np.int64], Array(np.int64)]
Places = Offsets  # indexes: of nodes in a tree, or of items in a list
# Row ids, labels, codes, node numbers and counts: the 4-byte fields that are sent.
Ints = Annotated[NDArray[np.int32], Array(np.int32)]
IntTable = Annotated[NDArray[np.int32], Array(np.int32, 2)]
# The sums of weighted rows or of numbers, as sums/words.py lays them out, and the rows' amounts.
Sums = Annotated[NDArray[np.int64], Array(np.int64)]
SumTable = Annotated[NDArray[np.int64], Array(np.int64, 2)]
Amounts = SumTable
# Class counts, or those sums: of one node, and as (nodes or categories, classes or words).
NodeCounts = Annotated[NDArray[Any], ByCriterion(Array(np.int32), Array(np.int64))]
Counts = Annotated[NDArray[Any], ByCriterion(Array(np.int32, 2), Array(np.int64, 2))]
# Cuts, scores and the distinct values of a list.
Floats = Annotated[NDArray[np.float64], Array(np.float64)]
FloatTable = Annotated[NDArray[np.float64], Array(np.float64, 2)]
Flags = Annotated[NDArray[np.bool_], Array(np.bool_)]
Bytes = Annotated[NDArray[np.uint8], Array(np.uint8)]
Bits = Bytes  # packed eight to a byte, lowest first
ByteTable = Annotated[NDArray[np.uint8], Array(np.uint8, 2)]
# The counting engine's rows, as buckets/coding.py describes them, and two views of the same
# memory: as one flat array of 16-bit fields, and as rows of 64-bit words.
Records = Annotated[NDArray[np.uint16], Array(np.uint16, 2)]
RecordFields = Annotated[NDArray[np.uint16], Array(np.uint16)]
RecordWords = EntryTable

# A numeric column as it was loaded, perhaps in the caller's own memory. A kernel that takes one
# compiles twice.
ColumnValues = Annotated[
    NDArray[np.floating[Any]],
    Array(np.float32, readonly=True),
    Array(np.float64, readonly=True),
]
ColumnBits = Annotated[NDArray[np.int32], Array(np.int32, readonly=True)]  # of float32s
WideColumnBits = Annotated[NDArray[np.int64], Array(np.int64, readonly=True)]  # of float64s

# `x[at(i)]` is `x[i]` for an `i` that is not negative. An unsigned index spares numba the test for
# a negative one, which matters in inner loops.
at = np.uint64
