"""python -m benchmarks.simulation: simulated times against measured ones, on test hosts.

It needs root, Debian's Open MPI and SimGrid. Each platform comes from `doctor` alone. The traces
that are replayed come from one host with no network, so the runs to be predicted lend nothing.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import print_table
from launch.hosts import Hosts

ALGORITHMS = ("sprint", "sliq-r", "sliq-d")
PARTREE = (sys.executable, "-m", "partree")


class Trial(NamedTuple):
    ranks: int  # one on each host
    rate: str
    rows: int
    repeats: int


TRIALS = (
    Trial(2, "1gbit", 1_000_000, 3),
    Trial(2, "300mbit", 500_000, 3),
    Trial(2, "100mbit", 300_000, 3),
    Trial(4, "10mbit", 100_000, 3),
)


def write_config(trial, path):
    path.write_text(
        f"algorithm = {json.dumps(ALGORITHMS)}\nranks = {trial.ranks}\nrows = {trial.rows}\n"
        f"label_noise = 0.05\nmax_depth = 8\nprune = 'none'\nrepeats = {trial.repeats}\n"
        "trace = true\nlatency = 0\nbandwidth = 1e9\n"  # the projection plays no part
    )


def runs_of(folder, algorithm):
    runs = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return [run for run in runs if run["algorithm"] == algorithm]


def share_of(kinds, runs):
    """Of the ranks' time, in the median run."""
    return statistics.median(
        sum(rank[kind] for rank in run["activity"] for kind in kinds)
        / sum(sum(rank.values()) for rank in run["activity"])
        for run in runs
    )


def compare(trial, folder):
    config, platform = folder / "sweep.toml", folder / "hosts.xml"
    on_hosts, alone = folder / "on-hosts", folder / "alone"
    write_config(trial, config)
    with Hosts(trial.ranks, trial.rate) as hosts:
        for command in (
            ["doctor", "-n", trial.ranks, "--platform", platform],
            ["experiment", config, "-o", on_hosts],
        ):
            hosts[0].run([*PARTREE, *command], stdout=sys.stderr, stderr=None).check_returncode()
    for command in (
        ["experiment", config, "-o", alone],
        ["simulate", alone, "--platform", platform, "--ranks-per-host", "1"],
    ):
        subprocess.run([*PARTREE, *command], stdout=sys.stderr, check=True)
    times = json.loads((alone / "simulated" / "hosts.json").read_text())["runs"]
    for algorithm in ALGORITHMS:
        real, traced = runs_of(on_hosts, algorithm), runs_of(alone, algorithm)
        measured = statistics.median(run["seconds"]["fit"] for run in real)
        simulated = statistics.median(times[run["trace"]]["simulated_seconds"] for run in traced)
        shares = share_of(["transfer", "waiting"], real), share_of(["transfer"], real)
        yield algorithm, shares, measured, simulated


def main():
    rows = []
    for trial in TRIALS:
        with tempfile.TemporaryDirectory() as folder:
            for algorithm, shares, measured, simulated in compare(trial, Path(folder)):
                error = simulated / measured - 1
                case = [str(trial.ranks), trial.rate, f"{trial.rows:,}", algorithm]
                case += [f"{share:.0%}" for share in shares]
                rows.append([*case, f"{measured:.2f}", f"{simulated:.2f}", f"{error:+.0%}"])
    header = ["Hosts", "Link", "Rows", "Algorithm", "In calls", "In transfer"]
    print_table("The simulation's error", [*header, "Measured (s)", "Simulated (s)", "Error"], rows)


if __name__ == "__main__":
    main()
