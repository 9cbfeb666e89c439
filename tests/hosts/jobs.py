"""Run jobs on test hosts, and interrupt them."""

import json
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.killing import rank_of
from tests.commands import DEADLINE, PARTREE

TRAIN = ("train", "--target", "class", "--prune", "none", "--report", "run.json")

# The command line, with the last rank held at its second call of one method until `resume`.
_PAUSING = """
import itertools, pathlib, time
from partree.cli import main
from partree.comm.environment import launched_as
from {module} import {owner}

def pause(*arguments, calls=itertools.count(1), method={owner}.{method}):
    if next(calls) == 2 and launched_as()[0] == 2:
        pathlib.Path("paused").touch()
        while pathlib.Path("paused").exists():
            time.sleep(0.05)
    return method(*arguments)

{owner}.{method} = pause
main()
"""
# The command line, whose `-n` starts another program in place of partree.
_PASSING_ON = """
from partree.cli import main
from partree.comm.launching import launcher

def run_ranks(ranks, arguments, *others, run_ranks=launcher.run_ranks, **settings):
    return run_ranks(ranks, ["-c", {program!r}, *arguments[2:]], *others, **settings)

launcher.run_ranks = run_ranks
main()
"""


def run_on(host, *command, status=0, **settings):
    ended = host.run(command, timeout=DEADLINE, **settings)
    assert ended.returncode == status, f"{ended.stdout}\n{ended.stderr}"
    return ended


def partree_on(host, *arguments, **settings):
    return run_on(host, *PARTREE, *arguments, **settings)


def read_report():
    return json.loads(Path("run.json").read_text())


def pausing_in(method):
    """A command to use in place of `partree`, on three ranks."""
    owner, name = method.__qualname__.split(".")
    program = _PAUSING.format(module=method.__module__, owner=owner, method=name)
    return [sys.executable, "-c", program]


def pausing_under_n(method):
    """As `pausing_in`, for a command whose `-n` launches the ranks."""
    return [sys.executable, "-c", _PASSING_ON.format(program=pausing_in(method)[-1])]


def start_until_paused(host, command):
    """The job's output goes to job.log."""
    with Path("job.log").open("w") as log:
        job = host.popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    wait_until(lambda: Path("paused").exists() or job.poll() is not None)
    assert job.poll() is None, Path("job.log").read_text()
    return job


def resume():
    Path("paused").unlink()


def ranks_on(*hosts):
    """Not the launcher or its helpers."""
    return [each for host in hosts for each in host.processes() if rank_of(each) is not None]


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, "the deadline passed"
        time.sleep(0.05)
