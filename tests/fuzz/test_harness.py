"""Controls: the harness notices each way in which a loader can fail."""

import ctypes
from pathlib import Path

import pytest

from partree import InputError
from tests.fuzz.harness import MEMORY_BYTES, Sample, fuzz


def refuse():
    raise InputError("no")


def spin():
    while True:
        pass


def when_damaged(act):
    return Sample("file", lambda *_: b"damaged", lambda: Path("file").read_bytes() and act())


def samples_that(*acts):
    def samples(folder):
        (folder / "file").touch()
        return list(map(when_damaged, acts))

    return samples


def test_each_failure_is_counted_and_the_run_goes_on(tmp_path):
    faults = {
        "SIGSEGV": lambda: ctypes.string_at(0),
        "out of time": spin,
        "MemoryError": lambda: bytes(2 * MEMORY_BYTES),
        "KeyError": lambda: {}["key"],
    }
    tally = fuzz(samples_that(*faults.values(), refuse, list), 6, tmp_path, cpu_seconds=0.3)
    assert (tally.loaded, tally.refused) == (1, 1)
    for sign, failure in zip(faults, tally.failures, strict=True):
        assert sign in failure
    assert (tmp_path / "failed-0-file").read_bytes() == b"damaged"


def test_a_loader_that_refuses_everything_does_not_pass(tmp_path):
    with pytest.raises(AssertionError, match="a sound file was not loaded"):
        fuzz(lambda _: [Sample("file", None, refuse)], 1, tmp_path)
