"""`auto` against the release, which is exported from git and timed in the same run."""

import compileall
import json
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.timing import medians, print_table, require_one_tree
from benchmarks.workloads import WORKLOADS, workload_a

COMMIT = "b847a0c"
CHECKOUT = Path(__file__).resolve().parents[1]
COMPARED = WORKLOADS | {
    "A-entropy": lambda: replace(workload_a(), criterion="entropy"),
    "A-10M": partial(workload_a, 10_000_000),
    "A-1000": partial(workload_a, 1000),
}
_FEW_ROWS = 10_000  # a fit of fewer takes milliseconds, and needs more repeats


def sides():
    """The folder that holds each side's package."""
    return {"ours": CHECKOUT, "release": _exported()}


def environment_of(folder):
    return os.environ | {"PYTHONPATH": str(folder)}


def _exported():
    """It is kept between runs, with the kernels that it compiles."""
    folder = CHECKOUT / "out" / f"release-{COMMIT}"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        command = ["git", "archive", COMMIT, "partree"]
        archive = subprocess.run(command, cwd=CHECKOUT, check=True, stdout=subprocess.PIPE).stdout
        with tempfile.TemporaryDirectory(dir=folder.parent) as name:
            draft = Path(name, "release")
            draft.mkdir()
            subprocess.run(["tar", "-x"], cwd=draft, input=archive, check=True)
            draft.rename(folder)
        compileall.compile_dir(folder, quiet=1)
    return folder


@contextmanager
def _fit_server(folder):
    """Gives a function that sends a request to `fit_server.py`, and returns the reply."""
    command = [sys.executable, "-P", Path(__file__).with_name("fit_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment_of(folder), **pipes) as server:

        def reply():
            if not (line := server.stdout.readline()):
                raise SystemExit(f"the partree in {folder} failed")
            return json.loads(line)

        def ask(request):
            pickle.dump(request, server.stdin)
            server.stdin.flush()
            return reply()

        if Path(imported := reply()).parents[1] != folder:
            raise SystemExit(f"{imported} was imported in place of the partree in {folder}")
        yield ask


def run(repeats, names):
    rows = []
    with _fit_server(CHECKOUT) as ours, _fit_server(_exported()) as theirs:
        for name in names:
            if (workload := COMPARED[name]()) is None:
                print(f"\nWorkload {name} was skipped: set PARTREE_DATA.")
                continue
            own, released, digest = _compare(workload, [ours, theirs], repeats)
            rows.append([name, f"{own:.4f}", f"{released:.4f}", f"{own / released:.2f}", digest])
    header = ["Workload", "Ours", "Release", "Ours / release", "Hash of both"]
    print_table("Seconds for `auto` on one core, against the release", header, rows)


def _compare(workload, servers, repeats):
    table, hashes = workload.train, set()
    arguments = {"data": {**table.columns, "class": table.labels}, "target": "class"}
    arguments |= {"categorical": table.categorical, "criterion": workload.criterion}
    arguments |= {"algorithm": "auto", "max_depth": workload.depth, "prune": "none"}

    def fit(ask):
        seconds, digest = ask(None)
        hashes.add(digest)
        return seconds

    for ask in servers:
        ask(arguments)
        fit(ask)  # not timed: it loads or compiles the kernels that this table needs
    repeats *= 10 if len(table.labels) < _FEW_ROWS else 1
    seconds = medians({ask: partial(fit, ask) for ask in servers}, repeats)
    return *seconds.values(), require_one_tree(hashes)[:12]
