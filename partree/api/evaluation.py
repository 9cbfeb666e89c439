"""Compare a model's predictions with labels, in memory that does not grow with the rows."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.api.number_scores import NumberScores
from partree.api.unseen_classes import MOST_LISTED, PackedUnseen, UnseenClasses
from partree.comm.communicator import Communicator
from partree.comm.merging import merge_onto_rank_0
from partree.data.features import FeatureReader
from partree.data.inference.categories import UNSEEN, Codebook, typed_classes
from partree.data.inference.words import Words
from partree.data.schema import Target
from partree.errors import InputError, warn
from partree.threads import Workers
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree, likeliest

Floats = NDArray[np.float64]

_CELLS_AT_ONCE = 2**22


class _PackedScores(msgspec.Struct):
    """`Scores`, as a message. The bytes are those of its arrays."""

    rows: int
    errors: int
    is_weighted: bool
    confusion: bytes
    curves: list[bytes]


class Scores:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.rows = self._errors = 0
        self.confusion = np.zeros((len(target.classes),) * 2)  # of the rows' weights
        self._is_weighted = False
        # By class: rows of (its predicted share, the weight of that class, that of other classes).
        self._curves = [np.empty((0, 3))] * len(target.classes)

    def add(
        self,
        predictor: Predictor,
        values: Floats,
        labels: NDArray[Any],
        weights: Floats | None = None,
        workers: Workers | None = None,
    ) -> NDArray[np.int64]:
        """Gives each row's predicted class. An UNSEEN label has no part in `confusion`."""
        self._is_weighted |= weights is not None
        weights = np.ones(len(labels)) if weights is None else weights
        predicted = np.empty(len(labels), np.int64)
        workers = workers or Workers()
        step = max(min(_CELLS_AT_ONCE // len(self._curves), -(-len(labels) // workers.count)), 1)
        parts = [slice(start, start + step) for start in range(0, len(labels), step)]
        routed = workers.stream(lambda part: predictor.outcomes(values[:, part].copy()), parts)
        for part, (shares, outcomes) in zip(parts, routed, strict=True):
            predicted[part] = likeliest(shares)[outcomes]
            is_known = labels[part] != UNSEEN
            own, counts = labels[part][is_known], np.zeros(shares.shape)
            np.add.at(counts, (outcomes[is_known], own), weights[part][is_known])
            np.add.at(self.confusion, (own, predicted[part][is_known]), weights[part][is_known])
            totals = np.bincount(outcomes, weights[part], len(shares))
            for label, (scores, hits) in enumerate(zip(shares.T, counts.T, strict=True)):
                points = np.column_stack([scores.round(12), hits, (totals - hits).clip(0)])
                self._curves[label] = _merged(np.concatenate([self._curves[label], points]))
        self.rows += len(labels)
        self._errors += int(np.count_nonzero(predicted != labels))
        return predicted

    def share(self, comm: Communicator) -> None:
        """Collective. Every rank gets the scores of all."""
        self.confusion = comm.allreduce(self.confusion, "sum")
        self.rows, self._errors = comm.allreduce(
            np.array([self.rows, self._errors]), "sum"
        ).tolist()
        self._curves = [_merged(comm.allgather(curve)[0]) for curve in self._curves]

    def collect(self, comm: Communicator) -> None:
        """Collective. Rank 0 alone gets the scores of all."""
        merge_onto_rank_0(comm, self._packed, self._absorb, _PackedScores)

    def _packed(self) -> _PackedScores:
        arrays = self.confusion.tobytes(), [curve.tobytes() for curve in self._curves]
        return _PackedScores(self.rows, self._errors, self._is_weighted, *arrays)

    def _absorb(self, other: _PackedScores) -> None:
        self.rows += other.rows
        self._errors += other.errors
        self._is_weighted |= other.is_weighted
        self.confusion += np.frombuffer(other.confusion).reshape(self.confusion.shape)
        for label, curve in enumerate(other.curves):
            points = np.frombuffer(curve).reshape(-1, 3)
            self._curves[label] = _merged(np.concatenate([self._curves[label], points]))

    def summary(self, unseen: UnseenClasses | None = None) -> dict[str, Any]:
        """docs/understanding.md has the keys. The `unseen` classes follow the model's own."""
        unseen = unseen or UnseenClasses(self._target)
        more = unseen.confusion_rows()
        confusion = np.pad(np.vstack([self.confusion, *more.values()]), [(0, 0), (0, len(more))])
        confusion = confusion if self._is_weighted else confusion.astype(np.int64)
        hits, actual, said = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        by_class: dict[str, Any] = {
            "precision": _share(hits, said),
            "recall": _share(hits, actual),
            "f1": _share(2 * hits, actual + said),
        }
        # A class that is never predicted scores 0, so an unseen one adds only to the divisor.
        occurring = int(np.count_nonzero((actual + said)[: len(self.confusion)])) + unseen.count
        areas = [*map(_area_under, self._curves), *[None] * len(more)]
        known_areas = [area for area in areas if area is not None]
        return {
            "rows": self.rows,
            **({"weight": float(actual.sum())} if self._is_weighted else {}),
            "errors": self._errors,
            "accuracy": float(hits.sum() / actual.sum()),
            **{key: float(own.sum() / occurring) for key, own in by_class.items()},
            "roc_auc": float(np.mean(known_areas)) if known_areas else None,
            "classes": [*typed_classes(self._target).to_pylist(), *more],
            "unseen_classes": unseen.count,
            "by_class": {key: own.tolist() for key, own in by_class.items()}
            | {"roc_auc": areas, "support": actual.tolist()},
            "confusion": confusion.tolist(),
        }


def _share(parts: NDArray[Any], wholes: NDArray[Any]) -> Floats:
    return np.asarray(parts / np.where(wholes > 0, wholes, 1))


def _merged(points: Floats) -> Floats:
    scores, places = np.unique(points[:, 0], return_inverse=True)
    return np.column_stack([scores, *(np.bincount(places, own) for own in points.T[1:])])


def _area_under(curve: Floats) -> float | None:
    """The chance that a row of the class scores above another, with ties as halves."""
    _, hits, others = curve.T
    pairs = hits.sum() * others.sum()
    return float((hits * (others.cumsum() - others / 2)).sum() / pairs) if pairs else None


def evaluate(
    tree: Tree,
    predictor: Predictor,
    target: Target,
    reader: FeatureReader,
    workers: Workers,
    comm: Communicator,
) -> dict[str, Any]:
    """Collective. The measures, and the warnings, are rank 0's."""
    if not tree.numbers:
        return _evaluate_classes(predictor, target, reader, workers, comm)
    means, left_out = tree.numbers.means, 0
    scores, batches = NumberScores(target.type == "count"), reader.batches()
    with comm.sharing_input_errors():
        for own, places in workers.stream(lambda b: (b, predictor.answers(b.values)), batches):
            assert own.numbers is not None
            scores.add(means[places], own.numbers, own.weights)
            left_out += own.left_out
    reader.warn_of_unseen()
    summary = scores.summary(comm)
    left_out = int(comm.allreduce(np.array([left_out]), "sum")[0])
    with comm.sharing_input_errors():
        if comm.rank == 0:
            _check_rows(summary["rows"], left_out, target)
    return summary


def _check_rows(rows: int, unlabelled: int, target: Target) -> None:
    if not rows:
        weighs = " and any weight" if target.weight or target.exposure else ""
        raise InputError(f"the data has no rows with a {target.name!r}{weighs}")
    if unlabelled:
        warn(f"left out {unlabelled:,} row{'s' * (unlabelled > 1)} with no {target.name!r}")


def _evaluate_classes(
    predictor: Predictor,
    target: Target,
    reader: FeatureReader,
    workers: Workers,
    comm: Communicator,
) -> dict[str, Any]:
    with comm.sharing_input_errors():
        scores, unseen, unlabelled = _score_own_rows(predictor, target, reader, workers)
    reader.warn_of_unseen()
    scores.collect(comm)
    merge_onto_rank_0(comm, unseen.packed, unseen.absorb, PackedUnseen)
    unlabelled = int(comm.allreduce(np.array([unlabelled]), "sum")[0])
    with comm.sharing_input_errors():
        if comm.rank == 0:
            _check_labels(scores, unseen, unlabelled, target)
    return scores.summary(unseen) if comm.rank == 0 else {}


def _score_own_rows(
    predictor: Predictor, target: Target, reader: FeatureReader, workers: Workers
) -> tuple[Scores, UnseenClasses, int]:
    """The last is the number of rows with no label."""
    scores, unseen, codebook = Scores(target), UnseenClasses(target), Codebook(target.classes)
    unlabelled = 0
    for values, labels, _, weights, left_out in reader.batches():
        assert labels is not None
        unlabelled += left_out
        actual = codebook.encode(labels)
        has_label = actual < len(target.classes)
        if not has_label.all():
            unlabelled += int((~has_label).sum())
            values, actual = values[:, has_label], actual[has_label]
            weights = None if weights is None else weights[has_label]
        predicted = scores.add(predictor, values, actual, weights, workers)
        if (is_unseen := actual == UNSEEN).any():
            words = Words(labels.distinct, labels.indices[has_label][is_unseen])
            own = np.ones(len(words.indices)) if weights is None else weights[is_unseen]
            unseen.add(words, predicted[is_unseen], own)
    return scores, unseen, unlabelled


def _check_labels(scores: Scores, unseen: UnseenClasses, unlabelled: int, target: Target) -> None:
    if unseen.count and not scores.confusion.any():
        raise InputError(
            f"no label in {target.name!r} is one of the model's: the data has {unseen.example!r}, "
            f"and the model has {', '.join(map(repr, target.classes[:5]))}"
        )
    _check_rows(scores.rows, unlabelled, target)
    if unseen.count:
        warn(_about_unseen(unseen))


def _about_unseen(unseen: UnseenClasses) -> str:
    rows = unseen.rows
    pooled = f". There are over {MOST_LISTED:,}, so they are listed as one"
    return (
        f"labels that the model never saw, such as {unseen.example!r}, are in {rows:,} "
        f"row{'s' * (rows > 1)}. Those rows are errors, and each such label counts in the means as "
        f"a class with a recall of 0{pooled if unseen.count > MOST_LISTED else ''}"
    )
