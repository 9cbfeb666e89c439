"""Three sites over TLS on loopback, beside `partree train` on the pooled file."""

import json
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import medians, print_table, require_one_tree, timed
from benchmarks.workloads import agrawal

DEPTH, ROWS = 6, (100_000, 1_000_000, 10_000_000)
SHARES = {"north": (0, 0.6), "south": (0.6, 0.9), "west": (0.9, 1)}


def together(*lines):
    """Run these partree commands at once."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    jobs = [
        subprocess.Popen([sys.executable, "-m", "partree", *line.split()], **quiet)
        for line in lines
    ]
    for job in jobs:
        errors = job.communicate()[1]
        if job.returncode:
            raise SystemExit(errors)


def prepare(rows):
    generated = agrawal(0, rows)
    table = pa.table(generated.columns | {"class": generated.labels})
    pq.write_table(table, "pooled.parquet")
    for name, (start, stop) in SHARES.items():
        pq.write_table(table[round(start * rows) : round(stop * rows)], f"{name}.parquet")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    together(*(f"keygen {name}" for name in ("hub", *SHARES)))
    together(f"agreement west.parquet --target class --max-depth {DEPTH} --address {address}")


def pooled():
    together(f"train pooled.parquet --target class --max-depth {DEPTH} --report pooled.json")


def at_sites():
    together(
        "coordinator --agreement agreement.toml --key hub.key --report sites.json",
        *(f"site {name}.parquet --agreement agreement.toml --key {name}.key" for name in SHARES),
    )


def measure(rows, repeats):
    prepare(rows)
    runs = {"pooled": pooled, "sites": at_sites}
    for each in runs.values():  # which may compile
        each()
    seconds = medians({name: lambda f=each: timed(f)[0] for name, each in runs.items()}, repeats)
    alone, report = (json.loads(Path(f"{name}.json").read_text()) for name in runs)
    require_one_tree({alone["tree"]["hash"], report["tree"]["hash"]})
    fitting, calls_per_trip = report["communication"], 2 * report["ranks"]
    by_level = [each["by_phase"]["find"]["calls"] // calls_per_trip for each in fitting["by_level"]]
    trips = fitting["by_operation"]["gather"]["calls"] // report["ranks"]
    sent = fitting["bytes"] + report["load_communication"]["bytes"]
    times = (f"{seconds[name]:.2f}" for name in runs)
    ratio = seconds["sites"] / seconds["pooled"]
    return [f"{rows:,}", *times, f"{ratio:.1f}", max(by_level), trips, f"{sent / 1e6:.1f}"]


def run(repeats):
    table = []
    for rows in ROWS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            table.append(measure(rows, repeats))
    header = [
        "Rows",
        "train (s)",
        "Sites (s)",
        "Ratio",
        "Most trips in a level",
        "Trips",
        "MB sent",
    ]
    print_table(f"Three sites over TLS, workload A at depth {DEPTH}", header, table)
