"""Stop a command at each of its file operations in turn, and run it again."""

import itertools
import json
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import partree
from tests.crashes.stopping import hidden_files, stop_at
from tests.fuzz.harness import command
from tests.tables import by_a_clear_rule

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

TRAIN = ("train", "--target", "class", "--max-depth", 2, "--report", "run.json", "--quiet")
KEEP_STATE = ("--algorithm", "boat", "--keep-state")
UPDATE = ("update", "model.json", "new.parquet", "--report", "run.json", "--quiet")


def is_rename(event):
    """Renames are the moments at which what a reader sees can change."""
    return event in ("os.rename", "exit")


def thorough(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.thorough)


QUICK = pytest.param(signal.SIGKILL, is_rename, id="SIGKILL at renames")
KILLED = thorough(signal.SIGKILL, lambda _: True, id="SIGKILL anywhere")
TERMINATED = thorough(signal.SIGTERM, lambda _: True, id="SIGTERM anywhere")


@pytest.fixture(autouse=True)
def _an_old_pair(_in_a_new_folder):
    for seed, name in enumerate(("old", "new", "later")):
        pq.write_table(by_a_clear_rule(1000 + seed, seed), f"{name}.parquet")
    assert command(*TRAIN, *KEEP_STATE, "old.parquet") == 0


def hash_of(*names, **options):
    return partree.train(
        [f"{name}.parquet" for name in names], "class", max_depth=2, **options
    ).hash


def after_each_stop(arguments, stop, is_counted, least_renames):
    """Yields in a folder as each stop left it."""
    folder, events = Path.cwd(), Counter()
    before = shutil.copytree(folder, folder.with_name("before"))
    assert command(*arguments) == 0  # so that no child compiles
    for moment in itertools.count():
        shutil.rmtree(folder)
        os.chdir(shutil.copytree(before, folder))
        event = stop_at(moment, lambda: command(*arguments), stop, is_counted)
        if event is None:
            break
        events[event] += 1
        yield
    assert events["os.rename"] >= least_renames
    assert events["exit"] == 1
    for event in filter(is_counted, ("open", "os.fsync", "os.remove", "fcntl.flock")):
        assert events[event] >= least_renames


def assert_finishes(arguments, expected):
    assert command(*arguments) == 0
    assert partree.load("model.json").hash == expected
    assert json.loads(Path("run.json").read_text())["tree"]["hash"] == expected
    assert not hidden_files()


@pytest.mark.parametrize(("stop", "is_counted"), [QUICK, KILLED, TERMINATED])
def test_a_stopped_update(stop, is_counted):
    old, new, seen = hash_of("old"), hash_of("old", "new"), set()
    later = {old: hash_of("old", "later"), new: hash_of("old", "new", "later")}
    for _ in after_each_stop(UPDATE, stop, is_counted, least_renames=4):
        seen.add(left := partree.load("model.json").hash)
        assert partree.update("model.json", "later.parquet").hash == later[left]
        assert_finishes(UPDATE, new)
        assert partree.update("model.json", "later.parquet").hash == later[new]
    assert seen == {old, new}


@pytest.mark.thorough
def test_a_stopped_train_over_an_old_pair():
    """The two trees have one hash, yet neither model can use the other's state."""
    arguments = (*TRAIN, *KEEP_STATE, "old.parquet", "--ignore", "z")
    same, later = hash_of("old"), hash_of("old", "later")
    for _ in after_each_stop(arguments, signal.SIGKILL, is_rename, least_renames=4):
        assert partree.update("model.json", "later.parquet").hash == later
        assert_finishes(arguments, same)


@pytest.mark.parametrize(("stop", "is_counted"), [QUICK, KILLED])
def test_a_stopped_train_with_a_checkpoint(stop, is_counted, monkeypatch):
    monkeypatch.setattr("partree.api.checkpoints._WORK_PER_SAVE", -1)  # save at every level
    arguments = (*TRAIN, "new.parquet", "--algorithm", "sprint", "--checkpoint", "saved")
    expected, resumed = hash_of("new"), set()
    for _ in after_each_stop(arguments, stop, is_counted, least_renames=5):
        assert_finishes(arguments, expected)
        resumed.add(json.loads(Path("run.json").read_text())["resumed_nodes"])
    assert resumed == {0, 3, 5}
