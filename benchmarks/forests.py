"""Forests beside scikit-learn's: their speed on one core, and their accuracy on real tables."""

import pickle
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq

import partree
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import classification, shared_data, workload_a

ROWS, TREES, LEAST_ROWS = 300_000, 20, 5
B = {"n_features": 28, "n_informative": 14, "n_redundant": 4, "flip_y": 0.05}
SEEDS = range(5)
REAL = {  # the files, the target, and whether it is a number
    "census-income": ("census-income/train.parquet", "class", False),
    "letter": ("statlog/letter-train.csv", "class", False),
    "satimage": ("statlog/satimage-train.csv", "class", False),
    "california": ("regression/california.parquet", "median_house_value", True),
    "diamonds": ("regression/diamonds.parquet", "price", True),
}


def speed_on(workload, repeats):
    from sklearn.ensemble import RandomForestClassifier

    train, test, models = workload.train, workload.test, {}
    table, matrix = train.columns | {"class": train.labels}, train.matrix()

    def ours(name, **settings):
        settings |= {"trees": TREES, "min_samples_leaf": LEAST_ROWS}
        models[name] = partree.train(table, "class", **settings)
        return models[name].report["seconds"]["fit"]

    theirs = RandomForestClassifier(TREES, min_samples_leaf=LEAST_ROWS, random_state=0)
    fits = {
        "one": lambda: ours("one"),
        "threads": lambda: ours("threads", threads=2),
        "ranks": lambda: ours("ranks", ranks=2),
        "theirs": lambda: timed(lambda: theirs.fit(matrix, train.labels))[0],
    }
    seconds, forest, new = medians(fits, repeats, peers=["theirs"]), models["one"], test.matrix()
    guesses = {"one": lambda: forest.predict(test.columns), "theirs": lambda: theirs.predict(new)}
    accuracy = [f"{(guess() == test.labels).mean():.2%}" for guess in guesses.values()]
    predicting = medians({k: lambda f=guess: timed(f)[0] for k, guess in guesses.items()}, repeats)
    with tempfile.TemporaryDirectory() as folder:
        forest.save(path := Path(folder, "forest"))
        size, loading = path.stat().st_size, timed(lambda: partree.load(path))[0]
    return {
        "Training (s), partree; scikit-learn": f"{seconds['one']:.1f}; {seconds['theirs']:.1f}",
        "Speed-up of 2 threads; of 2 ranks": "; ".join(
            f"{seconds['one'] / seconds[name]:.2f}" for name in ("threads", "ranks")
        ),
        "Test accuracy": "; ".join(accuracy),
        "Predicting 100,000 rows (s)": "; ".join(f"{each:.2f}" for each in predicting.values()),
        "File; pickle (MB)": f"{size / 1e6:.0f}; {len(pickle.dumps(theirs)) / 1e6:.0f}",
        "Loading (s for 1M nodes)": f"{loading / forest.nodes * 1e6:.2f}",
    }


def speed(repeats):
    found = [
        speed_on(each, repeats)
        for each in (workload_a(ROWS), classification(ROWS, np.float32, **B))
    ]
    rows = [[name, *(each[name] for each in found)] for name in found[0]]
    print_table(f"Forests of {TREES} trees on {ROWS:,} rows", ["", "A", "B"], rows)


def scores_on(path, target, is_number):
    """Mean scores on a held-out quarter: ours, ours out of bag, and scikit-learn's."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    read = pq.read_table if path.suffix == ".parquet" else pyarrow.csv.read_csv
    frame = read(path).to_pandas().drop(columns="instance_weight", errors="ignore")
    y, is_held = frame.pop(target), np.random.default_rng(0).permutation(len(frame)) % 4 == 0
    coded = frame.copy()
    for name in frame.select_dtypes(exclude="number"):
        coded[name] = frame[name].astype("category").cat.codes
    ours, theirs, settings = partree.ForestClassifier, RandomForestClassifier, {}
    if is_number:
        ours, theirs = partree.ForestRegressor, RandomForestRegressor
        settings = {"min_samples_leaf": 5, "max_features": 1 / 3}
    scores = []
    for seed in SEEDS:
        settings |= {"random_state": seed, "n_jobs": -1}
        own = ours(**settings).fit(frame[~is_held], y[~is_held])
        other = theirs(**settings).fit(coded[~is_held], y[~is_held])
        held = own.score(frame[is_held], y[is_held]), other.score(coded[is_held], y[is_held])
        scores.append((held[0], own.oob_score_, held[1]))
    return [f"{statistics.mean(each):.4f}" for each in zip(*scores, strict=True)]


def accuracy():
    if (folder := shared_data()) is None:
        print("\nThe forests' accuracy was skipped: set PARTREE_DATA.")
        return
    rows = [[name, *scores_on(folder / file, *rest)] for name, (file, *rest) in REAL.items()]
    header = ["Data", "partree", "Out of bag", "scikit-learn"]
    print_table("Accuracy or R² of 100 trees, as a mean of five seeds", header, rows)
