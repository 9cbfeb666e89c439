"""Seeded tables and option sets, whose hashes under commit b847a0c are in v1/hashes.json.

To record them, run this file with that commit's package first on PYTHONPATH. It imports nothing
else of ours, so that no change to another test's tables can move them. NumPy promises the stream
of RandomState for ever, and that of no newer generator.
"""

import json
import sys
import warnings

import numpy as np

import partree

SMALL, LARGE = range(320), range(320, 400)
_BINARY = ("auto", "sliq-r", "sliq-d", "sprint", "scalparc", "rainforest", "boat")
_EXTREMES = [-np.inf, -1.7e308, -1.0, -0.0, 0.0, 5e-324, 1.0, 1 + 2**-52, 1.7e308, np.inf]


def case(seed):
    """A table whose target is `class`, and options."""
    rng = np.random.RandomState(seed)
    rows = rng.randint(20, 1500) if seed in SMALL else rng.randint(5_000, 60_000)
    columns = [_column(rng, rows) for _ in range(rng.randint(1, 9))]
    signal = sum(rng.randint(3) * effect for _, effect in columns)
    signal = signal + rng.choice([0, 1, 4]) * rng.randint(2, size=rows) * rng.randint(3, size=rows)
    classes = int(rng.choice([2, 2, 2, 2, 3, 3, 5, 12, 40]))
    labels = signal // rng.choice([1, 2, 3]) % classes
    labels = np.where(
        rng.rand(rows) < rng.choice([0.01, 0.1]), rng.randint(classes, size=rows), labels
    )
    table = {f"x{i}": values for i, (values, _) in enumerate(columns)}
    return table | {"class": labels.astype(np.int64)}, _options(rng, list(table), labels)


def _column(rng, rows):
    """Its values, and a small whole number for each row that follows them."""
    uniform, kind = rng.rand(rows), rng.randint(9)
    gaps = rng.rand(rows) < rng.choice([0, 0, 0, 0.02, 0.4])
    effect = np.where(gaps, rng.randint(4), (uniform * rng.randint(2, 6)).astype(int))
    if kind < 2:
        words = min(rng.choice([2, 5, 10, 11, 40, 300, 1000]), rows // 8)
        names = np.array([f"w{code}" for code in rng.permutation(words)], object)
        return np.where(gaps, None, names[(uniform * words).astype(int)]).tolist(), effect
    values = [
        uniform.astype(np.float32),
        (uniform - 0.5) * 1e6,
        np.floor(uniform * rng.choice([2, 7, 100, 255, 256, 257, 3000])),
        np.where(uniform < 0.7, 0, uniform * uniform).astype(np.float32),  # one heavy value
        np.ldexp(uniform, (uniform * 200).astype(int) - 100),
        1 + np.floor(uniform * 5000) * 2.0**-52,  # neighbouring floats
        np.array(_EXTREMES)[(uniform * len(_EXTREMES)).astype(int)],
    ][kind - 2]
    return np.where(gaps, np.nan, values).astype(values.dtype), effect


def _options(rng, names, labels):
    def pick(*choices):
        return choices[rng.randint(len(choices))]

    algorithm = pick(*["auto"] * 14, *_BINARY[1:], "id3", "c45", "cart")
    options = {"algorithm": algorithm, "max_depth": pick(None, None, 2, 6, 12)}
    if rng.rand() < 0.2:
        weights = {int(label): pick(0.25, 1, 3, 7.5) for label in np.unique(labels)}
        options["class_weight"] = pick("balanced", weights)
    if rng.rand() < 0.1:
        options["attribute_costs"] = {name: pick(1, 1.5, 4) for name in names}
    if algorithm not in _BINARY:
        return options | {"max_depth": pick(2, 5)}
    pruning = pick(
        *[{"prune": "none"}] * 6,
        {},
        {"prune": "mdl-full"},
        {"prune": "mdl-partial"},
        {"prune": "pessimistic"},
        {"prune": "none" if algorithm == "boat" or "class_weight" in options else "public"},
        {"ccp_alpha": 0.001},
        {"prune": "cost-complexity", "folds": 3},
        {"prune": "none", "min_impurity_decrease": pick(0.0001, 0.003)},
        {"min_impurity_decrease": 0.0005},
        {"prune": "none", "chi_square": 0.01},
    )
    limits = {"min_samples_leaf": pick(1, 1, 1, 3, 40), "min_samples_split": pick(2, 2, 25)}
    return options | pruning | limits | {"criterion": pick("gini", "gini", "entropy")}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = map(case, [*SMALL, *LARGE])
    hashes = [partree.train(table, "class", **options).hash[:16] for table, options in cases]
    json.dump(hashes, sys.stdout, indent=0)
