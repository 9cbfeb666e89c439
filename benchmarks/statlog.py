"""The eight STATLOG sets, with the SLIQ paper's figures."""

from typing import NamedTuple

import numpy as np
import pyarrow.csv

import partree


class Set(NamedTuple):
    paper_accuracy: float
    paper_size: float
    folds: int | None = None  # None: the set comes as a training and a test file
    categorical: tuple[str, ...] = ()


SETS = {
    "australian": Set(84.9, 10.6, 10, ("A1", "A4", "A5", "A6", "A8", "A9", "A11", "A12")),
    "diabetes": Set(75.4, 21.2, 12),
    "dna": Set(92.1, 45, None, tuple(f"V{number}" for number in range(1, 181))),
    "letter": Set(84.6, 879),
    "satimage": Set(86.3, 133),
    "segment": Set(94.6, 16.2, 10),
    "shuttle": Set(99.9, 27),
    "vehicle": Set(70.3, 49.4, 9),
}


def parts_of(folder, name):
    """Pairs of training and test rows."""
    if not (folds := SETS[name].folds):
        return [tuple(pyarrow.csv.read_csv(folder / f"{name}-{p}.csv") for p in ("train", "test"))]
    table = pyarrow.csv.read_csv(folder / f"{name}.csv")
    fold = np.arange(len(table)) % folds
    return [(table.filter(fold != i), table.filter(fold == i)) for i in range(folds)]


def score(parts, train):
    """Accuracy in percent, and the mean nodes or rules and seconds of a fit."""
    models = [train(rows) for rows, _ in parts]
    results = [model.evaluate(test) for model, (_, test) in zip(models, parts, strict=True)]
    errors, rows = (sum(each[key] for each in results) for key in ("errors", "rows"))
    sizes = [model.nodes if model.rules is None else model.rules for model in models]
    seconds = [model.report["seconds"]["fit"] for model in models]
    return 100 * (1 - errors / rows), float(np.mean(sizes)), float(np.mean(seconds))


def measure(folder, name, prune="mdl"):
    """Accuracy in percent, and the mean number of nodes."""
    options = {"prune": prune, "categorical": SETS[name].categorical}
    return score(parts_of(folder, name), lambda rows: partree.train(rows, "class", **options))[:2]
