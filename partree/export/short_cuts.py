"""A cut as people read it: without the digits that only binary rounding put there.

The midpoint of 0.08 and 0.09 is 0.08499999999999999. It is printed as `x < 0.085`, and not with
`<=`, since a row of exactly 0.085 goes right.
"""

import math
from typing import NamedTuple

import numpy as np

from partree.data.schema import Grain

_MOST_PLAIN_DIGITS = 12  # a cut with no more is printed as it is
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Bound(NamedTuple):
    """The test `x < number` if it is strict, and else `x <= number`."""

    number: float
    is_strict: bool


def shortest_bound(exact: Bound, grain: Grain | None, is_midpoint: bool) -> Bound:
    """Return the shortest test that sends every value of the column the same way as `exact`.

    `grain` says what those values are: of at most so many decimals, or float32, or None for any.
    `is_midpoint` says that no training row that meets the test has the exact number as its value.
    """
    if _digits(exact.number) <= _MOST_PLAIN_DIGITS:
        return exact
    # The greatest double that goes left, and the least that goes right.
    left = math.nextafter(exact.number, -math.inf) if exact.is_strict else exact.number
    right = math.nextafter(left, math.inf)
    if not -_FLOAT32_MAX < left < _FLOAT32_MAX:
        return exact
    bounds = [exact]
    if isinstance(grain, int):
        # No number with these decimals lies between the cut and the nearest of them.
        nearest = round(exact.number, grain + 1) + 0.0  # adding zero turns -0.0 into 0.0
        bounds.append(Bound(nearest, nearest > left))
    elif grain == "float32":
        bounds.append(_between_float32s(left))
        if is_midpoint and float(narrow := np.float32(exact.number)) == exact.number:
            bounds.append(exact._replace(number=float(str(narrow))))
    # These two are the exact test itself, so they need no grain.
    same = (Bound(left, False), Bound(right, True))
    bounds += [bound for bound in same if _digits(bound.number) <= _MOST_PLAIN_DIGITS]
    return min(bounds, key=lambda bound: _digits(bound.number))


def _between_float32s(left: float) -> Bound:
    """Return a short test that parts the float32s up to `left` from those above it.

    It holds whether a float32 is widened to meet the number, or the number is narrowed.
    """
    below = np.float32(left)
    if float(below) > left:
        below = np.nextafter(below, np.float32(-np.inf))
    low, high = float(below), float(np.nextafter(below, np.float32(np.inf)))
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(6, 18))
    number = next(each for each in rounded if low <= each <= high)
    return Bound(number, bool(np.float32(number) != below))


def _digits(number: float) -> int:
    """Count a number's significant digits."""
    return len(repr(number).partition("e")[0].replace(".", "").strip("-0"))
