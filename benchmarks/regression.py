"""Regression with default options, beside scikit-learn's tree at its best `min_samples_leaf`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import partree
from benchmarks.timing import print_table
from benchmarks.workloads import shared_data


class Set(NamedTuple):
    file: str
    target: str
    exposure: str | None = None
    left_out: tuple[str, ...] = ()


class Scores(NamedTuple):
    """R2, or with exposure the mean Poisson deviance."""

    ours: float
    leaves: int
    theirs: float
    their_least_rows: int


SETS = {
    "california": Set("regression/california.parquet", "median_house_value"),
    "diamonds": Set("regression/diamonds.parquet", "price"),
    "abalone": Set("regression/abalone.parquet", "rings"),
    "bemtpl97": Set(
        "insurance/bemtpl97.parquet", "nclaims", "expo", ("id", "claim", "amount", "average")
    ),
}
_LEAST_ROWS = (1, 2, 5, 10, 20, 50, 100, 200)
_LEAST_POLICIES = (500, 1000, 2000, 5000, 10_000)


def rows_of(folder, name):
    """The rows, and a random quarter of them to hold out."""
    table = pq.read_table(folder / SETS[name].file).drop_columns(list(SETS[name].left_out))
    return table, np.random.default_rng(0).permutation(len(table)) < len(table) // 4


def train(name, rows):
    return partree.train(rows, SETS[name].target, task="regression", exposure=SETS[name].exposure)


def measure(folder, name):
    """scikit-learn gets a column for each category, and chooses on the held-out rows themselves."""
    import pandas
    from sklearn.metrics import mean_poisson_deviance, r2_score
    from sklearn.tree import DecisionTreeRegressor

    (table, held), (_, target, exposure, _) = rows_of(folder, name), SETS[name]
    model, frame = train(name, table.filter(pa.array(~held))), table.to_pandas()
    weights = frame.pop(exposure).to_numpy() if exposure else np.ones(len(frame))
    rates = frame.pop(target).to_numpy() / weights
    matrix = pandas.get_dummies(frame).to_numpy(np.float32)

    def score(predicted):
        metric = mean_poisson_deviance if exposure else r2_score
        return metric(rates[held], predicted, sample_weight=weights[held])

    theirs = {}
    for least in _LEAST_POLICIES if exposure else _LEAST_ROWS:
        criterion = "poisson" if exposure else "squared_error"
        tree = DecisionTreeRegressor(criterion=criterion, min_samples_leaf=least, random_state=0)
        tree.fit(matrix[~held], rates[~held], weights[~held])
        theirs[least] = score(tree.predict(matrix[held]))
    best = (min if exposure else max)(theirs, key=theirs.get)
    return Scores(
        score(model.predict(table.filter(pa.array(held)))), model.leaves, theirs[best], best
    )


def run():
    if shared_data() is None:
        print("\nThe regressions were skipped: set PARTREE_DATA.")
        return
    table = []
    for name, each in SETS.items():
        ours, leaves, theirs, least = measure(shared_data(), name)
        measured = "Poisson deviance" if each.exposure else "R2"
        table.append([name, measured, f"{ours:.4f}", f"{leaves:,}", f"{theirs:.4f}", f"{least:,}"])
    header = ["Data", "Measure", "partree", "Leaves", "scikit-learn", "Its min_samples_leaf"]
    print_table("Regression, with a quarter of the rows held out", header, table)
