"""python -m benchmarks.wire: check the meter against the kernel's count of bytes on the wire.

Run it on Linux, from a venv with Open MPI. It moves to a new network namespace, where only the job
uses loopback.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import print_table
from partree.comm.launching.launcher import find_launcher, run_ranks

RANKS, ROWS, TOLERANCE = 4, 1_000_000, 0.1
ALGORITHMS = ("sprint", "sliq-r", "sliq-d")
OVER_TCP = ("--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo")


def loopback_bytes():
    line = next(row for row in Path("/proc/net/dev").read_text().splitlines() if "lo:" in row)
    return int(line.partition(":")[2].split()[8])


def measure(algorithm, folder):
    train = ["-m", "partree", "train", f"{folder}/a.parquet", "--target", "class", "--quiet"]
    train += ["--algorithm", algorithm, "--max-depth", "12", "--prune", "none"]
    train += ["-o", f"{folder}/model.json", "--report", f"{folder}/run.json"]
    before = loopback_bytes()
    job = run_ranks(RANKS, train, [*find_launcher(), *OVER_TCP], 600, stdout=subprocess.DEVNULL)
    job.check_returncode()
    report = json.loads(Path(folder, "run.json").read_text())
    return report["communication"]["bytes"], loopback_bytes() - before


def compare():
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        generate = f"-m partree generate --rows {ROWS} --label-noise 0.05 -o".split()
        subprocess.run([sys.executable, *generate, f"{folder}/a.parquet"], check=True)
        sizes = {algorithm: measure(algorithm, folder) for algorithm in ALGORITHMS}
    rows = [[name, f"{m:,}", f"{w:,}", f"{w / m - 1:+.1%}"] for name, (m, w) in sizes.items()]
    header = ["Algorithm", "Metered", "On the wire", "Difference"]
    print_table(f"Bytes on {RANKS} ranks, for {ROWS:,} rows of workload A", header, rows)
    return any(abs(wire / metered - 1) > TOLERANCE for metered, wire in sizes.values())


if __name__ == "__main__":
    if sys.argv[1:] == ["inside"]:
        sys.exit(compare())
    inside = [sys.executable, "-m", "benchmarks.wire", "inside"]
    sys.exit(subprocess.run(["unshare", "--map-root-user", "--net", *inside]).returncode)
