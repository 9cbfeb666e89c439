"""Estimate how well a way of training predicts, from rows that each fold's model never saw."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from partree.api.evaluation import Scores
from partree.api.folds import folds_of
from partree.api.learning import finish_tree, grow_tree
from partree.api.number_scores import NumberScores
from partree.api.training import Loaded
from partree.comm.communicator import Communicator
from partree.data.schema import Target
from partree.engine.task import Task
from partree.errors import InputError
from partree.pruning.held_out import Labelled, labelled_for
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree

Json = dict[str, Any]
Say = Callable[[str], None]
FoldModel = tuple[Tree, Predictor, Iterator[Labelled]]  # with this rank's held-out rows


def cross_validate(
    comm: Communicator, loaded: Loaded, count: int, seed: int | None, say: Say
) -> Json:
    """Collective. The measures of `evaluate` over all rows, and each fold's own."""
    shard, target, folds = loaded.shard, loaded.shard.schema.target, []
    if count > shard.total_rows:
        raise InputError(f"--folds is {count}, and the data has {shard.total_rows} rows")

    def on_fold(tree: Tree, measures: Json, in_words: str) -> None:
        folds.append(measures | {"nodes": tree.n_nodes})
        say(f"fold {len(folds)} of {count}: {in_words}, {len(tree):,} nodes")

    comm.new_meter("fit")
    measure = _measure_numbers if target.is_numeric else _measure_classes
    return measure(_fold_models(comm, loaded, count, seed), target, comm, on_fold) | {
        "folds": folds
    }


def _fold_models(
    comm: Communicator, loaded: Loaded, count: int, seed: int | None
) -> Iterator[FoldModel]:
    for rest, subset, held in folds_of(loaded.shard, count, seed, comm):
        task = Task(rest, loaded.options, comm, workers=loaded.workers, subset=subset)
        grown = grow_tree(task)
        tree = finish_tree(grown, task, loaded.validation).tree
        predictor = Predictor(tree, grown.schema)
        yield tree, predictor, labelled_for(predictor, held, rest)


def _measure_classes(
    models: Iterator[FoldModel],
    target: Target,
    comm: Communicator,
    on_fold: Callable[[Tree, Json, str], None],
) -> Json:
    scores, before = Scores(target), np.zeros(3)
    for tree, predictor, held in models:
        for part in held:
            scores.add(predictor, *part)
        own = np.array([scores.rows, scores.confusion.sum(), scores.confusion.trace()], np.float64)
        so_far = comm.allreduce(own, "sum")
        (rows, weight, hits), before = (so_far - before).tolist(), so_far
        on_fold(
            tree, {"rows": int(rows), "accuracy": hits / weight}, f"accuracy {hits / weight:.2%}"
        )
    scores.share(comm)
    return scores.summary()


def _measure_numbers(
    models: Iterator[FoldModel],
    target: Target,
    comm: Communicator,
    on_fold: Callable[[Tree, Json, str], None],
) -> Json:
    pooled = NumberScores(target.type == "count")
    for tree, predictor, held in models:
        assert tree.numbers
        own = NumberScores(target.type == "count")
        for values, targets, weights in held:
            predicted = tree.numbers.means[predictor.answers(values)]
            for scores in (pooled, own):
                scores.add(predicted, targets, weights)
        measures = own.summary(comm)
        on_fold(tree, measures, f"RMSE {measures['rmse']:.6g}")
    return pooled.summary(comm)
