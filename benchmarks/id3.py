"""ID3 on one core beside scikit-learn, and its traffic as the rows grow."""

import json
import subprocess
import sys

from benchmarks.programs import Partree, ScikitLearn
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import Table, workload_c
from partree.api.preparing import prepare
from partree.api.progress import Progress
from partree.api.training import fit
from partree.comm.launching.launcher import run_ranks
from partree.comm.world import join_world
from partree.data.agrawal import Agrawal, Recipe
from partree.options import Options

CENSUS_DEPTH = 8
RANKS, DEPTH, ROWS = 3, 4, (100_000, 10_000_000)


def run(repeats):
    if workload := workload_c():
        speed(workload, repeats)
    else:
        print("\nID3's speed was skipped: set PARTREE_DATA to the folder with census-income.")
    traffic()


def speed(workload, repeats):
    train, test = (
        Table(
            {name: each.columns[name] for name in each.categorical}, each.labels, each.categorical
        )
        for each in (workload.train, workload.test)
    )
    programs = {"id3": Partree("id3", "entropy"), "scikit-learn": ScikitLearn("entropy")}
    fits = {name: program.prepare(train, CENSUS_DEPTH) for name, program in programs.items()}
    accuracy = {name: (each()(test) == test.labels).mean() for name, each in fits.items()}
    seconds = medians({name: lambda f=each: timed(f)[0] for name, each in fits.items()}, repeats)
    rows = [
        [name, f"{spent:.3f}", f"{accuracy[name]:.2%}", f"{seconds['scikit-learn'] / spent:.1f}"]
        for name, spent in seconds.items()
    ]
    title = f"Census-income's {len(train.columns)} categorical columns, depth {CENSUS_DEPTH}"
    print_table(title, ["Program", "Seconds", "Test accuracy", "x scikit-learn"], rows)


def traffic():
    rows = []
    for size in ROWS:
        ended = run_ranks(RANKS, ["-m", __name__, str(size)], stdout=subprocess.PIPE)
        ended.check_returncode()
        rows += json.loads(ended.stdout)
    header = ["Rows", "Level", "Open nodes", "Exchanges", "Bytes up", "Dense tables", "Bytes down"]
    print_table(f"ID3's traffic on {RANKS} ranks, depth {DEPTH}", header, rows)


def _train_on_this_rank(rows):
    comm, codes = join_world(), ("elevel", "car", "zipcode")
    options = Options(target="class", algorithm="id3", max_depth=DEPTH, categorical=codes)
    data = Agrawal(Recipe(rows=rows, label_noise=0.05, seed=rows))
    model, grown = fit(comm, prepare(comm, data, options, Progress()), Progress())
    cells = len(model.classes) * sum(column.n_codes for column in grown.schema.columns)
    table = []
    for level in model.report["communication"]["by_level"]:
        nodes, phases = level["open_nodes"], level["by_phase"]
        exchanges = level["calls"] / (2 * comm.size)  # a gather and a broadcast on each rank
        dense = (comm.size - 1) * (8 + 4 * (1 + cells) * nodes)
        sizes = (phases["find"]["bytes"], dense, phases["apply"]["bytes"])
        numbers = (rows, level["level"], nodes, f"{exchanges:g}", *sizes)
        table.append([each if isinstance(each, str) else f"{each:,}" for each in numbers])
    if comm.rank == 0:
        print(json.dumps(table))


if __name__ == "__main__":
    _train_on_this_rank(int(sys.argv[1]))
