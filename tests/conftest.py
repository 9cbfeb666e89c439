import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.one_host import confine_mpi
from partree.startup import spare_full_collections

confine_mpi()
spare_full_collections()
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """tests/on_ranks runs inside the jobs that test_on_ranks.py launches."""
    if collection_path.name == "on_ranks" and not config.getoption("--only-mpi"):
        return True
    return None


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("PARTREE_DATA"):
        pytest.skip("PARTREE_DATA does not name the folder of public data sets")
    return Path(os.environ["PARTREE_DATA"]).resolve()


@pytest.fixture(scope="session")
def postgres():
    """The URI of a database that the tests may write to."""
    if not os.environ.get("PARTREE_POSTGRES"):
        pytest.skip("PARTREE_POSTGRES names no PostgreSQL server: run .ci/with-postgres make test")
    return os.environ["PARTREE_POSTGRES"]


@pytest.fixture(scope="session")
def second_mpi():
    """The bin folder of a venv that has partree with another MPI."""
    if not os.environ.get("PARTREE_SECOND_MPI"):
        pytest.skip("PARTREE_SECOND_MPI does not name a venv with another MPI: see make test-all")
    return Path(os.environ["PARTREE_SECOND_MPI"]).absolute() / "bin"
