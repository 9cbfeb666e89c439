"""A regression tree's predictions, as text for people."""

import math

import numpy as np

from partree.tree.tree import Tree

_DIGITS = 4


def estimate_in_words(tree: Tree, node: int) -> str:
    """With more digits where the node's targets lie close together, far from zero."""
    assert tree.numbers
    spread = _spread(tree, node) or _spread(tree, int(tree.parent[node]))
    mean = float(tree.numbers.means[node])
    extra = math.ceil(math.log10(abs(mean) / spread)) if abs(mean) > spread > 0 else 0
    return rounded(mean, min(max(_DIGITS, extra + 3), 17) if spread else 17)


def spread_in_words(tree: Tree, node: int, has_exposure: bool) -> str:
    """For a rate, the events and exposure behind it. Otherwise the standard deviation."""
    assert tree.numbers
    if not has_exposure:
        return f"sd {rounded(_spread(tree, node))}"
    exposure = float(tree.weights[node])
    return f"{rounded(exposure * tree.numbers.means[node])} events in exposure {rounded(exposure)}"


def rounded(number: float, digits: int = _DIGITS) -> str:
    """To so many significant digits, or to a whole number if that has more."""
    short = float(f"{number:.{digits}g}")
    if not 1e-5 < abs(number) < 1e16:
        return repr(short).removesuffix(".0")
    return f"{number:,.0f}" if abs(short) >= 10**digits else f"{short:,}".removesuffix(".0")


def _spread(tree: Tree, node: int) -> float:
    assert tree.numbers
    return float(np.sqrt(tree.numbers.squared_errors[node] / tree.weights[node]))
