"""No rank outlives the process that launched it."""

import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from partree.kernels import jit
from tests.commands import DEADLINE

# Every rank stops where it would start to train, until a file named "go" appears.
HOLD_THE_RANKS = """
import os, pathlib, sys, time

def hold(event, arguments):
    if event == "open" and str(arguments[0]).endswith("rows.csv") and "mpi4py.MPI" in sys.modules:
        pathlib.Path("held").touch()
        while not os.path.exists("go"):
            time.sleep(0.05)

sys.addaudithook(hold)
"""
TRAIN = ["-m", "partree", "train", "rows.csv", "--target", "y", "-n", "2"]
STARTERS = {
    "train": TRAIN,
    "python": ["-c", "import partree; partree.train('rows.csv', 'y', ranks=2)"],
    "sites": ["-m", "partree", "sites", "rows.csv", "--target", "y"],
    "sweep": ["-m", "partree", "experiment", "sweep.toml", "-o", "out"],
}
SWEEP = 'data = "rows.csv"\ntarget = "y"\nranks = 2\nlatency = 1e-6\nbandwidth = 1e9'


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start a job, and return it with all its descendants once its ranks are at work."""
    jit.load_all()
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("x,y\n" + "".join(f"{x},{x // 20}\n" for x in range(40)))
    Path("sweep.toml").write_text(SWEEP)
    Path("model.json").write_text("old")
    Path("sitecustomize.py").write_text(HOLD_THE_RANKS)
    started = []

    def start(*command):
        own = {"PYTHONPATH": str(tmp_path), "TMPDIR": str(tmp_path)}
        with Path("log").open("w") as log:
            job = psutil.Popen(
                command,
                env=os.environ | own,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
            )
        started.append(job)
        wait_until(lambda: Path("held").exists() or job.poll() is not None)
        assert job.poll() is None, Path("log").read_text()
        started.extend(job.children(recursive=True))
        return job, started[1:]

    yield start
    for process in filter(is_running, started):
        process.kill()


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_a_kill_ends_all(job, descendants):
    assert len(descendants) >= 4  # the watcher, the launcher and two ranks
    job.kill()
    job.wait()
    wait_until(lambda: not any(map(is_running, descendants)))
    assert Path("model.json").read_text() == "old"


@pytest.mark.parametrize(
    "starter",
    ["train", *(pytest.param(name, marks=pytest.mark.thorough) for name in list(STARTERS)[1:])],
)
def test_sigkill_ends_the_ranks(start, starter):
    assert_a_kill_ends_all(*start(sys.executable, *STARTERS[starter]))


def test_sigkill_ends_the_ranks_of_the_second_mpi(second_mpi, start):
    assert_a_kill_ends_all(*start(second_mpi / "python", *TRAIN))


@pytest.mark.thorough
def test_a_hang_up_stops_the_job(start):
    job, descendants = start(sys.executable, *TRAIN)
    job.send_signal(signal.SIGHUP)
    assert job.wait(DEADLINE) == 130
    wait_until(lambda: not any(map(is_running, descendants)))
    assert Path("model.json").read_text() == "old"


def test_a_job_under_nohup_survives_a_hang_up(second_mpi, start):
    """Open MPI's launcher handles SIGHUP even if it was started with that ignored."""
    job, _ = start("nohup", second_mpi / "python", *TRAIN)
    os.killpg(job.pid, signal.SIGHUP)
    Path("go").touch()
    assert job.wait(DEADLINE) == 0
    assert "on 2 ranks" in Path("log").read_text()
