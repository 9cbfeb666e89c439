"""Training within a memory budget, and resuming after a rank is killed."""

import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.footprint import PARTREE
from benchmarks.timing import medians, print_table

WORKLOAD_A = ("--target", "class", "--max-depth", 12, "--prune", "none")
KILLS = 20


def _command(*arguments):
    return [*PARTREE, *map(str, arguments)]


def _generate(folder, rows):
    flags = ("--rows", rows, "--function", 7, "--label-noise", 0.05)
    subprocess.run(_command("generate", "-o", "a.parquet", *flags), cwd=folder, check=True)


def _train(folder, *flags):
    command = _command("train", "a.parquet", *WORKLOAD_A, "--report", "run.json", "-q", *flags)
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return json.loads(Path(folder, "run.json").read_text())


def budget(repeats):
    table = []
    for rows, memory, is_compared in ((10_000_000, "200M", True), (50_000_000, "500M", False)):
        with tempfile.TemporaryDirectory() as folder:
            _generate(folder, rows)
            hashes = set()
            for algorithm in ("auto", "sprint"):
                peaks = {}

                def fit(size, algorithm=algorithm, peaks=peaks, hashes=hashes):
                    report = _train(folder, "--algorithm", algorithm, "--memory", size)
                    peak = report["per_rank"][0]["peak_memory_bytes"]
                    peaks[size] = max(peak, peaks.get(size, 0))
                    hashes.add(report["tree"]["hash"])
                    return report["seconds"]["fit"]

                sizes = [memory, "1T"] if is_compared else [memory]
                measures = {size: lambda size=size: fit(size) for size in sizes}
                on_disk, *in_memory = medians(measures, repeats if is_compared else 1).values()
                beside = [f"{each:.1f} | {on_disk / each:.2f}" for each in in_memory] or [" | "]
                peak = f"{peaks[memory] / 1e6:.0f}"
                table.append([f"{rows:,}", algorithm, memory, peak, f"{on_disk:.1f}", *beside])
            if len(hashes) > 1:
                raise SystemExit(f"the trees differ: {hashes}")
    header = ["Rows", "Algorithm", "Budget", "Peak MB", "Seconds", "In memory", "Ratio"]
    print_table("Workload A within a budget, on one rank", header, table)


def kills():
    """Each run is killed at a seeded moment, and goes on with other ranks and another algorithm."""
    chance, table = random.Random(0), []
    algorithms = ("auto", "sprint", "sliq-r", "sliq-d", "scalparc", "rainforest", "boat")
    with tempfile.TemporaryDirectory() as folder:
        _generate(folder, 1_000_000)
        flags = ("--memory", "20M", "--scratch", "scratch")
        expected = _train(folder)["tree"]["hash"]
        lengths = {
            name: _train(folder, *flags, "-n", 2, "--algorithm", name)["seconds"]["fit"]
            for name in algorithms
        }
        for trial in range(KILLS):
            first, second = chance.choices(algorithms, k=2)
            moment, ranks = chance.uniform(0, 0.4) * lengths[first], chance.randint(1, 3)
            own = (*flags, "--checkpoint", f"saved{trial}")
            command = _command("train", "a.parquet", *WORKLOAD_A, *own, "--algorithm", first)
            _kill_a_rank([*command, "-n", "2"], folder, moment, chance.randrange(2))
            report = _train(folder, *own, "--algorithm", second, "-n", ranks)
            is_right = report["tree"]["hash"] == expected and not any(
                Path(folder).glob("scratch/*")
            )
            table.append([first, f"{moment:.1f}", second, ranks, report["resumed_nodes"], is_right])
    header = ["Killed", "After seconds", "Resumed by", "Ranks", "From nodes", "Same hash, no files"]
    print_table("Runs on 2 ranks, one of which gets SIGKILL", header, table)


def _kill_a_rank(command, folder, moment, rank):
    """The moment counts from the start of the first level."""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=folder, **streams) as job:
        next(line for line in job.stderr if line.startswith("level 0"))
        time.sleep(moment)
        ranks = [each for each in job.children(recursive=True) if not each.children()]
        ranks[rank].kill()
        if not job.wait():
            raise SystemExit("a run ended well although a rank was killed")
