"""Map float64s to int64 *keys* that have the same order, and back.

Neighbouring floats have neighbouring keys, so a range of floats can be halved exactly. Both zeros
have the key 0.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]

INFINITY = int(np.float64(np.inf).view(np.int64))
MISSING = INFINITY + 1  # the key of NaN
_SIGN = np.int64(-(2**63))


def keys_of(values: NDArray[Any]) -> Keys:
    bits = np.ascontiguousarray(values, np.float64).view(np.int64)
    return np.where(np.isnan(values), MISSING, np.where(bits < 0, -(bits & ~_SIGN), bits))


def values_of(keys: Keys) -> NDArray[np.float64]:
    return np.where(keys < 0, -keys | _SIGN, keys).view(np.float64)


def distances(low: Keys, high: Keys) -> NDArray[np.uint64]:
    """Return high - low as uint64, since it may not fit an int64."""
    return (high - low).view(np.uint64)
