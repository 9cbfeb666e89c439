from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet
import pytest

import partree
from launch.hosts import Hosts, why_unavailable
from partree.kernels import jit
from tests.tables import large_mixed


@pytest.fixture(autouse=True)
def _in_a_shared_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start_hosts():
    """A function with the arguments of Hosts. They stay up until the test ends."""

    def start(count, mpi="openmpi", **settings):
        if reason := why_unavailable(mpi):
            pytest.skip(reason)
        jit.load_all()  # so that each host gets a copy, and compiles nothing
        return stack.enter_context(Hosts(count, mpi=mpi, **settings))

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="session")
def table():
    return pa.table(large_mixed(3000))


@pytest.fixture(scope="session")
def data(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "rows.parquet"
    pyarrow.parquet.write_table(table, path)
    return path


@pytest.fixture(scope="session")
def model(data):
    """As one process trains it, with the flags of `jobs.TRAIN`."""
    return partree.train(data, "class", prune="none")
