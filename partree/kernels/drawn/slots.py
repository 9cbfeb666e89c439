"""Which slot of a node's count table each key of a column counts in.

    slot   0       1 ... size   size + 1
           empty   buckets      missing

The buckets are equal ranges of keys, from the node's least to its greatest.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Ints, Sums, SumTable
from partree.kernels.jit import helper, inlined

SCALE_FIELDS = 4
ONE_KEY_A_BUCKET = 1 << 31  # as a slope


class Scale(NamedTuple):
    first_key: int
    slope: int  # buckets for each key, times 2^31
    size: int  # 0 if the column cannot split the node
    missing_key: int


@helper
def set_scale(keys: Ints, missing: int, most_buckets: int, fields: Sums) -> None:
    """Write the `Scale` for these keys to `fields`. The key of a missing value is the greatest."""
    low, high, highest = np.int32(2**31 - 1), np.int32(-1), np.int32(-1)
    for i in range(keys.size):
        low, highest = min(low, keys[i]), max(highest, keys[i])
        high = max(high, keys[i] if keys[i] != missing else np.int32(-1))
    span = int(high - low + 1)
    size = min(span, most_buckets) if low < highest else 0
    fields[0], fields[2], fields[3] = low, size, missing
    fields[1] = size * ONE_KEY_A_BUCKET // span if size else 0


@inlined
def scale_at(scales: SumTable, place: int) -> Scale:
    return Scale(scales[place, 0], scales[place, 1], scales[place, 2], scales[place, 3])


@inlined
def slot_of(key: int, scale: Scale) -> int:
    bucket = (key - scale.first_key) * scale.slope >> 31
    return 1 + (scale.size if key == scale.missing_key else bucket)
