"""Compare a classifier's predictions with labels, in memory that does not grow with the rows."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.api.measures.curves import LEAST_PROBABILITY, Curve
from partree.api.measures.unseen_classes import UnseenClasses
from partree.comm.communicator import Communicator
from partree.comm.merging import merge_onto_rank_0
from partree.data.inference.categories import UNSEEN, typed_classes
from partree.data.schema import Target
from partree.kernels.arrays import Floats
from partree.threads import Workers
from partree.tree.prediction import GivesShares
from partree.tree.tree import likeliest

_CELLS_AT_ONCE = 2**22


class PackedScores(msgspec.Struct):
    """`ClassScores`, as a message. The bytes are those of its arrays."""

    rows: int
    errors: int
    is_weighted: bool
    confusion: bytes
    curves: list[bytes]


class ClassScores:
    """Running totals of a classifier's predictions: a confusion matrix, and a curve a class."""

    def __init__(self, target: Target, positive: int | None) -> None:
        self._target, self._positive = target, positive
        # The class whose risk is measured. Of two, scikit-learn takes the second.
        self._risk_label = 1 if positive is None and len(target.classes) == 2 else positive
        self.rows = self._errors = 0
        self.confusion = np.zeros((len(target.classes),) * 2)  # of the rows' weights
        self._is_weighted = False
        self._curves = [Curve.empty()] * len(target.classes)

    def add(
        self,
        predictor: GivesShares,
        values: Floats,
        labels: NDArray[Any],
        weights: Floats | None = None,
        workers: Workers | None = None,
    ) -> NDArray[np.int64]:
        """Predict a batch, count it, and return each row's predicted class.

        `values` are (columns, rows). A row whose label is UNSEEN, a class that the model lacks,
        counts as an error but is not in `confusion`.
        """
        self._is_weighted |= weights is not None
        weights = np.ones(len(labels)) if weights is None else weights
        predicted = np.empty(len(labels), np.int64)
        workers = workers or Workers()
        step = max(min(_CELLS_AT_ONCE // len(self._curves), -(-len(labels) // workers.count)), 1)
        parts = [slice(start, start + step) for start in range(0, len(labels), step)]
        routed = workers.stream(lambda part: predictor.outcomes(values[:, part].copy()), parts)
        # Rows that end alike, as at one leaf, have one outcome. `shares` has a row for each.
        for part, (shares, outcomes) in zip(parts, routed, strict=True):
            predicted[part] = likeliest(shares)[outcomes]
            is_known = labels[part] != UNSEEN
            own, counts = labels[part][is_known], np.zeros(shares.shape)
            np.add.at(counts, (outcomes[is_known], own), weights[part][is_known])
            np.add.at(self.confusion, (own, predicted[part][is_known]), weights[part][is_known])
            totals = np.bincount(outcomes, weights[part], len(shares))
            rows = np.bincount(outcomes, minlength=len(shares)).astype(np.float64)
            for label, (scores, events) in enumerate(zip(shares.T, counts.T, strict=True)):
                points = Curve(scores.round(12), events, (totals - events).clip(0), rows)
                self._curves[label] = self._curves[label].joined(points)
        self.rows += len(labels)
        self._errors += int(np.count_nonzero(predicted != labels))
        return predicted

    def collect(self, comm: Communicator) -> None:
        """Collective. Add all other ranks' totals to those of rank 0."""
        merge_onto_rank_0(comm, self.packed, self.absorb, PackedScores)

    def packed(self) -> PackedScores:
        arrays = self.confusion.tobytes(), [curve.to_bytes() for curve in self._curves]
        return PackedScores(self.rows, self._errors, self._is_weighted, *arrays)

    def absorb(self, other: PackedScores) -> None:
        self.rows += other.rows
        self._errors += other.errors
        self._is_weighted |= other.is_weighted
        self.confusion += np.frombuffer(other.confusion).reshape(self.confusion.shape)
        for label, curve in enumerate(other.curves):
            self._curves[label] = self._curves[label].joined(Curve.from_bytes(curve))

    def overall(self, unseen: UnseenClasses | None = None) -> dict[str, Any]:
        """Return the measures that are one number each, which `cv` also gives for each fold."""
        unseen = unseen or UnseenClasses(self._target)
        curves, unseen_weight = self._curves, float(unseen.predicted.sum())
        weight = float(self.confusion.sum()) + unseen_weight
        # The model gives an unseen class a probability of 0.
        log_loss = sum(map(Curve.total_log_loss, curves))
        log_loss -= unseen_weight * math.log(LEAST_PROBABILITY)
        squared_error = sum(map(Curve.total_squared_error, curves)) + unseen_weight
        if len(curves) + unseen.count == 2:  # whose two errors are one error, counted twice
            squared_error /= 2
        ranked = curves if self._risk_label is None else [curves[self._risk_label]]
        return {
            "rows": self.rows,
            "accuracy": float(self.confusion.trace() / weight),
            "roc_auc": _mean_of_defined([curve.roc_auc() for curve in curves]),
            "log_loss": log_loss / weight,
            "brier": squared_error / weight,
            "average_precision": _mean_of_defined([each.average_precision() for each in ranked]),
        }

    def summary(self, unseen: UnseenClasses | None = None) -> dict[str, Any]:
        """Return all the measures. docs/measuring.md has the keys.

        In the lists by class, the `unseen` classes follow the model's own.
        """
        unseen = unseen or UnseenClasses(self._target)
        more = unseen.confusion_rows()
        confusion = np.pad(np.vstack([self.confusion, *more.values()]), [(0, 0), (0, len(more))])
        confusion = confusion if self._is_weighted else confusion.astype(np.int64)
        hits, actual, said = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        of_labels: dict[str, Any] = {
            "precision": _share(hits, said),
            "recall": _share(hits, actual),
            "f1": _share(2 * hits, actual + said),
        }
        # A class that is never predicted scores 0, so an unseen one adds only to the divisor.
        occurring = int(np.count_nonzero((actual + said)[: len(self.confusion)])) + unseen.count
        classes, risk = typed_classes(self._target).to_pylist(), self._risk_label
        by_class = {key: own.tolist() for key, own in of_labels.items()} | {
            "roc_auc": [*map(Curve.roc_auc, self._curves), *[None] * len(more)],
            "average_precision": [*map(Curve.average_precision, self._curves), *[None] * len(more)],
            "support": actual.tolist(),
        }
        bands = [] if risk is None else self._curves[risk].calibration(self._is_weighted)
        return {
            **self.overall(unseen),
            **({"weight": float(actual.sum())} if self._is_weighted else {}),
            "errors": self._errors,
            **{key: float(own.sum() / occurring) for key, own in of_labels.items()},
            "classes": [*classes, *more],
            "unseen_classes": unseen.count,
            "by_class": by_class,
            "confusion": confusion.tolist(),
            "positive": None if self._positive is None else classes[self._positive],
            "risk_of": None if risk is None else classes[risk],
            "calibration": bands,
        }


def _share(parts: NDArray[Any], wholes: NDArray[Any]) -> Floats:
    return np.asarray(parts / np.where(wholes > 0, wholes, 1))


def _mean_of_defined(figures: list[float | None]) -> float | None:
    defined = [figure for figure in figures if figure is not None]
    return float(np.mean(defined)) if defined else None
