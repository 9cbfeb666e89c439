"""A regression tree's predictions, as text for people."""

import math

import numpy as np

from partree.tree.tree import Tree

_DIGITS = 4


def estimate_in_words(tree: Tree, node: int) -> str:
    """Write a node's mean, with more digits where its targets lie close together, far from zero."""
    assert tree.numbers
    spread = _spread(tree, node) or _spread(tree, int(tree.parent[node]))
    mean = float(tree.numbers.means[node])
    extra = math.ceil(math.log10(abs(mean) / spread)) if abs(mean) > spread > 0 else 0
    return rounded(mean, min(max(_DIGITS, extra + 3), 17) if spread else 17)


def spread_in_words(tree: Tree, node: int, has_exposure: bool) -> str:
    """Write a node's standard deviation or, with an exposure, its events and exposure."""
    assert tree.numbers
    if not has_exposure:
        return f"sd {rounded(_spread(tree, node))}"
    exposure = float(tree.weights[node])
    return f"{rounded(exposure * tree.numbers.means[node])} events in exposure {rounded(exposure)}"


def rounded(number: float, digits: int = _DIGITS) -> str:
    """Write a number to so many significant digits, or as a whole number if that has more."""
    short = float(f"{number:.{digits}g}")
    if not 1e-5 < abs(number) < 1e16:
        return repr(short).removesuffix(".0")
    return f"{number:,.0f}" if abs(short) >= 10**digits else f"{short:,}".removesuffix(".0")


def _spread(tree: Tree, node: int) -> float:
    """Return the standard deviation of a node's targets."""
    assert tree.numbers
    return float(np.sqrt(tree.numbers.squared_errors[node] / tree.weights[node]))
