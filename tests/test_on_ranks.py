"""Launch tests/on_ranks under the real launcher. This process must never start MPI itself."""

import re
import sys
from pathlib import Path

import pytest

from partree.kernels import jit
from tests.commands import run, under_mpiexec

ROOT = Path(__file__).parents[1]
PYTEST = ("-m", "pytest", "--only-mpi", "-q", "-s", "-p", "no:cacheprovider")
EVERY_FILE = sorted(
    each.stem.removeprefix("test_") for each in ROOT.glob("tests/on_ranks/test_*.py")
)
OF_THE_TREE = ["same_tree", "communicator"]
# Ranks that share cores are slow, so make test gives the larger jobs only some of the files.
QUICK = {
    2: EVERY_FILE,
    3: [*OF_THE_TREE, "traffic"],
    5: ["communicator", "hashes"],
    8: ["communicator"],
}
THOROUGH = {
    1: ["combinations", "hashes", "large_data", "sums"],
    3: sorted(set(EVERY_FILE) - set(QUICK[3])),
    5: [
        "costs",
        "forests",
        "id3",
        "input",
        "large_data",
        "learners",
        "same_tree",
        "sums",
        "traffic",
    ],
    8: ["same_tree", "traffic"],
}
JOBS = [
    *(pytest.param(*job, id=f"{job[0]} ranks") for job in QUICK.items()),
    *(
        pytest.param(*job, id=f"{job[0]} ranks, the rest", marks=pytest.mark.thorough)
        for job in THOROUGH.items()
    ),
]


def paths_of(names):
    return [f"tests/on_ranks/test_{name}.py" for name in names]


def passed_on_each_rank(output):
    return [int(count) for count in re.findall(r"(\d+) passed", output)]


@pytest.mark.parametrize(("ranks", "files"), JOBS)
def test_on_this_mpi(ranks, files):
    jit.load_all()
    command = under_mpiexec(ranks, sys.executable, *PYTEST, *paths_of(files))
    ended = run(command, cwd=ROOT, deadline=600)
    assert len(passed_on_each_rank(ended.stdout)) == ranks


def test_on_a_second_mpi(second_mpi):
    ranks = 3
    command = [second_mpi / "mpiexec", "-n", ranks, second_mpi / "python", *PYTEST]
    command += paths_of(OF_THE_TREE)
    ended = run(command, cwd=ROOT, deadline=600)
    assert len(passed_on_each_rank(ended.stdout)) == ranks
