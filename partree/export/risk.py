"""The figures of a *risk tree*: one that has a positive class, such as "defaulted".

A node's *rate* is its share of that class, and its *lift* is its rate divided by the root's.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.tree.tree import Tree, shares_of


class Risk:
    """The rates of a risk tree."""

    def __init__(self, tree: Tree) -> None:
        assert tree.positive is not None
        #: By node, as `predict_proba` gives them.
        self.rates: NDArray[np.float64] = shares_of(tree.deciding_counts)[:, tree.positive]
        self.base_rate = float(self.rates[0])

    def lift(self, rate: Any) -> Any:
        """Return the lift of one rate, or of each in an array."""
        return rate / (self.base_rate or 1)

    def in_words(self, rate: float) -> str:
        return f"rate {rate_in_words(rate)}, lift {lift_in_words(self.lift(rate))}"


def rate_in_words(rate: float) -> str:
    """Write a rate as a percentage: to one decimal, or below 1% to two significant digits."""
    decimals = -1 - math.floor(math.log10(rate)) if 0 < rate < 0.01 else 1
    return f"{rate:.{decimals}%}"


def lift_in_words(lift: float) -> str:
    return f"{lift:,.2f}"
