"""These tests run on every rank of a job that tests/test_on_ranks.py launches."""

import sys
from pathlib import Path

import pytest
from mpi4py import MPI


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """One rank's failure ends the job, or the others would wait for it in the next collective."""
    report = yield
    if report.failed:
        sys.__stderr__.write(f"rank {MPI.COMM_WORLD.rank}: {item.nodeid}\n{report.longreprtext}\n")
        sys.__stderr__.flush()
        MPI.COMM_WORLD.Abort(1)
    return report


@pytest.fixture
def world():
    return MPI.COMM_WORLD


@pytest.fixture
def folder(world, tmp_path_factory):
    """A new folder that all ranks share."""
    return Path(world.bcast(tmp_path_factory.mktemp("shared") if world.rank == 0 else None))
