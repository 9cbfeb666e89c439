"""Measures of predicted probabilities, from the rows that got each distinct one.

For one class, an *event* is a row that has the class. A tree gives few distinct probabilities, so a
curve is small however many rows it counts. A forest gives nearly every row its own, so a curve that
grows past `_MOST_POINTS` has its probabilities rounded.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.kernels.arrays import Floats

BANDS = 10
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # in a log loss, as in scikit-learn
_MOST_POINTS = 2**17
_ROUNDED_BITS = 12  # significant ones, of a probability or of 1 less that, whichever is smaller


class Curve(NamedTuple):
    """One class against all other rows. Each array has an item for each distinct probability."""

    probabilities: Floats  # rising
    events: Floats  # the weight of the rows that have the class
    others: Floats  # the weight of the other rows
    rows: Floats  # the number of rows of both kinds
    is_rounded: bool = False

    @classmethod
    def empty(cls) -> "Curve":
        return cls(*np.empty((4, 0)))

    @classmethod
    def from_bytes(cls, content: bytes) -> "Curve":
        probabilities, events, others, rows = np.frombuffer(content[:-1]).reshape(4, -1)
        return cls(probabilities, events, others, rows, is_rounded=bool(content[-1]))

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.probabilities, self.events, self.others, self.rows

    def to_bytes(self) -> bytes:
        return np.array(self.arrays).tobytes() + bytes([self.is_rounded])

    def joined(self, other: "Curve") -> "Curve":
        """Return the sum of two curves. The other's probabilities may repeat, in any order.

        Whether the sum is rounded depends only on all the rows, and not on the order of joining.
        """
        is_rounded = self.is_rounded or other.is_rounded
        both = [each._rounded() if is_rounded else each for each in (self, other)]
        probabilities, *amounts = np.concatenate([each.arrays for each in both], axis=1)
        distinct, places = np.unique(probabilities, return_inverse=True)
        events, others, rows = (np.bincount(places, own).astype(np.float64) for own in amounts)
        whole = Curve(distinct, events, others, rows, is_rounded)
        if len(distinct) > _MOST_POINTS and not is_rounded:
            return Curve.empty().joined(whole._rounded())
        return whole

    def _rounded(self) -> "Curve":
        """Return the curve with rounded probabilities, some of which may then repeat."""
        if self.is_rounded:
            return self
        is_high = self.probabilities > 0.5
        fractions, powers = np.frexp(np.where(is_high, 1 - self.probabilities, self.probabilities))
        small = np.ldexp(np.rint(fractions * 2**_ROUNDED_BITS), powers - _ROUNDED_BITS)
        return self._replace(probabilities=np.where(is_high, 1 - small, small), is_rounded=True)

    def roc_auc(self) -> float | None:
        """Return the chance that an event scores above another row, with ties as halves."""
        events, others = self.events, self.others
        pairs = events.sum() * others.sum()
        return float((events * (others.cumsum() - others / 2)).sum() / pairs) if pairs else None

    def average_precision(self) -> float | None:
        """Return the mean, over events, of the precision among rows that score at least as high."""
        events, weights = self.events[::-1], (self.events + self.others)[::-1]
        if not events.any():
            return None
        return float((events * events.cumsum() / weights.cumsum()).sum() / events.sum())

    def total_log_loss(self) -> float:
        """Return the weighted sum of -log(probability) over the events."""
        clipped = self.probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return float((self.events * -np.log(clipped)).sum())

    def total_squared_error(self) -> float:
        """Return the weighted sum, over all rows, of the squared error in this probability."""
        misses = self.events * (1 - self.probabilities) ** 2 + self.others * self.probabilities**2
        return float(misses.sum())

    def calibration(self, is_weighted: bool) -> list[dict[str, Any]]:
        """Return bands of about equal weight, riskiest first. docs/measuring.md has the keys."""
        probabilities, events, others, rows = (each[::-1] for each in self.arrays)
        weights = events + others
        starts = _band_starts(weights)
        lowest = np.minimum.reduceat(probabilities, starts)
        rows, expected, events, weights = (
            np.add.reduceat(each, starts)
            for each in (rows, probabilities * weights, events, weights)
        )
        all_weight, all_events = weights.cumsum()[-1], events.cumsum()[-1]
        observed, undefined = events / weights, np.full(len(starts), None)
        columns = {
            "lowest": lowest,
            "highest": probabilities[starts],
            "rows": rows.astype(np.int64),
            **({"weight": weights} if is_weighted else {}),
            "events": events if is_weighted else events.astype(np.int64),
            "predicted": expected / weights,
            "observed": observed,
            "lift": observed / (all_events / all_weight) if all_events else undefined,
            "cumulative_rows": weights.cumsum() / all_weight,
            "cumulative_events": events.cumsum() / all_events if all_events else undefined,
        }
        bands = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, band, strict=True)) for band in bands]


def _band_starts(weights: Floats) -> NDArray[np.intp]:
    """Return the place of each band's first probability.

    The rows of one probability stay together, in the tenth of the weight that their middle is in.
    """
    if len(weights) <= BANDS:
        return np.arange(len(weights))
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    # Rounded, so that the order in which weights were added cannot move a middle over an edge.
    tenths = np.floor((BANDS * middles).round(9)).clip(max=BANDS - 1)
    return np.flatnonzero(np.diff(tenths, prepend=-1))
