"""Every learner and pruning method on public data, and C4.5 and CART beside their originals."""

import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import partree
from benchmarks import statlog
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import shared_data, workload_a, workload_b

WEKA = Path("/usr/share/java/weka.jar")
HELD_OUT = {"validation": "a third"}
LEARNERS = {
    "`auto`, `none`": {"prune": "none"},
    "`auto`, `mdl`": {},
    "`auto`, `mdl-full`": {"prune": "mdl-full"},
    "`auto`, `mdl-partial`": {"prune": "mdl-partial"},
    "`auto`, `public`": {"prune": "public"},
    "`auto`, `pessimistic`": {"prune": "pessimistic"},
    "`auto`, `cost-complexity`": {"prune": "cost-complexity"},
    "The same, `--one-se`": {"one_se": True},
    "The same, `--validation`": {"prune": "cost-complexity"} | HELD_OUT,
    "`auto`, `reduced-error`": {"prune": "reduced-error"} | HELD_OUT,
    "`auto`, `--chi-square 0.001`": {"prune": "none", "chi_square": 0.001},
    "`auto`, `--min-impurity-decrease 0.001`": {"prune": "none", "min_impurity_decrease": 0.001},
    "`id3`": {"algorithm": "id3"},
    "`id3`, `pessimistic`": {"algorithm": "id3", "prune": "pessimistic"},
    "`c45`": {"algorithm": "c45"},
    "`c45`, `--rules`": {"algorithm": "c45", "rules": True},
    "`cart`": {"algorithm": "cart"},
    "`cart`, `--cp 0 --one-se`": {"algorithm": "cart", "cp": 0, "one_se": True},
}
RPART = """
library(rpart)
rows <- read.csv(commandArgs(TRUE)[1], na.strings = c("", "?"), stringsAsFactors = TRUE)
folds <- (seq_len(nrow(rows)) - 1) %% 10 + 1
for (turn in 1:2) time <- system.time(fit <- rpart(class ~ ., rows, xval = folds))
cat(time[["elapsed"]], nrow(fit$frame))
"""


def _census(part):
    table = pq.read_table(shared_data() / "census-income" / f"{part}.parquet")
    return table.drop_columns("instance_weight")


def _train(options, rows):
    if "validation" in options:
        is_held = np.arange(len(rows)) % 3 == 2
        rows, options = rows.filter(~is_held), options | {"validation": rows.filter(is_held)}
    return partree.train(rows, "class", **options)


def learners():
    if shared_data() is None:
        print("\nThe learners were skipped: set PARTREE_DATA.")
        return
    sets = {
        name: (statlog.parts_of(shared_data() / "statlog", name), each.categorical)
        for name, each in statlog.SETS.items()
    }
    sets["census-income"] = [(_census("train"), _census("test"))], ()
    table = []
    for label, options in LEARNERS.items():
        scores = [
            statlog.score(parts, partial(_train, options | {"categorical": categorical}))
            for parts, categorical in sets.values()
        ]
        table.append([label, *(f"{a:.1f} / {n:,.0f} / {1000 * s:,.0f}" for a, n, s in scores)])
    print_table("Test accuracy in percent / nodes or rules / ms", ["Learner", *sets], table)


def _beside(title, peer, run_peer, rows, algorithm, repeats):
    """Our time is the whole call, from a table in memory. The peer times its own fit."""
    sizes = {}

    def ours():
        seconds, model = timed(lambda: partree.train(rows, "class", algorithm=algorithm))
        sizes[algorithm] = model.nodes
        return seconds

    def theirs():
        seconds, sizes[peer] = run_peer()
        return float(seconds)

    ours()
    seconds = medians({algorithm: ours, peer: theirs}, repeats)
    table = [[n, f"{s:.2f}", sizes[n], f"{s / seconds[algorithm]:.1f}"] for n, s in seconds.items()]
    print_table(title, ["Program", "Seconds", "Nodes", "Ratio"], table)


def against_j48(repeats):
    if shared_data() is None or not WEKA.exists():
        print("\nJ48 was skipped: set PARTREE_DATA, and install Debian's weka.")
        return
    rows = _census("train")
    with tempfile.TemporaryDirectory() as folder:
        _write_arff(rows, Path(folder, "rows.arff"))

        def j48():
            command = ["java", "-Xmx6g", "-cp", WEKA, "weka.classifiers.trees.J48", "-no-cv"]
            text = subprocess.check_output([*command, "-t", "rows.arff"], cwd=folder, text=True)
            patterns = (r"build model: ([\d.]+)", r"Size of the tree :\s*(\d+)")
            return [re.search(pattern, text)[1] for pattern in patterns]

        _beside("C4.5 on census-income", "J48", j48, rows, "c45", repeats)


def _write_arff(table, path):
    """Categories are written as their places in sorted order."""
    header, columns = ["@relation rows"], []
    for place, column in enumerate(table.columns):
        kind, cells = "numeric", column.to_pylist()
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            codes = {word: code for code, word in enumerate(sorted(set(cells) - {None}))}
            kind, cells = f"{{{','.join(map(str, codes.values()))}}}", map(codes.get, cells)
        header.append(f"@attribute a{place} {kind}")
        columns.append(["?" if cell is None else str(cell) for cell in cells])
    path.write_text("\n".join([*header, "@data", *map(",".join, zip(*columns, strict=True))]))


def against_rpart(repeats):
    if shared_data() is None or not shutil.which("Rscript"):
        print("\nrpart was skipped: set PARTREE_DATA, and install Debian's r-cran-rpart.")
        return
    path = shared_data() / "uci" / "adult-train.csv"
    blanks = pa.csv.ConvertOptions(null_values=["", "?"], strings_can_be_null=True)
    rows = pa.csv.read_csv(path, convert_options=blanks)

    def rpart():
        return subprocess.check_output(["Rscript", "-e", RPART, path], text=True).split()

    _beside("CART with ten folds on adult", "rpart", rpart, rows, "cart", 3 * repeats)


def public(repeats):
    table = []
    for name, rows in (("A-full", workload_a().train), ("B, no limit", workload_b().train)):
        frame, reports = rows.columns | {"class": rows.labels}, {}

        def fit(label, options, frame=frame, reports=reports):
            reports[label] = partree.train(frame, "class", algorithm="sprint", **options).report
            return reports[label]["seconds"]["fit"]

        ways = {"none": {"prune": "none"}} | {f"public {b}": {"public_bound": b} for b in "1sv"}
        measures = {label: partial(fit, label, options) for label, options in ways.items()}
        for label, seconds in medians(measures, repeats).items():
            tree = reports[label]["tree"]
            expanded = tree["nodes_before_pruning"] // 2
            table.append([name, label, f"{expanded:,}", f"{tree['nodes']:,}", f"{seconds:.2f}"])
    print_table("PUBLIC under sprint", ["Data", "Pruning", "Expanded", "Kept", "Seconds"], table)
