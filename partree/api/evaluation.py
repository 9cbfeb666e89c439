"""Compare a model's predictions with labels, in memory that does not grow with the rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.categories import UNSEEN, Codebook, typed_classes
from partree.data.features import Features
from partree.data.schema import Target
from partree.errors import InputError, warn
from partree.tree.prediction import Predictor
from partree.tree.tree import likeliest

Floats = NDArray[np.float64]

_CELLS_AT_ONCE = 2**22


class Scores:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.confusion = np.zeros((len(target.classes),) * 2, np.int64)
        # By class: rows of (its predicted share, the rows of that class, those of other classes).
        self._curves = [np.empty((0, 3))] * len(target.classes)

    def add(self, predictor: Predictor, values: Floats, labels: NDArray[np.int32]) -> None:
        step = max(_CELLS_AT_ONCE // len(self._curves), 1)
        for start in range(0, len(labels), step):
            shares, outcomes = predictor.outcomes(values[:, start : start + step].copy())
            own, counts = labels[start : start + step], np.zeros(shares.shape)
            np.add.at(counts, (outcomes, own), 1)
            np.add.at(self.confusion, (own, likeliest(shares)[outcomes]), 1)
            totals = counts.sum(axis=1)
            for label, (scores, hits) in enumerate(zip(shares.T, counts.T, strict=True)):
                points = np.column_stack([scores.round(12), hits, totals - hits])
                self._curves[label] = _merged(np.concatenate([self._curves[label], points]))

    def share(self, comm: Communicator) -> None:
        """Collective. Every rank gets the scores of all."""
        self.confusion = comm.allreduce(self.confusion, "sum")
        self._curves = [_merged(comm.allgather(curve)[0]) for curve in self._curves]

    def summary(self, foreign: int = 0) -> dict[str, Any]:
        """docs/understanding.md has the keys. `foreign` rows have labels that the model lacks."""
        hits, actual, said = self.confusion.diagonal(), *(self.confusion.sum(a) for a in (1, 0))
        by_class: dict[str, Any] = {
            "precision": hits / np.maximum(said, 1),
            "recall": hits / np.maximum(actual, 1),
            "f1": 2 * hits / np.maximum(actual + said, 1),
        }
        rows, occurs = int(actual.sum()) + foreign, actual + said > 0
        areas = list(map(_area_under, self._curves))
        known_areas = [area for area in areas if area is not None]
        return {
            "rows": rows,
            "errors": rows - int(hits.sum()),
            "accuracy": int(hits.sum()) / rows,
            **{key: float(own[occurs].mean()) for key, own in by_class.items()},
            "roc_auc": float(np.mean(known_areas)) if known_areas else None,
            "classes": typed_classes(self._target).to_pylist(),
            "by_class": {key: own.tolist() for key, own in by_class.items()} | {"roc_auc": areas},
            "confusion": self.confusion.tolist(),
        }


def _merged(points: Floats) -> Floats:
    scores, places = np.unique(points[:, 0], return_inverse=True)
    return np.column_stack([scores, *(np.bincount(places, own) for own in points.T[1:])])


def _area_under(curve: Floats) -> float | None:
    """The chance that a row of the class scores above another, with ties as halves."""
    _, hits, others = curve.T
    pairs = hits.sum() * others.sum()
    return float((hits * (others.cumsum() - others / 2)).sum() / pairs) if pairs else None


def evaluate(predictor: Predictor, target: Target, batches: Iterable[Features]) -> dict[str, Any]:
    scores, codebook = Scores(target), Codebook(target.classes)
    unlabelled, foreign, example = 0, 0, None
    for values, labels in batches:
        assert labels is not None
        actual = codebook.encode(labels)
        known = (actual != UNSEEN) & (actual < len(target.classes))
        scores.add(predictor, values if known.all() else values[:, known], actual[known])
        unlabelled += int((actual == len(target.classes)).sum())
        if (strangers := np.flatnonzero(actual == UNSEEN)).size:
            foreign += strangers.size
            example = example or labels.distinct[int(labels.indices[strangers[0]])].as_py()

    if not (scores.confusion.any() or foreign):
        raise InputError(f"the data has no rows with a {target.name!r}")
    if not scores.confusion.any():
        raise InputError(
            f"no label in {target.name!r} is one of the model's: the data has {example!r}, and "
            f"the model has {', '.join(map(repr, target.classes[:5]))}"
        )
    if unlabelled:
        warn(f"left out {unlabelled:,} row{'s' * (unlabelled > 1)} with no {target.name!r}")
    if foreign:
        warn(
            f"labels that the model never saw, such as {example!r}, are in {foreign:,} "
            f"row{'s' * (foreign > 1)}. They count as errors, and in no other measure"
        )
    return scores.summary(foreign)
