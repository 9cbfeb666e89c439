import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import partree as package
from tests.commands import DEADLINE, PARTREE, partree, run, under_mpiexec

ON_DISK = ("--target", "class", "--memory", "40K", "--scratch", "scratch", "--prune", "none")
KILLED_AT_A_WRITE = """
import itertools, os, signal
from partree.cli import main
from partree.comm.environment import launched_as

def write(*arguments, count=itertools.count(), write=os.pwrite):
    if next(count) == {moment} and launched_as()[0] == {rank}:
        os.kill(os.getpid(), signal.SIGKILL)
    return write(*arguments)

os.pwrite = write
main()
"""
WAITS_AT_A_LEVEL = """
import time
from partree.strategies.sprint import Sprint
Sprint.apply_splits = lambda *_: time.sleep(60)
"""


@pytest.fixture(autouse=True)
def _an_old_model(_in_a_new_folder):
    Path("model.json").write_text("old")


def assert_nothing_changed():
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["model.json"]
    assert Path("model.json").read_text() == "old"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.thorough
def test_a_run_whose_rank_was_killed_resumes(data, seed):
    rng = np.random.default_rng(seed)
    program = KILLED_AT_A_WRITE.format(moment=rng.integers(500, 1200), rank=seed % 2)
    train = ["train", data, *ON_DISK, "--checkpoint", "saved", "--report", "run.json"]
    killed = under_mpiexec(2, sys.executable, "-c", program, *train, "--algorithm", "sprint")
    assert run(killed, status=None).returncode != 0
    assert Path("model.json").read_text() == "old"
    partree(*train, "-n", seed + 1, "--algorithm", ["sprint", "auto", "sliq-d"][seed])
    report = json.loads(Path("run.json").read_text())
    assert 1 < report["resumed_nodes"] < report["tree"]["nodes"]
    assert report["tree"]["hash"] == package.train(data, "class", prune="none").hash
    assert [path.name for path in Path().glob("s*/*")] == ["checkpoint.json"]


def test_a_full_scratch_disk(data):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    ended = partree("train", data, *ON_DISK, status=1, preexec_fn=limit_files)
    assert "cannot write scratch files in scratch" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert_nothing_changed()


@pytest.mark.parametrize("flag", ["--output", "--report", "--scratch", "--checkpoint"])
def test_an_unwritable_path_is_found_before_the_rows_are_read(data, flag):
    ended = partree("train", data, "--target", "class", flag, "model.json/inside", status=2)
    assert "model.json/inside" in ended.stderr
    assert "rows" not in ended.stderr
    assert_nothing_changed()


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal(data, tmp_path_factory, stop, ranks):
    hooks = tmp_path_factory.mktemp("hooks")
    (hooks / "sitecustomize.py").write_text(WAITS_AT_A_LEVEL)
    command = [*PARTREE, "train", str(data), *ON_DISK, "--algorithm", "sprint", "-n", str(ranks)]
    settings = {"env": os.environ | {"PYTHONPATH": str(hooks)}, "start_new_session": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **settings) as job:
        assert any(line.startswith("level 0") for line in job.stderr)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
        errors = job.communicate(timeout=DEADLINE)[1]
    assert job.returncode == 130
    assert errors.count("stopped by a signal") == 1
    assert "Traceback" not in errors
    assert_nothing_changed()
