"""Loading and predicting CSV through the command line, against Arrow's own parser."""

import filecmp
import json
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.release import environment_of, sides
from benchmarks.timing import medians, print_table, timed

ROWS, WIDE_SHAPE = 4_000_000, (2000, 5000)
PARTREE = (sys.executable, "-P", "-m", "partree")
_ARROW_ALONE = """
import sys, time, pyarrow.csv as csv
started = time.perf_counter()
csv.read_csv(sys.argv[1], csv.ReadOptions(use_threads=False))
print(time.perf_counter() - started)
"""


def _run(*command, side="ours"):
    words, environment = list(map(str, command)), environment_of(sides()[side])
    return subprocess.run(words, check=True, capture_output=True, env=environment).stdout


def _training(data, *flags):
    model = data.with_suffix(".json")
    return *PARTREE, "train", data, "--target", "class", "-o", model, *flags


def _loading(data, *flags, side="ours"):
    """The seconds that the run's own report gives."""
    report = data.with_suffix(".report")
    _run(*_training(data, "--max-depth", 1, "--report", report, *flags), side=side)
    return json.loads(report.read_text())["seconds"]["load"]


def _arrow(data):
    return float(_run(sys.executable, "-c", _ARROW_ALONE, data))


def _predicting(data, output, *flags):
    model = data.with_suffix(".json")
    return timed(lambda: _run(*PARTREE, "predict", model, data, "-o", output, *flags))[0]


def _bytes_taken(data, ranks):
    """All that the job's processes read or map from the file, as strace sees it."""
    calls = "trace=read,pread64,readv,preadv,preadv2,mmap"
    tracing = ("strace", "-ff", "-s", 0, "-e", calls, "-P", data, "-o", data.with_name("trace"))
    _run(*tracing, *_training(data, "--max-depth", 1, "-n", ranks))
    text = "".join(path.read_text() for path in data.parent.glob("trace.*"))
    sizes = re.findall(r"^mmap\(\w+, (\d+)|^\w*read.* = (\d+)$", text, re.MULTILINE)
    return sum(int(mapped or read) for mapped, read in sizes)


def _write_wide(path):
    draw = np.random.default_rng(0)
    columns = {f"x{n}": cells for n, cells in enumerate(draw.random(WIDE_SHAPE).round(4).T)}
    pyarrow.csv.write_csv(pa.table(columns | {"class": draw.choice(2, WIDE_SHAPE[0])}), path)


def _print_ratios(title, measures, repeats):
    seconds = medians(measures, repeats)
    first = next(iter(seconds.values()))
    rows = [[name, f"{own:.2f}", f"{own / first:.2f}"] for name, own in seconds.items()]
    print_table(title, ["", "Seconds", "Over the first row's"], rows)


def run(repeats):
    with tempfile.TemporaryDirectory() as name:
        long, wide, alone, joined = (Path(name, f"{n}.csv") for n in ("long", "wide", "1", "2"))
        _run(*PARTREE, "generate", "-o", long, "--rows", ROWS, "--label-noise", 0.05)
        _write_wide(wide)
        _loading(long)  # not timed: it compiles the kernels
        measures = {
            "`pyarrow.csv.read_csv`, 1 thread": partial(_arrow, long),
            "1 rank": partial(_loading, long),
            "2 ranks": partial(_loading, long, "-n", 2),
            "2 threads": partial(_loading, long, "--threads", 2),
        }
        _print_ratios("Loading 4M rows of CSV", measures, repeats)
        measures = {
            "`pyarrow.csv.read_csv`, 1 thread": partial(_arrow, wide),
            "1 rank": partial(_loading, wide),
            "The release": partial(_loading, wide, side="release"),
        }
        _print_ratios("Loading 2,000 rows of 5,000 columns", measures, repeats)
        if shutil.which("strace"):
            share = _bytes_taken(long, 8) / long.stat().st_size
            print(f"\n8 ranks together read or map {share:.2f} times the long file's bytes.")
        _run(*_training(long, "--max-depth", 12))
        measures = {
            "1 process": partial(_predicting, long, alone),
            "2 ranks": partial(_predicting, long, joined, "-n", 2),
        }
        _print_ratios("Predicting 4M rows of CSV, as a whole command", measures, repeats)
        if not filecmp.cmp(alone, joined, shallow=False):
            raise SystemExit("the predictions differ")
