"""Every workload, with every program on one core."""

from benchmarks.programs import LightGBM, Partree, ScikitLearn, XGBoost
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import WORKLOADS

OURS = {name: Partree(name) for name in ("sprint", "sliq-r", "sliq-d")}
PEERS = {
    "scikit-learn": ScikitLearn(),
    "XGBoost exact": XGBoost("exact"),
    "XGBoost hist": XGBoost("hist"),
    "LightGBM": LightGBM(),
}


def run(name, repeats):
    workload = WORKLOADS[name]()
    if workload is None:
        print(f"\nWorkload {name} was skipped: set PARTREE_DATA to the folder with census-income.")
    else:
        compare(f"Workload {name}, one core", workload, OURS | PEERS, repeats)


def compare(title, workload, programs, repeats):
    programs = {name: each for name, each in programs.items() if each.suits(workload)}
    predictors = {}

    def measure(name, program):
        program.prepare(workload.train.rows(0, 2000), workload.depth)()  # imports and compiles
        fit = program.prepare(workload.train, workload.depth)

        def once():
            seconds, predictors[name] = timed(fit)
            return seconds

        return once

    seconds = medians({name: measure(name, each) for name, each in programs.items()}, repeats)
    peers = [name for name in programs if name in PEERS]
    rows = [
        [
            name,
            f"{seconds[name]:.3f}",
            f"{(predictors[name](workload.test) == workload.test.labels).mean():.2%}",
            *(f"{seconds[peer] / seconds[name]:.1f}" * (name not in peers) for peer in peers),
        ]
        for name in programs
    ]
    print_table(title, ["Program", "Seconds", "Test accuracy", *(f"x {p}" for p in peers)], rows)
