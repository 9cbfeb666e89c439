"""The colours of classes and of rates, and the legend that explains them.

A *rate* is a node's share of the positive class: see risk.py.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema
from partree.export.conditions import quoted, rows_in_words
from partree.export.risk import Risk, rate_in_words
from partree.tree.tree import Tree

# Okabe and Ito's, which most colour-blind readers can tell apart. The last is grey.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777")
# Each is darker than the one before, so the order survives printing in grey.
_RATE_COLOURS = ("#fff6d0", "#fdcb76", "#f68d45", "#d2402a", "#7f1020")
_LEAST_LUMINANCE_UNDER_BLACK = 0.23


class Legend(NamedTuple):
    heading: str
    keys: list[tuple[str, str]]  # a colour, and what it stands for


def legend_of(tree: Tree, schema: Schema) -> Legend | None:
    """Return the legend of a picture, or None for a regression tree, which has one colour."""
    if tree.numbers:
        return None
    if tree.positive is not None:
        return RateScale(Risk(tree)).legend()
    colours, classes, sizes = class_colours(tree), schema.target.classes, tree.counts[0]
    keys = []
    for label in _largest_first(tree):
        size = sizes.item(label)
        words = rows_in_words(size) if tree.row_counts is None else f"weight {size:,.1f}"
        keys.append((colours[label], f"{quoted(classes[label])} ({words})"))
    sharing = colours.count(COLOURS[-1])
    return Legend(
        f"Classes (the {sharing:,} smallest share grey)" if sharing > 1 else "Classes", keys
    )


def class_colours(tree: Tree) -> list[str]:
    """Return each class's colour. If there are too few, the smallest classes share grey."""
    n_classes = tree.counts.shape[1]
    if n_classes <= len(COLOURS):
        return list(COLOURS[:n_classes])
    own = dict(zip(_largest_first(tree), COLOURS, strict=False))
    return [own.get(label, COLOURS[-1]) for label in range(n_classes)]


class RateScale:
    """A colour scale from the tree's least rate to its greatest.

    It is even in the square root, so that one small leaf of 100% does not leave the rest all pale.
    """

    def __init__(self, risk: Risk) -> None:
        self._least, self._greatest = float(risk.rates.min()), float(risk.rates.max())
        # With only one rate, any span will do: that rate gets the first colour.
        end = self._greatest**0.5 if self._least < self._greatest else 2
        self._stops = np.linspace(self._least**0.5, end, len(_RATE_COLOURS))

    def colours(self, rates: NDArray[np.float64]) -> list[str]:
        stops, channels = self._stops, zip(*map(_channels, _RATE_COLOURS), strict=True)
        mixed = (np.interp(np.sqrt(rates), stops, each).round().astype(int) for each in channels)
        return [f"#{r:02x}{g:02x}{b:02x}" for r, g, b in zip(*mixed, strict=True)]

    def legend(self) -> Legend:
        higher = [*self._stops[1:-1] ** 2, self._greatest] if self._least < self._greatest else []
        rates = np.array([self._least, *higher])
        keys = zip(self.colours(rates), map(rate_in_words, rates.tolist()), strict=True)
        return Legend("Colour shows the rate, and darker is higher", list(keys))


def ink_on(colour: str) -> str:
    """Return black or white, whichever is easier to read on this colour."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in _channels(colour))
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return "black" if luminance >= _LEAST_LUMINANCE_UNDER_BLACK else "white"


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour.removeprefix("#"))


def _largest_first(tree: Tree) -> list[int]:
    return list(np.argsort(-tree.counts[0], kind="stable").tolist())
