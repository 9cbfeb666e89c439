"""Estimate how well a way of training predicts, from rows that each fold's model never saw."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partree.api.evaluation import Scores
from partree.api.folds import folds_of
from partree.api.learning import finish_tree, grow_tree
from partree.api.training import Loaded
from partree.comm.communicator import Communicator
from partree.engine.task import Task
from partree.errors import InputError
from partree.tree.prediction import Predictor


def cross_validate(
    comm: Communicator, loaded: Loaded, count: int, seed: int | None, say: Callable[[str], None]
) -> dict[str, Any]:
    """Collective. The measures of `evaluate` over all rows, and each fold's own."""
    shard, scores, folds = loaded.shard, Scores(loaded.shard.schema.target), []
    if count > shard.total_rows:
        raise InputError(f"--folds is {count}, and the data has {shard.total_rows} rows")
    before = np.zeros(2, np.int64)
    for rest, subset, held in folds_of(shard, count, seed, comm):
        task = Task(rest, loaded.options, comm, workers=loaded.workers, subset=subset)
        grown = grow_tree(task)
        tree = finish_tree(grown, task, loaded.validation).tree
        predictor = Predictor(tree, grown.schema)
        for part in held:
            scores.add(predictor, predictor.values_of(part), part.labels)
        so_far = comm.allreduce(np.array([scores.confusion.sum(), scores.confusion.trace()]), "sum")
        (rows, hits), before = (so_far - before).tolist(), so_far
        folds.append({"rows": rows, "accuracy": hits / rows, "nodes": tree.n_nodes})
        say(f"fold {len(folds)} of {count}: accuracy {hits / rows:.2%}, {len(tree):,} nodes")
    scores.share(comm)
    return scores.summary() | {"folds": folds}
