"""Measure a model on labelled rows, a batch at a time."""

from typing import Any

import numpy as np

from partree.api.measures.class_scores import ClassScores
from partree.api.measures.number_scores import NumberScores
from partree.api.measures.unseen_classes import MOST_LISTED, PackedUnseen, UnseenClasses
from partree.comm.communicator import Communicator
from partree.comm.merging import merge_onto_rank_0
from partree.data.inference.categories import UNSEEN, Codebook
from partree.data.inference.words import Words
from partree.data.new_rows.features import FeatureReader
from partree.data.schema import Target
from partree.errors import InputError, warn
from partree.threads import Workers
from partree.tree.prediction import Predicts


def evaluate(
    positive: int | None,
    predictor: Predicts,
    target: Target,
    reader: FeatureReader,
    workers: Workers,
    comm: Communicator,
) -> dict[str, Any]:
    """Collective. Measure predictions for the reader's rows. Rank 0 gets the result, and warns."""
    if not target.is_numeric:
        scores = ClassScores(target, positive)
        return _evaluate_classes(scores, predictor, target, reader, workers, comm)
    left_out = 0
    errors, batches = NumberScores(target.type == "count"), reader.batches()
    with comm.sharing_input_errors():
        for own, means in workers.stream(lambda b: (b, predictor.means(b.values)), batches):
            assert own.numbers is not None
            errors.add(means, own.numbers, own.weights)
            left_out += own.left_out
    reader.warn_of_unseen()
    summary = errors.summary(comm)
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
        warn(f"left out {unlabelled:,} row{'s' if unlabelled > 1 else ''} with no {target.name!r}")


def _evaluate_classes(
    scores: ClassScores,
    predictor: Predicts,
    target: Target,
    reader: FeatureReader,
    workers: Workers,
    comm: Communicator,
) -> dict[str, Any]:
    with comm.sharing_input_errors():
        unseen, unlabelled = _score_own_rows(scores, predictor, target, reader, workers)
    reader.warn_of_unseen()
    scores.collect(comm)
    merge_onto_rank_0(comm, unseen.packed, unseen.absorb, PackedUnseen)
    unlabelled = int(comm.allreduce(np.array([unlabelled]), "sum")[0])
    with comm.sharing_input_errors():
        if comm.rank == 0:
            _check_labels(scores, unseen, unlabelled, target)
    return scores.summary(unseen) if comm.rank == 0 else {}


def _score_own_rows(
    scores: ClassScores,
    predictor: Predicts,
    target: Target,
    reader: FeatureReader,
    workers: Workers,
) -> tuple[UnseenClasses, int]:
    """Add this rank's rows to `scores`.

    Return a tally of the rows whose classes the model lacks, and the number with no label.
    """
    unseen, codebook = UnseenClasses(target), Codebook(target.classes)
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
    return unseen, unlabelled


def _check_labels(
    scores: ClassScores, unseen: UnseenClasses, unlabelled: int, target: Target
) -> None:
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
    noun = "rows" if rows > 1 else "row"
    pooled = f". There are over {MOST_LISTED:,}, so they are listed as one"
    return (
        f"labels that the model never saw, such as {unseen.example!r}, are in {rows:,} "
        f"{noun}. Those rows are errors, and each such label counts in the means as "
        f"a class with a recall of 0{pooled if unseen.count > MOST_LISTED else ''}"
    )
