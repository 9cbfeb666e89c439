"""A tree's positive class: its rate, and the lift of that rate over the root's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.tree.tree import Tree, shares_of


class Risk:
    """Of a tree that has a positive class."""

    def __init__(self, tree: Tree) -> None:
        assert tree.positive is not None
        #: By node, as `predict_proba` gives them.
        self.rates: NDArray[np.float64] = shares_of(tree.deciding_counts)[:, tree.positive]
        self.base_rate = float(self.rates[0])

    def lift(self, rate: Any) -> Any:
        """Of one rate or an array of them."""
        return rate / (self.base_rate or 1)

    def in_words(self, rate: float) -> str:
        return f"rate {rate_in_words(rate)}, lift {lift_in_words(self.lift(rate))}"


def rate_in_words(rate: float) -> str:
    """To one decimal as any share is, or below 1% to two significant digits."""
    decimals = -1 - math.floor(math.log10(rate)) if 0 < rate < 0.01 else 1
    return f"{rate:.{decimals}%}"


def lift_in_words(lift: float) -> str:
    return f"{lift:,.2f}"
