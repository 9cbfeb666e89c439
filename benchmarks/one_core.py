"""Every workload, with every program on one core."""

from functools import partial

import numpy as np

import partree
from benchmarks.programs import LightGBM, Partree, ScikitLearn, XGBoost, among
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import REGRESSIONS, WORKLOADS, Table, agrawal

ROWS_PER_CATEGORY = 8
CALLS_TIMED = 200
OURS = {name: Partree(name) for name in ("auto", "sprint")}
ALSO_ON_A = {name: Partree(name) for name in ("scalparc", "sliq-r", "sliq-d")}
ALSO_ON_A["auto, entropy"] = Partree("auto", "entropy")
PEERS = {
    "scikit-learn": ScikitLearn(),
    "XGBoost exact": XGBoost("exact"),
    "XGBoost hist": XGBoost("hist"),
    "LightGBM": LightGBM(),
}


def run(name, repeats, chosen=None):
    workload = (WORKLOADS | REGRESSIONS)[name]()
    if workload is None:
        print(f"\nWorkload {name} was skipped: set PARTREE_DATA to the folder with its data.")
    else:
        programs = OURS | (ALSO_ON_A if name == "A" else {}) | PEERS
        if name == "wide":
            programs = {"auto": OURS["auto"], "scikit-learn": PEERS["scikit-learn"]}
        programs = {each: programs[each] for each in among(programs, chosen)}
        compare(f"Workload {name}, one core", workload, programs, repeats)


def small_tables(repeats, chosen=None):
    rows, names = [], among(("auto", "scikit-learn", "LightGBM"), chosen)
    for size in (100, 1000, 3000, 10_000, 30_000):
        table = agrawal(0, size)
        fits = {name: (OURS | PEERS)[name].prepare(table, 12) for name in names}
        measures = {name: lambda fit=fit: timed(fit)[0] for name, fit in fits.items()}
        rows.append(
            [f"{size:,}", *(f"{1000 * s:.1f}" for s in medians(measures, 3 * repeats).values())]
        )
    print_table("Milliseconds on few rows of A, in a running process", ["Rows", *names], rows)


def prediction(repeats):
    from sklearn.tree import DecisionTreeClassifier

    train, rows = agrawal(0, 200_000), []
    new = agrawal(200_000, 1_200_000)
    matrix = new.matrix()
    for depth in (12, None):
        ours = partree.train(
            {**train.columns, "y": train.labels}, "y", max_depth=depth, prune="none"
        )
        theirs = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(
            train.matrix(), train.labels
        )
        measures = {
            "ours": lambda model=ours: timed(lambda: model.predict(new.columns))[0],
            "theirs": lambda model=theirs: timed(lambda: model.predict(matrix))[0],
        }
        own, peer = medians(measures, 3 * repeats).values()
        sizes = f"{ours.nodes:,} / {theirs.tree_.node_count:,}"
        rows.append([depth or "no limit", sizes, f"{own:.3f}", f"{peer:.3f}", f"{peer / own:.1f}"])
    header = ["Depth", "Nodes, ours / theirs", "partree", "scikit-learn", "Ratio"]
    print_table("Seconds to predict 1M rows of A, with a tree from 200,000", header, rows)


def one_record(repeats):
    """scikit-learn always gets a one-row frame, with its categories already coded."""
    import pandas
    from sklearn.tree import DecisionTreeClassifier

    train, rows = agrawal(0, 20_000), []
    coded = pandas.DataFrame(train.matrix(), columns=list(train.columns))
    frame = coded.assign(**{name: coded[name].map("c{:.0f}".format) for name in train.categorical})
    ours = partree.train(frame.assign(y=train.labels), "y", max_depth=12, prune="none")
    theirs = DecisionTreeClassifier(max_depth=12, random_state=0).fit(coded, train.labels)
    forms = {"dict": frame[:1].to_dict("records")[0], "one-row frame": frame[:1]}

    def microseconds(call, row):
        return timed(lambda: [call(row) for _ in range(CALLS_TIMED)])[0] * 1e6 / CALLS_TIMED

    for method in ("predict", "predict_proba"):
        measures = {
            name: partial(microseconds, getattr(ours, method), row) for name, row in forms.items()
        }
        measures["peer"] = partial(microseconds, getattr(theirs, method), coded[:1])
        times = medians(measures, 3 * repeats)
        peer = times.pop("peer")
        rows += [
            [method, form, f"{own:.0f}", f"{peer:.0f}", f"{own / peer:.2f}"]
            for form, own in times.items()
        ]
    header = ["Method", "Given", "partree", "scikit-learn", "Ours / theirs"]
    print_table("Microseconds to predict one row of A, at depth 12", header, rows)


def categories(repeats, counts=(12_500, 50_000)):
    """The rows grow with the categories, so a linear search has the ratio of the counts."""
    random, measures = np.random.default_rng(0), {}
    for count in counts:
        codes = random.permutation(ROWS_PER_CATEGORY * count) % count
        table = Table({"code": codes}, random.integers(10, size=len(codes)), ["code"])
        fit = OURS["auto"].prepare(table, 1)
        fit()  # loads the kernels
        measures[count] = partial(lambda fit: timed(fit)[0], fit)
    few, many = medians(measures, repeats).values()
    title = f"Seconds for one split, with 10 classes and {ROWS_PER_CATEGORY} rows a category"
    header = [*(f"{count:,} categories" for count in counts), "Ratio"]
    print_table(title, header, [[f"{few:.3f}", f"{many:.3f}", f"{many / few:.1f}"]])


def compare(title, workload, programs, repeats):
    programs = {name: each for name, each in programs.items() if each.suits(workload)}
    predictors = {}

    def measure(name, program):
        fit = program.prepare(workload.train, workload.depth)
        # Imports and compiles. Which kernels partree needs depends on the table's size.
        (program.prepare(workload.train.rows(0, 2000), workload.depth) if name in PEERS else fit)()

        def once():
            seconds, predictors[name] = timed(fit)
            return seconds

        return once

    measures = {name: measure(name, each) for name, each in programs.items()}
    seconds = medians(measures, repeats, PEERS)
    peers = [name for name in programs if name in PEERS]
    rows = [
        [
            name,
            f"{seconds[name]:.3f}",
            _quality(predictors[name](workload.test), workload.test),
            *(f"{seconds[peer] / seconds[name]:.1f}" * (name not in peers) for peer in peers),
        ]
        for name in programs
    ]
    quality = "Test R2" if workload.test.is_regression else "Test accuracy"
    print_table(title, ["Program", "Seconds", quality, *(f"x {p}" for p in peers)], rows)


def _quality(predicted, test):
    if test.is_regression:
        return f"{1 - np.mean((predicted - test.labels) ** 2) / test.labels.var():.4f}"
    return f"{(predicted == test.labels).mean():.2%}"
