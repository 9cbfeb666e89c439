"""Forests beside their peers: their speed on one core, and their accuracy on real tables."""

import math
import pickle
import statistics
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq

import partree
from benchmarks.timing import medians, print_table, require_one_tree, timed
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


def _as_scikit_learn(kind, train):
    forest = kind(TREES, min_samples_leaf=LEAST_ROWS, random_state=0, n_jobs=1)
    matrix = train.matrix()
    return lambda: forest.fit(matrix, train.labels)


def _scikit_learn(train):
    from sklearn.ensemble import RandomForestClassifier

    return _as_scikit_learn(RandomForestClassifier, train)


def _intelex(train):
    """It counts in 256 bins, so its splits are not exact."""
    from sklearnex.ensemble import RandomForestClassifier

    return _as_scikit_learn(RandomForestClassifier, train)


def _ydf(train):
    import ydf

    ydf.verbose(0)
    table = train.columns | {"class": train.labels}
    learner = ydf.RandomForestLearner(
        label="class",
        num_trees=TREES,
        min_examples=LEAST_ROWS,
        max_depth=-1,
        num_candidate_attributes=math.isqrt(len(train.columns)),
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=1,
    )
    return lambda: learner.train(table)


PEERS = {  # the module that each needs, and what prepares its fit
    "scikit-learn": ("sklearn", _scikit_learn),
    "YDF, exact": ("ydf", _ydf),
    "scikit-learn-intelex, binned": ("sklearnex", _intelex),
}
OURS = {"partree": {}, "partree, 2 threads": {"threads": 2}, "partree, 2 ranks": {"ranks": 2}}


def _predicted(name, model, test):
    if name.startswith("YDF"):
        return model.predict(test.columns) > 0.5
    return model.predict(test.columns if name in OURS else test.matrix())


def speed_on(workload, repeats):
    """One column of the table."""
    train, test, models = workload.train, workload.test, {}
    table = train.columns | {"class": train.labels}

    def ours(name):
        settings = OURS[name] | {"trees": TREES, "min_samples_leaf": LEAST_ROWS}
        seconds, models[name] = timed(lambda: partree.train(table, "class", **settings))
        spans = models[name].report["seconds"]  # which leave out the launch of ranks
        return spans["load"] + spans["fit"] if "ranks" in settings else seconds

    def theirs(name, fit):
        seconds, models[name] = timed(fit)
        return seconds

    ours("partree")  # not timed: it loads the kernels
    fits = {name: partial(ours, name) for name in OURS}
    for name, (module, prepare) in PEERS.items():
        if find_spec(module):
            fits[name] = partial(theirs, name, prepare(train))
    seconds = medians(fits, repeats, peers=PEERS)
    require_one_tree({models[name].hash for name in OURS})
    cells = {}
    for name, own in seconds.items():
        accuracy = (_predicted(name, models[name], test) == test.labels).mean()
        ratio = seconds["partree"] / own if name in OURS else own / seconds["partree"]
        cells[name] = f"{own:.2f} s, {accuracy:.2%}, ratio {ratio:.2f}"
    return cells | _use_of(models["partree"], models["scikit-learn"], test, repeats)


def _use_of(ours, theirs, test, repeats):
    matrix = test.matrix()
    guesses = {"ours": lambda: ours.predict(test.columns), "theirs": lambda: theirs.predict(matrix)}
    predicting = medians({k: lambda f=guess: timed(f)[0] for k, guess in guesses.items()}, repeats)
    with tempfile.TemporaryDirectory() as folder:
        ours.save(path := Path(folder, "forest"))
        size = path.stat().st_size
    return {
        "Predicting 100,000 rows (s), partree; scikit-learn": "; ".join(
            f"{each:.2f}" for each in predicting.values()
        ),
        "File; pickle (MB)": f"{size / 1e6:.0f}; {len(pickle.dumps(theirs)) / 1e6:.0f}",
    }


def _time_loading(train, repeats):
    forest = partree.train(train.columns | {"class": train.labels}, "class", trees=75, threads=-1)
    with tempfile.TemporaryDirectory() as folder:
        forest.save(path := Path(folder, "forest"))
        seconds = medians({"load": lambda: timed(lambda: partree.load(path))[0]}, repeats)["load"]
    print(f"\nA forest of {forest.nodes:,} nodes loads in {seconds:.2f} s.")


def speed(repeats):
    workloads = workload_a(ROWS), classification(ROWS, np.float32, **B)
    found = [speed_on(each, repeats) for each in workloads]
    rows = [[name, *(each[name] for each in found)] for name in found[0]]
    print_table(f"Forests of {TREES} trees on {ROWS:,} rows", ["", "A", "B"], rows)
    _time_loading(workloads[0].train, repeats)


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
