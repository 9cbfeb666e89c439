"""Many generated rows: their traffic, a memory budget, and resuming after a rank is killed."""

import json
import random
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks.footprint import PARTREE
from benchmarks.killing import kill_rank
from benchmarks.programs import among
from benchmarks.release import CHECKOUT, environment_of, sides
from benchmarks.timing import medians, print_table, require_one_tree, timed

WORKLOAD_A = ("--target", "class", "--max-depth", 12, "--prune", "none")
KILLS = 20
_COSTS = ("load (s)", "fit (s)", "peak (MB)")


def _command(*arguments):
    return [*PARTREE, *map(str, arguments)]


def _generate(folder, rows):
    flags = ("--rows", rows, "--function", 7, "--label-noise", 0.05)
    subprocess.run(_command("generate", "-o", "a.parquet", *flags), cwd=folder, check=True)


def _train(folder, *flags, package=CHECKOUT):
    """`flags` override workload A's. `package` is the folder with the partree to run."""
    command = _command("train", "a.parquet", *WORKLOAD_A, "--report", "run.json", "-q", *flags)
    environment = environment_of(package)
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    return json.loads(Path(folder, "run.json").read_text())


def budget(repeats, chosen=None):
    table = []
    for rows, memory, is_compared in ((10_000_000, "200M", True), (50_000_000, "500M", False)):
        with tempfile.TemporaryDirectory() as folder:
            _generate(folder, rows)
            hashes = set()
            for algorithm in among(("auto", "sprint"), chosen):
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
                require_one_tree(hashes)
    header = ["Rows", "Algorithm", "Budget", "Peak MB", "Seconds", "In memory", "Ratio"]
    print_table("Workload A within a budget, on one rank", header, table)


def against_release(repeats, rows=50_000_000, memory="500M"):
    """The seconds are the report's for loading and fitting, so they leave out compiling."""
    reports, hashes = {}, set()

    def run(side, package):
        reports[side] = report = _train(folder, "--memory", memory, package=package)
        hashes.add(report["tree"]["hash"])
        return report["seconds"]["load"] + report["seconds"]["fit"]

    with tempfile.TemporaryDirectory() as folder:
        _generate(folder, rows)
        measures = {side: partial(run, side, package) for side, package in sides().items()}
        seconds = medians(measures, repeats, peers=["release"])
    require_one_tree(hashes)
    table = [
        [side, f"{seconds[side]:.1f}", f"{seconds[side] / seconds['release']:.2f}", *_costs(report)]
        for side, report in reports.items()
    ]
    header = ["Side", "Seconds", "Over the release's", *(f"Last {each}" for each in _COSTS)]
    print_table(f"{rows:,} rows of A within {memory}, against the release", header, table)


def huge(rows=200_000_000, memory="1G"):
    with tempfile.TemporaryDirectory() as folder:
        _generate(folder, rows)
        seconds, report = timed(lambda: _train(folder, "--max-depth", 8, "--memory", memory))
    title = f"{rows:,} rows of A to depth 8, within {memory}"
    print_table(title, ["Seconds in all", *_COSTS], [[f"{seconds:.1f}", *_costs(report)]])


def _costs(report):
    seconds, peak = report["seconds"], report["per_rank"][0]["peak_memory_bytes"]
    return f"{seconds['load']:.1f}", f"{seconds['fit']:.1f}", f"{peak / 1e6:,.0f}"


def traffic(sizes=(1_000_000, 10_000_000)):
    sent = []
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            _generate(folder, rows)
            sent.append(_train(folder, "--max-depth", 6, "-n", 4)["communication"]["bytes"])
    header = [*(f"{rows:,} rows" for rows in sizes), "Ratio"]
    cells = [*(f"{each:,}" for each in sent), f"{sent[1] / sent[0]:.2f}"]
    print_table("Bytes that `auto` sends on 4 ranks, for A to depth 6", header, [cells])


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
    if not all(is_right for *_, is_right in table):
        raise SystemExit("a resumed run gave another tree, or left files")


def _kill_a_rank(command, folder, moment, rank):
    """The moment counts from the start of the first level."""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=folder, **streams) as job:
        next(line for line in job.stderr if line.startswith("level 0"))
        time.sleep(moment)
        kill_rank(job, rank)
