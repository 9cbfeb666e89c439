"""Estimate how well a way of training predicts, from rows that each fold's model never saw."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from partree.api.defaults import with_defaults
from partree.api.folds.partitions import Partition, folds_of
from partree.api.folds.settings import Folding
from partree.api.forest_training import grow_forest
from partree.api.learning import finish_tree, grow_tree
from partree.api.measures.class_scores import ClassScores
from partree.api.measures.number_scores import NumberScores
from partree.api.model import Model
from partree.api.preparing import Loaded, prepare
from partree.api.progress import Progress
from partree.comm.communicator import Communicator
from partree.data.given import Data
from partree.engine.task import Task
from partree.engine.weighing import positive_label
from partree.errors import InputError
from partree.options import Options
from partree.pruning.held_out import Labelled, labelled_for
from partree.tree.prediction import Predicts

Json = dict[str, Any]


class _FoldModel(NamedTuple):
    nodes: int
    predictor: Predicts
    training_rows: int
    held: Iterator[Labelled]  # this rank's held-out rows


def cross_validate(
    comm: Communicator,
    data: Data,
    options: Options,
    folding: Folding,
    progress: Progress,
    validation: Data | None = None,
) -> Json:
    """Collective. Give all ranks the measures of `evaluate` on the held-out rows, and by fold."""
    if len(set(comm.allgather_messages(folding, Folding))) > 1:
        raise InputError("the ranks were given different options")
    with comm.sharing_input_errors():
        if folding.stratify and with_defaults(options).is_regression:
            raise InputError("--stratify needs classes, so regression does not take it")
    if options.trees and options.seed is None:  # one seed draws the folds and their forests
        options = msgspec.structs.replace(options, seed=folding.seed)
    loaded = prepare(comm, data, options, progress, validation, fold_column=folding.column)
    comm.new_meter("fit")
    partition = folding.partition(loaded.shard, comm)
    folds = []
    is_regression = loaded.shard.schema.target.is_numeric
    measurer = _NumberMeasurer(loaded, comm) if is_regression else _ClassMeasurer(loaded, comm)
    for model in _fold_models(comm, loaded, partition):
        sizes = {"training_rows": model.training_rows, "nodes": model.nodes}
        folds.append(measurer.measure(model) | sizes)
        if comm.rank == 0:
            progress.measured_fold(len(folds), folding.folds, folds[-1])
    return comm.broadcast_message(measurer.pooled() | {"folds": folds}, Json)


def _fold_models(comm: Communicator, loaded: Loaded, partition: Partition) -> Iterator[_FoldModel]:
    """Collective. Train on the rest of each fold in turn."""
    for rest, subset, held in folds_of(loaded.shard, partition, comm):
        task = Task(rest, loaded.options, comm, workers=loaded.workers, subset=subset)
        model: Model
        if task.options.trees:
            model = grow_forest(task)[0]
        else:
            grown = grow_tree(task)
            pruned = finish_tree(grown, task, loaded.validation)
            model = Model(pruned.tree, grown.schema, task.options)
        predictor = model._predictor
        yield _FoldModel(
            model.nodes, predictor, rest.total_rows, labelled_for(predictor, held, rest)
        )


class _ClassMeasurer:
    """Measures each fold's classifier, and all folds together.

    `measure` is collective. Only rank 0 gets the measures.
    """

    def __init__(self, loaded: Loaded, comm: Communicator) -> None:
        schema, self._comm = loaded.shard.schema, comm
        self._target, self._positive = schema.target, positive_label(loaded.options, schema)
        self._pooled = ClassScores(self._target, self._positive)

    def measure(self, model: _FoldModel) -> Json:
        scores = ClassScores(self._target, self._positive)
        for part in model.held:
            scores.add(model.predictor, *part)
        scores.collect(self._comm)
        if self._comm.rank:
            return {}
        self._pooled.absorb(scores.packed())
        return scores.overall()

    def pooled(self) -> Json:
        return {} if self._comm.rank else self._pooled.summary()


class _NumberMeasurer:
    """Measures each fold's regression, and all folds together. Both methods are collective."""

    def __init__(self, loaded: Loaded, comm: Communicator) -> None:
        self._is_poisson, self._comm = loaded.shard.schema.target.type == "count", comm
        self._pooled = NumberScores(self._is_poisson)

    def measure(self, model: _FoldModel) -> Json:
        own = NumberScores(self._is_poisson)
        for values, targets, weights in model.held:
            predicted = model.predictor.means(values)
            for scores in (self._pooled, own):
                scores.add(predicted, targets, weights)
        return own.summary(self._comm)

    def pooled(self) -> Json:
        return self._pooled.summary(self._comm)
