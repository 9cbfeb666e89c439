"""Peak memory and start-up time, of the real command line."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.programs import among
from benchmarks.release import sides
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import shared_data

ROWS, COLUMNS = 10_000_000, 9
PARTREE = (sys.executable, "-m", "partree")


def _run(*command):
    return timed(lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True))[
        0
    ]


def memory(chosen=None):
    with tempfile.TemporaryDirectory() as name:
        data, model, report = (Path(name) / file for file in ("a.parquet", "m.json", "r.json"))
        _run(*PARTREE, "generate", "-o", data, "--rows", ROWS, "--label-noise", 0.05)
        rows = []
        for algorithm in among(("auto", "sprint", "scalparc", "sliq-r", "sliq-d"), chosen):
            peaks = []
            for ranks in (1, 4):
                flags = (
                    f"--target class --max-depth 12 --prune none --algorithm {algorithm}".split()
                )
                _run(*PARTREE, "train", data, *flags, "-n", ranks, "-o", model, "--report", report)
                per_rank = json.loads(report.read_text())["per_rank"]
                peaks.append(max(rank["peak_memory_bytes"] for rank in per_rank))
            per_cell = (peaks[0] - 400e6) / (ROWS * COLUMNS)
            megabytes = (f"{peak / 1e6:,.0f}" for peak in peaks)
            rows.append([algorithm, *megabytes, f"{per_cell:.1f}", f"{peaks[1] / peaks[0]:.2f}"])
    header = ["Algorithm", "1 rank", "Largest of 4", "Bytes a cell over 400 MB", "4 ranks / 1"]
    print_table("Peak memory in MB, on 10M rows of workload A from Parquet", header, rows)


def start_up(repeats):
    with tempfile.TemporaryDirectory() as name:
        data, target = Path(name) / "tiny.csv", "class"
        _run(*PARTREE, "generate", "-o", data, "--rows", 14)
        if shared_data():
            data, target = shared_data() / "textbook" / "play-tennis.csv", "Play"
        train = (*PARTREE, "train", data, "--target", target, "-o", Path(name) / "m.json")
        cold = {
            ranks: _run("env", f"NUMBA_CACHE_DIR={name}/cache{ranks}", *train, "-n", ranks)
            - _run("env", f"NUMBA_CACHE_DIR={name}/cache{ranks}", *train, "-n", ranks)
            for ranks in (1, 2)
        }
        _run(*train)
        commands = {
            "partree --help": (*PARTREE, "--help"),
            "import numpy": (sys.executable, "-c", "import numpy"),
            f"partree train {data.name}": train,
            "import sklearn.tree": (sys.executable, "-c", "import sklearn.tree"),
        }
        measures = {label: lambda c=command: _run(*c) for label, command in commands.items()}
        seconds = list(medians(measures, 3 * repeats).items())
    rows = [
        [
            f"`{ours}`",
            f"{our_time:.2f}",
            f"`{peer}`",
            f"{peer_time:.2f}",
            f"{our_time / peer_time:.2f}",
        ]
        for (ours, our_time), (peer, peer_time) in (seconds[:2], seconds[2:])
    ]
    print_table(
        "Start-up, with a warm cache", ["Command", "Seconds", "Beside", "Seconds", "Ratio"], rows
    )
    print(f"\nA cold cache adds {cold[1]:.0f} s on one rank, and {cold[2]:.0f} s on two.")
    for size in (200_000, 1_000_000):  # only the larger is counted, which takes more kernels
        first_train(size)


def first_train(rows):
    """Each side starts once with an empty kernel cache, and then again with the cache it left."""
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        data, model = Path(name, "a.parquet"), Path(name, "m.json")
        _run(*PARTREE, "generate", "-o", data, "--rows", rows)
        for side, package in sides().items():
            # -P, or the checkout in the working directory would come before PYTHONPATH.
            python = (f"PYTHONPATH={package}", sys.executable, "-P", "-m", "partree")
            train = ("env", f"NUMBA_CACHE_DIR={name}/{side}", *python, "train", data)
            seconds[side] = [_run(*train, "--target", "class", "-o", model) for _ in range(2)]
    table = [
        [side, f"{cold:.1f}", f"{warm:.1f}", f"{cold / seconds['release'][0]:.2f}"]
        for side, (cold, warm) in seconds.items()
    ]
    header = ["Side", "Cold cache", "Warm cache", "Cold, over the release's"]
    print_table(f"Seconds for a default `train` on {rows:,} generated rows", header, table)
